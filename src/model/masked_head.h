/* The softmax over an encoder's masked places: their loss, whether the likeliest token is the right
 * one, and the tokens that ELECTRA's generator draws. */
#ifndef PARXL_MODEL_MASKED_HEAD_H
#define PARXL_MODEL_MASKED_HEAD_H

#include "parxl/model/softmax.h"

typedef struct {
    Softmax softmax;
    /* (clusters, N): each token's guess in a cluster, and its place among them or -1. */
    Guess *guesses;
    int32_t *places;
    float *gates; /* (N, tails): the head's last logits, by place */
    /* For the tokens that go through a cluster together. */
    int group;
    int32_t *members;
    float *uniforms, *inputs, *projected, *logits;
} MaskedHead;

void masked_head_lay_out(MaskedHead *head, Arena *arena, const Model *model, PassShape shape);
/* Unless `drawn` (N) is NULL, its masked places get a token drawn from the softmax, by draw_key,
 * the row's inputs and the place. That waits for the device. */
void masked_head_run(int32_t *drawn, MaskedHead *head, const Segment *segment, const float *hidden,
                     SoftmaxLesson lesson);
/* Adds to each row's loss, targets and COUNT_TOKENS_RIGHT. */
void masked_head_tally(Totals *rows, const MaskedHead *head, const Segment *segment);
/* A batch without targets has a loss of 0. */
void masked_head_finish(Score *score, const Totals *totals);

#endif
