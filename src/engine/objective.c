#include "parxl/engine/objective.h"

static const Objective NEXT_TOKEN = {&NEXT_TOKEN_CODE, split_epoch_steps, split_training_batch,
                                     split_evaluation_steps, split_evaluation_batch};

const Objective *objective_of(const Settings *settings) {
    (void)settings;
    return &NEXT_TOKEN;
}

void totals_add(Totals *sum, const Totals *more) {
    sum->loss += more->loss;
    sum->targets += more->targets;
    for (int i = 0; i < MAX_METRICS; i++)
        sum->counts[i] += more->counts[i];
}

Score objective_score(const Objective *objective, const Totals *rows, int count) {
    Totals sum = {0};
    for (int row = 0; row < count; row++)
        totals_add(&sum, &rows[row]);
    Score score = {.loss = sum.loss / sum.targets, .tokens = (int64_t)sum.targets};
    if (objective->code->name_metrics)
        objective->code->name_metrics(&score.metrics, &sum);
    return score;
}
