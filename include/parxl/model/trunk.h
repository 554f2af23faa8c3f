/* From tokens to hidden states and back, through one stack of blocks: some rows of a batch on one
 * thread. What the states are for is the objective's affair. */
#ifndef PARXL_MODEL_TRUNK_H
#define PARXL_MODEL_TRUNK_H

#include "parxl/model/branch.h"

/* What the backward pass needs of one block. Without training, the blocks share one. */
typedef struct {
    float *input;  /* (N, D) */
    float *memory; /* (rows * M, D), as it was before this segment */
    /* (N, D): what each branch makes, before dropout; under post-norm, the sum that is normed */
    float *residues[BRANCH_COUNT];
    float *normed[BRANCH_COUNT];    /* (N, D): their inputs under pre-norm; NULL if not kept */
    double d_weights[BRANCH_COUNT]; /* of the route's, less the identity's */
    void *branches[BRANCH_COUNT];   /* their states */
} BlockState;

typedef struct {
    PassShape shape;
    StackLayout stack;
    BlockState blocks[MAX_BLOCKS + 1]; /* the one past the stack holds its output, as its input */
    void *scratch[BRANCH_COUNT];
    const float *hidden; /* (N, D), after a forward pass */
    float *normed;       /* (N, D) scratch, like the five below */
    float *d_above, *d_below, *d_sum, *d_residue, *d_input;
    double branch_seconds[BRANCH_COUNT]; /* so far, for `parxl bench` */
} Trunk;

/* Once for all workers: the `prepared` of a Segment. */
void trunk_lay_out_prepared(void *prepared[BRANCH_COUNT], Arena *arena, const Model *model,
                            PassShape shape);
/* Takes a zeroed Trunk. */
void trunk_lay_out(Trunk *trunk, Arena *arena, const Model *model, StackLayout stack,
                   PassShape shape);

/* Fills trunk->hidden and moves the segment's memory on. */
void trunk_forward(Trunk *trunk, const Segment *segment);
/* From the hidden states' gradient, in trunk->d_above, to that of each input's embedding, (N, D).
 * Branches that the route skips get no gradient written. */
void trunk_backward(float *d_embedded, Trunk *trunk, const Segment *segment, Gradient gradient);
/* Once the device has finished that, adds the gradients of the route's logits, on the host. */
void trunk_backward_to_route(float *gradient, const Trunk *trunk, const Segment *segment);
/* trunk_backward() for an encoder, and on into the gradients of its two tables, which are added to.
 */
void trunk_backward_to_tables(Trunk *trunk, const Segment *segment, Gradient gradient);

/* Adds each row of d_embedded to its input's row of the embeddings' gradient. */
void embeddings_backward(float *gradient, const Model *model, const int32_t *inputs,
                         const float *d_embedded, int tokens);

#endif
