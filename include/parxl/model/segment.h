/* What the layers are given for one pass over some rows of a batch. N is rows * length. */
#ifndef PARXL_MODEL_SEGMENT_H
#define PARXL_MODEL_SEGMENT_H

#include "parxl/model/model.h"
#include "parxl/model/route.h"

/* The most that a pass has room for. */
typedef struct {
    int rows, length, memory;
    bool trains;  /* activations are kept for a backward pass */
    bool teaches; /* logits are kept for a student */
} PassShape;

typedef struct {
    const Model *model;
    const Route *route;
    void *const *prepared; /* for each kind of branch, what its `prepare` has made */
    int rows, length;
    int first_row;                   /* in the whole batch: it keys the dropout */
    const int32_t *inputs, *targets; /* (N); a negative target is not scored */
    /* (rows, blocks, the shape's memory, D), of which `remembered` positions are filled. The
     * forward pass moves it on. Only blocks that remember use theirs. */
    float *memory;
    int remembered;
    float dropout_rate;
    uint64_t dropout_key;
} Segment;

/* Where a backward pass leaves the weights' gradients. */
typedef struct {
    float *values;   /* laid out like the weights, up to dense_size */
    bool accumulate; /* false overwrites the matrices; vectors are always added to */
} Gradient;

#endif
