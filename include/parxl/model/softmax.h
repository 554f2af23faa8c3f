/* The adaptive softmax with its loss. Without cutoffs it is the full softmax. */
#ifndef PARXL_MODEL_SOFTMAX_H
#define PARXL_MODEL_SOFTMAX_H

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/objective.h"

typedef struct {
    const Model *model;
    bool keeps_logits;
    int capacity;              /* tokens */
    int *tokens, *labels;      /* those being scored, and their columns in the cluster */
    float *inputs, *projected; /* their hidden states, before and after a tail's projection */
    float *d_inputs, *d_projected;
    float *logits;            /* in tiles of columns */
    ExpSum *sums, *soft_sums; /* a token each, at temperature 1 and at the distillation's */
    float *least_losses; /* (N): what the head's likeliest column would cost each scored token */
} Softmax;

/* How losses become gradients. */
typedef struct {
    float *d_hidden; /* (N, D), overwritten */
    Gradient gradient;
    float scale; /* one over the targets of the whole batch */
    /* To distil, the softmax of a model with the same cutoffs, and its hidden states; else NULL. */
    const Softmax *teacher;
    const float *teacher_hidden;
    float alpha, temperature;
} SoftmaxLesson;

/* For the hidden states of `trunk`. The teacher's softmax and trunk count only if the lesson has
 * one. */
SoftmaxLesson softmax_lesson(const Lesson *lesson, const Trunk *trunk, const Softmax *teacher,
                             const Trunk *teacher_trunk);

void softmax_lay_out(Softmax *softmax, Arena *arena, const Model *model, PassShape shape);

/* Writes each token's negative log-likelihood, 0 without a target. With a lesson it also takes the
 * backward pass, while the logits are at hand. */
void softmax_loss(float *losses, const Softmax *softmax, const float *hidden,
                  const int32_t *targets, int tokens, const SoftmaxLesson *lesson);

/* The log-probabilities within one cluster, for one token. The head's are followed by the tails'
 * own, so `out` needs room for size + tails. `projected` is scratch of the cluster's width. */
void softmax_cluster_log_probabilities(float *out, float *projected, const Model *model,
                                       int cluster, const float *hidden);

#endif
