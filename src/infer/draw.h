/* Draws one of many choices, scoring as few of them as an exact draw allows. */
#ifndef PARXL_INFER_DRAW_H
#define PARXL_INFER_DRAW_H

#include "parxl/config/option_table.h"
#include "parxl/infer/sampling.h"

enum { MAX_PARTS = MAX_CUTOFFS + 1 };

/* The choices lie in parts, such as the clusters of an adaptive softmax. */
typedef struct {
    int parts;
    int starts[MAX_PARTS + 1]; /* the last is the number of choices */
    const float *scores;       /* log-probabilities, up to a constant */
    float *weights, *heap;     /* scratch, of the same size */
    /* The first part's scores are there. The others' are filled by `score`, and until then the
     * logarithm of their sum is known to be at most their bound. */
    float bounds[MAX_PARTS];
    void (*score)(void *context, int part);
    void *context;
} Choices;

/* By the temperature, top_k and top_p. Choices of equal score are kept or cut together. */
int draw_choice(const Choices *choices, const Sampling *sampling, uint64_t key);

#endif
