#include "parxl/engine/objective.h"

#include "parxl/data/split.h"

#define OF_ROWS rows_epoch_steps, rows_training_batch, rows_evaluation_steps, rows_evaluation_batch

static const Objective OBJECTIVES[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {&NEXT_TOKEN_CODE, split_epoch_steps, split_training_batch,
                      split_evaluation_steps, split_evaluation_batch},
    [OBJECTIVE_MLM] = {&MASKED_CODE, OF_ROWS},
    [OBJECTIVE_ELECTRA] = {&ELECTRA_CODE, OF_ROWS},
    [OBJECTIVE_CLASSIFY] = {&CLASSIFY_CODE, OF_ROWS},
};

const Objective *objective_of(const Settings *settings) {
    return &OBJECTIVES[settings->objective];
}

double objective_row_tokens(const Split *split, const Settings *settings) {
    return objective_traits(settings)->reads_rows
               ? (double)split_tokens(split) / (double)split_rows(split)
               : settings->seq_len;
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
    if (objective->code->finish)
        objective->code->finish(&score, &sum);
    return score;
}
