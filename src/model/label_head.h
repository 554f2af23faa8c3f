/* A softmax over the labels, on the mean of a row's hidden states. Outside training, the scores of
 * the row's n-grams are added. */
#ifndef PARXL_MODEL_LABEL_HEAD_H
#define PARXL_MODEL_LABEL_HEAD_H

#include "parxl/model/ngrams.h"
#include "parxl/model/objective.h"

enum { LABEL_ROWS = 32 }; /* that go through it together */

typedef struct {
    float *means;   /* (LABEL_ROWS, D), then their gradient */
    float *logits;  /* (LABEL_ROWS, num_labels), likewise */
    Ngrams *ngrams; /* or NULL */
} LabelHead;

void label_head_lay_out(LabelHead *head, Arena *arena, const Model *model, PassShape shape);
/* Fills head->logits for up to LABEL_ROWS rows from `first` on, and returns their number. */
int label_head_forward(const LabelHead *head, const Segment *segment, const float *hidden,
                       int first);
/* Adds to each row's counts of labels. With a lesson it adds to trunk->d_above, and `teacher`, if
 * not NULL, is the head of the lesson's teacher, whose trunk has gone forward. */
void label_head_run(Totals *rows, const LabelHead *head, const Segment *segment, const Trunk *trunk,
                    float smoothing, const Lesson *lesson, const LabelHead *teacher);

#endif
