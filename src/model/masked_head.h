/* The softmax over an encoder's masked places: their loss, whether the likeliest token is the right
 * one, and the tokens that ELECTRA's generator draws. */
#ifndef PARXL_MODEL_MASKED_HEAD_H
#define PARXL_MODEL_MASKED_HEAD_H

#include "parxl/model/softmax.h"

/* The logits of one cluster, for a few tokens. */
typedef struct {
    float *values; /* (count, ld) */
    size_t ld;
    float *totals; /* (count): the logarithm of each row's summed exponentials */
} ClusterLogits;

typedef struct {
    Softmax softmax;
    float *losses;  /* (N) */
    bool *is_right; /* (N) */
    float *inputs, *projected;
    ClusterLogits head, tail;
} MaskedHead;

void masked_head_lay_out(MaskedHead *head, Arena *arena, const Model *model, PassShape shape);
/* Adds to each row's loss, targets and COUNT_TOKENS_RIGHT. Unless `drawn` (N) is NULL, its masked
 * places get a token drawn from the softmax, by draw_key, the row's inputs and the place. */
void masked_head_run(Totals *rows, int32_t *drawn, const MaskedHead *head, const Segment *segment,
                     const float *hidden, const SoftmaxLesson *lesson);
/* A batch without targets has a loss of 0. */
void masked_head_finish(Score *score, const Totals *totals);

#endif
