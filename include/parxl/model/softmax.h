/* The adaptive softmax with its loss. Without cutoffs it is the full softmax. */
#ifndef PARXL_MODEL_SOFTMAX_H
#define PARXL_MODEL_SOFTMAX_H

#include "parxl/model/objective.h"

typedef struct {
    const Model *model;
    bool keeps_logits;
    int capacity; /* tokens */
    /* (2N), cluster after cluster: the tokens that it scores, their columns, and their sums. */
    int32_t *tokens, *labels;
    LogitSums *sums;
    int in_head, filled;
    float *inputs, *projected; /* a cluster's hidden states, before and after its projection */
    float *d_inputs, *d_projected;
    float *logits;       /* in tiles of columns */
    float *losses;       /* (N): each token's negative log-likelihood, 0 without a target */
    float *least_losses; /* (N): what the head's likeliest column would cost each scored token */
} Softmax;

/* Where a backward pass goes, and what it learns from. */
typedef struct {
    const Lesson *lesson; /* NULL for a forward pass alone */
    float *d_hidden;      /* (N, D), overwritten */
    /* To distil, the softmax of a model with the same cutoffs, and its hidden states; else NULL. */
    const Softmax *teacher;
    const float *teacher_hidden;
} SoftmaxLesson;

void softmax_lay_out(Softmax *softmax, Arena *arena, const Model *model, PassShape shape);

/* With a lesson it also takes the backward pass, while the logits are at hand. */
void softmax_run(Softmax *softmax, const float *hidden, const int32_t *targets, int tokens,
                 SoftmaxLesson lesson);
/* Once the device has finished that, fills the losses and returns them. */
const float *softmax_losses(const Softmax *softmax, int tokens);

/* The log-probabilities within one cluster, for one token. The head's are followed by the tails'
 * own, so `out` needs room for size + tails. `projected` is scratch of the cluster's width. */
void softmax_cluster_log_probabilities(float *out, float *projected, const Model *model,
                                       int cluster, const float *hidden);

#endif
