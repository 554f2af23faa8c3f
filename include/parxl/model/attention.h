/* The attention branch: the projections around the heads, and the memory that it reads. */
#ifndef PARXL_MODEL_ATTENTION_H
#define PARXL_MODEL_ATTENTION_H

#include "parxl/base/memory.h"
#include "parxl/model/heads.h"
#include "parxl/model/segment.h"

/* What the backward pass needs of one block. */
typedef struct {
    float *memory;  /* (rows * M, D), as it was before this segment */
    HeadsRow rows;  /* of all rows, one after another */
    float *weights; /* NULL without training */
} AttentionState;

/* Shared by the blocks. */
typedef struct {
    Heads heads;
    float *normed_memory, *d_memory; /* (rows * M, D) */
    HeadsRow d_rows;
    float *d_positions; /* (K, D) */
} AttentionScratch;

void attention_scratch_lay_out(AttentionScratch *scratch, Arena *arena, const Model *model,
                               PassShape shape);
void attention_state_lay_out(AttentionState *state, Arena *arena, const AttentionScratch *scratch,
                             const Model *model, PassShape shape);

/* x and out are (N, D); under pre-norm, x is normalised already and state->memory is not. */
void attention_forward(float *out, const AttentionState *state, const AttentionScratch *scratch,
                       const float *x, const Segment *segment, int block);
/* Overwrites d_x. No gradient flows into the memory, but its normalisation's parameters get one. */
void attention_backward(float *d_x, Gradient gradient, const float *d_out,
                        const AttentionState *state, const AttentionScratch *scratch,
                        const float *x, const Segment *segment, int block);

#endif
