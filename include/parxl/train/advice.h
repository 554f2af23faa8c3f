/* What to tell the user about a run that has gone wrong, on screen and in the summary alike. Each
 * call appends its words. */
#ifndef PARXL_TRAIN_ADVICE_H
#define PARXL_TRAIN_ADVICE_H

#include "parxl/base/buffer.h"
#include "parxl/base/score.h"
#include "parxl/model/choice.h"
#include "parxl/train/health.h"

/* As "a lower --max_lr (now 0.1)". */
void advice_lower_rate(Buffer *text, const Settings *settings);
/* Sentences that name the trend and its remedy; nothing for a sound one. */
void advice_on_trend(Buffer *text, const Health *health, const Settings *settings);
/* A line for what result_score_at_chance() gives, if anything. */
void advice_on_labels(Buffer *lines, const Score *at_chance);
/* A line for each reason to distrust a search's choice, made at `step` where the mixture had that
 * loss. */
void advice_on_choice(Buffer *lines, const Choice *choice, double mixture_loss, int64_t step,
                      const Settings *settings);
/* Whether it is worth deriving: none of those cautions applies. */
bool advice_trusts_choice(const Choice *choice, double mixture_loss, int64_t step);
/* Two of those, each a line or nothing. */
void advice_on_attention(Buffer *lines, const char *letters, const Settings *settings);
void advice_on_length(Buffer *lines, int64_t step);

#endif
