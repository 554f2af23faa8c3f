/* What the layers are given for one pass over some rows of a batch. N is its tokens: rows * length
 * for a language model, while an encoder's rows follow each other without padding. */
#ifndef PARXL_MODEL_SEGMENT_H
#define PARXL_MODEL_SEGMENT_H

#include "parxl/model/model.h"
#include "parxl/model/route.h"

/* The most that a pass has room for. An encoder may fill it with more rows that are shorter. */
typedef struct {
    int rows, length, memory;
    bool trains;   /* activations are kept for a backward pass */
    bool teaches;  /* logits are kept for a student */
    int most_rows; /* an encoder's, however short */
} PassShape;

typedef struct {
    const Model *model;
    const Route *route;
    void *const *prepared;           /* for each kind of branch, what its `prepare` has made */
    int rows, length;                /* of an encoder's longest row */
    int first_row;                   /* in the whole batch: it keys the dropout */
    const int32_t *inputs, *targets; /* (N); a negative target is not scored */
    /* (rows, blocks, the shape's memory, D), of which `remembered` positions are filled. The
     * forward pass moves it on. Only blocks that remember use theirs. */
    float *memory;
    int remembered;
    float dropout_rate, embedding_dropout;
    uint64_t dropout_key;
    /* An encoder's; else NULL. */
    const int32_t *starts;    /* (rows + 1): where the rows begin, counted from any origin */
    const int32_t *segments;  /* (N) */
    const int32_t *labels;    /* (rows); a negative one is not scored */
    const Settings *settings; /* for the terms of its loss */
    uint64_t draw_key;        /* of ELECTRA's replacements */
} Segment;

static inline Rows segment_rows(const Segment *segment) {
    return (Rows){segment->rows, segment->length, segment->starts};
}

/* The tokens before a row. */
static inline int segment_row_start(const Segment *segment, int row) {
    return rows_start(segment_rows(segment), row);
}

static inline int segment_tokens(const Segment *segment) {
    return segment_row_start(segment, segment->rows);
}

/* Where a backward pass leaves the weights' gradients. */
typedef struct {
    float *values;   /* laid out like the weights, up to dense_size */
    bool accumulate; /* false overwrites the matrices; vectors are always added to */
} Gradient;

#endif
