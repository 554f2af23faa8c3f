/* A text under way in a model, and the draw of its next token, at a constant cost a token. */
#ifndef PARXL_INFER_SAMPLER_H
#define PARXL_INFER_SAMPLER_H

#include "parxl/base/error.h"
#include "parxl/infer/sampling.h"
#include "parxl/model/model.h"

#include <stdint.h>

typedef struct Sampler Sampler;

/* A token sees itself and the `window` - 1 before it. Borrows the model, whose weights must not
 * change while the sampler lives. */
Sampler *sampler_create(const Model *model, int window, Error *error);
void sampler_free(Sampler *sampler);

/* Forgets the text. */
void sampler_restart(Sampler *sampler);
void sampler_feed(Sampler *sampler, const int32_t *tokens, size_t count);
/* The same after at least one token, and from now on the model's pointer looks into these. It
 * never looks into what is fed later: a sample that points at itself loops. */
void sampler_feed_prompt(Sampler *sampler, const int32_t *tokens, size_t count);
/* Rewinding, any number of times, forgets what was fed since the last mark. */
void sampler_mark(Sampler *sampler);
void sampler_rewind(Sampler *sampler);

/* Both need a token to have been fed. The log-probability is the model's own, of `id` next. */
float sampler_log_probability(Sampler *sampler, int32_t id);
/* Draws the next token, without feeding it. */
int32_t sampler_draw(Sampler *sampler, const Sampling *sampling);

#endif
