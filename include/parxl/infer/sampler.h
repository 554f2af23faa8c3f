/* Feeds a model a token at a time with cached keys and values, at a constant cost a token. */
#ifndef PARXL_INFER_SAMPLER_H
#define PARXL_INFER_SAMPLER_H

#include "parxl/base/error.h"
#include "parxl/model/model.h"

#include <stdint.h>

typedef struct Sampler Sampler;

typedef struct {
    double temperature; /* 0 is greedy */
    int top_k;          /* 0: all */
    double top_p;       /* 1: all */
    uint64_t seed;
} Sampling;

/* A token sees itself and the `window` - 1 before it. Borrows the model, whose weights must not
 * change while the sampler lives. */
Sampler *sampler_create(const Model *model, int window, Error *error);
void sampler_free(Sampler *sampler);

void sampler_feed(Sampler *sampler, int32_t token);
/* Of every id coming next, after at least one token was fed; valid until the next call. */
const float *sampler_log_probabilities(Sampler *sampler);
/* Draws the next token, without feeding it. */
int32_t sampler_draw(Sampler *sampler, const Sampling *sampling);

#endif
