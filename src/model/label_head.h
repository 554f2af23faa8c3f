/* A softmax over the labels, on the mean of a row's hidden states. Outside training, the scores of
 * the row's n-grams are added. */
#ifndef PARXL_MODEL_LABEL_HEAD_H
#define PARXL_MODEL_LABEL_HEAD_H

#include "parxl/model/ngrams.h"
#include "parxl/model/objective.h"

typedef struct {
    float *means;             /* (rows, D), then their gradient */
    float *logits, *d_logits; /* (rows, num_labels) */
    LogitSums *sums;          /* (rows) */
    Ngrams *ngrams;           /* or NULL */
} LabelHead;

void label_head_lay_out(LabelHead *head, Arena *arena, const Model *model, PassShape shape);
/* Fills head->logits. */
void label_head_forward(const LabelHead *head, const Segment *segment, const float *hidden);
/* Adds to d_hidden. `teacher` has gone forward, or is NULL. */
void label_head_backward(float *d_hidden, const LabelHead *head, const Segment *segment,
                         float smoothing, const Lesson *lesson, const LabelHead *teacher);
/* Adds to each row's counts of labels. */
void label_head_tally(Totals *rows, const LabelHead *head, const Segment *segment, float smoothing);

#endif
