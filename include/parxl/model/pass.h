/* The whole network, forward and backward, over some rows of a batch on one thread. */
#ifndef PARXL_MODEL_PASS_H
#define PARXL_MODEL_PASS_H

#include "parxl/base/memory.h"
#include "parxl/model/attention.h"
#include "parxl/model/segment.h"
#include "parxl/model/softmax.h"

/* What the backward pass needs of one block. Without training, the blocks share one. */
typedef struct {
    float *input;                     /* (N, D) */
    float *residues[BRANCH_IDENTITY]; /* (N, D): what each branch adds, after dropout */
    AttentionState attention;
    float *hidden; /* of the feed-forward branch */
} BlockState;

typedef struct {
    PassShape shape;
    BlockState blocks[MAX_BLOCKS + 1]; /* the last holds only the stack's output, as its input */
    AttentionScratch attention;
    Softmax softmax;
    const float *hidden; /* (N, D): what the softmax reads, after a forward pass */
    float *normed;       /* (N, D) scratch, like the five below */
    float *d_above, *d_below, *d_sum, *d_residue, *d_input;
    float *d_hidden;
    float *losses;                                           /* (N) */
    double branch_seconds[BRANCH_IDENTITY], softmax_seconds; /* so far, for `parxl bench` */
} Pass;

void pass_lay_out(Pass *pass, Arena *arena, const Model *model, PassShape shape);

/* Fills pass->hidden and moves the segment's memory on. */
void pass_forward(Pass *pass, const Segment *segment);
/* After a forward pass: writes each row's summed loss. */
void pass_score(Pass *pass, const Segment *segment, double *row_losses);

typedef struct {
    Gradient gradient;
    float *d_embedded; /* (N, D): the gradient of each input's embedding, which is not scattered */
    size_t batch_targets; /* the loss is their mean */
    const Pass *teacher;  /* after its forward pass over the same tokens; or NULL */
} Lesson;

/* pass_score() and the backward pass. Branches that the route skips get no gradient written. */
void pass_backward(Pass *pass, const Segment *segment, const Lesson *lesson, double *row_losses);
/* Adds each row of d_embedded to its input's row of the embeddings' gradient. */
void embeddings_backward(float *gradient, const Model *model, const int32_t *inputs,
                         const float *d_embedded, size_t tokens);

#endif
