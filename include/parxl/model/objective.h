/* What a model learns: the loss on top of the trunk, for some rows of a batch on one thread. */
#ifndef PARXL_MODEL_OBJECTIVE_H
#define PARXL_MODEL_OBJECTIVE_H

#include "parxl/base/score.h"
#include "parxl/model/trunk.h"

/* Sums over a row's targets. Those of several rows add up. */
typedef struct {
    double loss, targets;
    double counts[MAX_METRICS]; /* the objective's own, such as right answers */
} Totals;

/* One worker's. */
typedef struct {
    Trunk trunk;
    void *head;          /* the objective's */
    double head_seconds; /* so far, for `parxl bench` */
} Pass;

typedef struct {
    const Settings *settings;
    Gradient gradient;
    float *d_embedded; /* (N, D): the gradient of each input's embedding, which is not scattered */
    size_t batch_targets; /* the loss is their mean */
    const Pass *teacher;  /* after its trunk has gone over the same tokens; or NULL */
} Lesson;

typedef struct {
    void *(*lay_out_head)(Arena *arena, const Model *model, PassShape shape);
    /* Goes forward, and writes each row's totals. With a lesson it also goes backward. */
    void (*run)(Pass *pass, const Segment *segment, const Lesson *lesson, Totals *rows);
    /* Turns `counts` into figures. NULL if it keeps none. */
    void (*name_metrics)(Metrics *metrics, const Totals *totals);
} ObjectiveCode;

extern const ObjectiveCode NEXT_TOKEN_CODE;

#endif
