/* A run's result: the one model that its folder stands for, with that model's own scores. It is
 * stored as best.safetensors, where `compare`, the model card and every command find it. */
#ifndef PARXL_TRAIN_RESULT_H
#define PARXL_TRAIN_RESULT_H

#include "parxl/base/buffer.h"
#include "parxl/base/score.h"
#include "parxl/infer/model_file.h"
#include "parxl/model/choice.h"
#include "parxl/train/health.h"
#include "parxl/train/plan.h"

typedef struct {
    Model *model;          /* its weights count once there is a validation */
    StepScore valid, test; /* their step is the model's, or NO_STEP */
    Choice choice;         /* a search's */
    uint32_t fingerprint;  /* of the text and the settings that gave `valid` */
    bool is_saved;
} Result;

/* Makes room for a model with these settings. There is none yet. */
bool result_create(Result *result, const Settings *settings, Error *error);
void result_free(Result *result);

/* Whether the weights with this scheduled validation are to be the result. Those of the last step,
 * which are annealed, are unless the result is better beyond the noise of the validation text.
 * Others must have a lower loss. */
bool result_prefers(const Result *result, const StepScore *valid, bool is_last);
/* The health's trend, given the latest validation. A run has not got worse unless the result is
 * ahead of that beyond the noise. */
Trend result_trend(const Result *result, const Health *health, const StepScore *valid);
/* Copies the weights. */
void result_take(Result *result, const Model *model, const StepScore *valid, const Choice *choice,
                 uint32_t fingerprint);
/* Whether the result is a search's chosen stack alone. Its file then holds nothing else. */
bool result_is_stack(const Result *result, const Settings *settings);
/* After a validation: if so, the model is made to compute that stack alone. */
void result_keep_stack(Result *result, const Settings *settings);
/* For the file of such a result, a letter for each block that was searched; else NULL. */
const char *result_found_stack(const ModelFile *file);
/* Whether its validation cannot be set beside one with this fingerprint, until it is made again. */
bool result_needs_rescoring(const Result *result, uint32_t fingerprint);
/* For a classifier that does no better than always naming the commonest label, the score that shows
 * it; else NULL, also where the rows are too few or all of one label. */
const Score *result_score_at_chance(const Result *result);

/* `kind` is KIND_BEST or KIND_FINAL. */
bool result_write(const Result *result, const char *path, const char *kind, const Plan *plan,
                  const Tokenizer *tokenizer, Error *error);
/* For a run that goes on with these settings. After a failure there is no result. */
bool result_read(Result *result, const ModelFile *file, const Settings *settings, Error *error);

/* What to tell the user about a run that has gone wrong, on screen and in the summary alike. Each
 * call appends its words. */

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
void advice_on_length(Buffer *lines, int64_t step, const Settings *settings);

#endif
