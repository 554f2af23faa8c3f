/* Feeds a model a token at a time with cached keys and values, at a constant cost a token. */
#ifndef PARXL_INFER_SAMPLER_H
#define PARXL_INFER_SAMPLER_H

#include "parxl/base/error.h"
#include "parxl/model/model.h"

#include <stdint.h>

typedef struct Generator Generator;

typedef struct {
    double temperature; /* 0 is greedy */
    int top_k;          /* 0: all */
    double top_p;       /* 1: all */
    uint64_t seed;
} Sampling;

/* A token sees itself and the `window` - 1 before it. Borrows the model, whose weights must not
 * change while the generator lives. */
Generator *generator_create(const Model *model, int window, Error *error);
void generator_free(Generator *generator);

void generator_feed(Generator *generator, int32_t token);
/* Of every id coming next, after at least one token was fed; valid until the next call. */
const float *generator_log_probabilities(Generator *generator);
/* Draws the next token, without feeding it. */
int32_t generator_sample(Generator *generator, const Sampling *sampling);

#endif
