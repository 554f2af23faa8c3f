/* An objective: how a split becomes batches, and the model's code that learns from them. */
#ifndef PARXL_ENGINE_OBJECTIVE_H
#define PARXL_ENGINE_OBJECTIVE_H

#include "parxl/data/split.h"
#include "parxl/model/objective.h"

/* The functions are as their namesakes in data/split.h. */
typedef struct {
    const ObjectiveCode *code;
    int64_t (*epoch_steps)(const Split *split, const Settings *settings);
    void (*training_batch)(const Split *split, const Settings *settings, int64_t step,
                           Batch *batch);
    int64_t (*evaluation_steps)(const Split *split, const Settings *settings);
    int64_t (*evaluation_batch)(const Split *split, const Settings *settings, int64_t index,
                                Batch *batch);
} Objective;

const Objective *objective_of(const Settings *settings);
/* The mean length of a batch's rows. */
double objective_row_tokens(const Split *split, const Settings *settings);

void totals_add(Totals *sum, const Totals *more);
/* Of the rows together, in their order. */
Score objective_score(const Objective *objective, const Totals *rows, int count);

#endif
