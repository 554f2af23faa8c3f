#include "parxl/status/row.h"

#include "parxl/base/memory.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const ROW_KIND_NAMES[ROW_KINDS] = {"train", "valid", "test", "partial"};

#define ROW(type, member) FIELD(type, Row, #member, member)
#define FIGURE(member) FIELD(REAL, Row, #member, figures.member)

static const Field COMMON_FIELDS[] = {ROW(COUNT, step), ROW(REAL, seconds), FIGURE(loss),
                                      FIGURE(perplexity)};
static const Field TRAIN_FIELDS[] = {
    ROW(COUNT, epoch),
    FIGURE(lr),
    FIGURE(tau),
    FIGURE(grad_norm),
    ROW(REAL, loss_min),
    ROW(REAL, loss_max),
    ROW(REAL, grad_norm_max),
    FIGURE(tokens_per_second),
};
static const Field SCORE_FIELDS[] = {ROW(COUNT, tokens)};
static const Field BEST_FIELDS[] = {FIELD(COUNT, Row, "best_step", best.step),
                                    FIELD(REAL, Row, "best_loss", best.loss)};
static const Field VALID_FIELDS[] = {ROW(FLAG, requested), ROW(COUNT, valid_fingerprint)};

static const struct {
    const Field *fields;
    size_t count;
    unsigned kinds; /* 1U << RowKind, for each that has them */
} PARTS[] = {
    {COMMON_FIELDS, COUNT_OF(COMMON_FIELDS), ~0U},
    {TRAIN_FIELDS, COUNT_OF(TRAIN_FIELDS), 1U << ROW_TRAIN},
    {SCORE_FIELDS, COUNT_OF(SCORE_FIELDS), ~(1U << ROW_TRAIN)},
    {VALID_FIELDS, COUNT_OF(VALID_FIELDS), 1U << ROW_VALID},
    {BEST_FIELDS, COUNT_OF(BEST_FIELDS), 1U << ROW_VALID | 1U << ROW_TEST},
};

void row_format(Buffer *line, const Row *row) {
    json_printf(line, "{'kind':%s", ROW_KIND_NAMES[row->kind]);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        if (PARTS[i].kinds >> row->kind & 1 &&
            (PARTS[i].fields != BEST_FIELDS || row->best.step >= 0))
            fields_write(line, row, PARTS[i].fields, PARTS[i].count);
    fields_write_metrics(line, &row->figures.metrics);
    if (row->architecture[0])
        json_printf(line, "'architecture':%s", row->architecture);
    if (row->kind == ROW_TRAIN)
        fields_write_mixture(line, row->mixture, row->blocks);
    else if (!isfinite(metrics_get(&row->figures.metrics, BITS_PER_BYTE)))
        json_printf(line, "%s:null", BITS_PER_BYTE); /* scripts find it in every score */
    json_printf(line, "}\n");
}

void row_format_table(Buffer *line, const Row *row) {
    const double figures[] = {row->figures.loss, row->figures.perplexity,
                              metrics_get(&row->figures.metrics, BITS_PER_BYTE),
                              metrics_get(&row->figures.metrics, ARGMAX_PERPLEXITY)};
    buffer_printf(line, "%" PRId64 "\t%" PRId64 "\t", row->step, row->epoch);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (isfinite(figures[i]))
            buffer_printf(line, "%.9g", figures[i]);
        buffer_printf(line, "\t");
    }
    buffer_printf(line, "%" PRId64 "\n", row->tokens);
}

static void read_architecture(Row *row, const char *letters) {
    size_t length = 0;
    while (length < MAX_BLOCKS && branch_of_letter(letters[length]) < BRANCH_COUNT)
        length++;
    if (!letters[length])
        memcpy(row->architecture, letters, length);
}

bool row_parse(Row *row, const char *line) {
    *row = (Row){.kind = ROW_KINDS, .step = -1, .figures = NO_FIGURES, .best = {-1, NAN}};
    row->seconds = row->loss_min = row->loss_max = row->grad_norm_max = NAN;
    cJSON *object = cJSON_ParseWithOpts(line, NULL, true);
    for (RowKind kind = 0; kind < ROW_KINDS; kind++)
        if (strcmp(fields_read_string(object, "kind"), ROW_KIND_NAMES[kind]) == 0)
            row->kind = kind;
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        fields_read(row, object, PARTS[i].fields, PARTS[i].count);
        fields_drop(object, PARTS[i].fields, PARTS[i].count);
    }
    row->figures.metrics = fields_read_metrics(object);
    read_architecture(row, fields_read_string(object, "architecture"));
    row->blocks = fields_read_mixture(row->mixture, object);
    cJSON_Delete(object);
    return row->kind != ROW_KINDS && row->step >= 0;
}

int64_t row_parse_table_step(const char *line) {
    size_t digits = strspn(line, "0123456789");
    return digits > 0 && line[digits] == '\t' ? strtoll(line, NULL, 10) : -1;
}

static Spread spread_between(double min, double mean, double max) {
    return isnan(mean) ? spread_of(mean) : (Spread){fmin(min, mean), fmax(max, mean), mean};
}

static void apply_training(RunView *view, const Row *row) {
    const Figures *means = &row->figures;
    Bucket reading = history_reading(&view->history, row->step, row->seconds, means);
    reading.first_step = 1;
    reading.series[SERIES_LOSS] = spread_between(row->loss_min, means->loss, row->loss_max);
    reading.series[SERIES_GRAD_NORM] = spread_between(NAN, means->grad_norm, row->grad_norm_max);
    history_add(&view->history, &reading);
    history_add_mixture(&view->history, row->step, row->mixture, row->blocks);
    view->status.figures = *means;
    status_set_mixture(&view->status, row->mixture, row->blocks);
}

/* Rows of formats 1 and 2 do not name the best: it was the lowest on one validation text. */
static Validation best_after(const Row *row, const Status *status) {
    Validation best = status->best_validation;
    if (row->best.step >= 0)
        return row->best;
    bool is_lowest = best.step < 0 || row->valid_fingerprint != status->best_fingerprint ||
                     row->figures.loss < best.loss;
    return is_lowest && isfinite(exp(row->figures.loss))
               ? (Validation){row->step, row->figures.loss}
               : best;
}

/* The charts set validation beside training, so they get the loss without a pointer. */
static void apply_validation(RunView *view, const Row *row) {
    Status *status = &view->status;
    History *history = &view->history;
    bool is_partial = row->kind == ROW_PARTIAL;
    Figures plain = row->figures;
    plain.loss = score_plain_loss(&(Score){plain.loss, .metrics = plain.metrics});
    Bucket reading = history_reading(history, row->step, row->seconds, &plain);
    timeline_add_score(is_partial ? &history->partial : &history->validation, &reading);
    status->last_validation = (Validation){row->step, row->figures.loss};
    status->last_split = is_partial       ? SCORED_PARTIAL
                         : row->requested ? SCORED_ON_REQUEST
                                          : SCORED_VALID;
    if (status->last_split == SCORED_VALID)
        status->best_validation = best_after(row, status);
    if (status->best_validation.step < 0 ||
        (status->last_split == SCORED_VALID && status->best_validation.step == row->step))
        status->valid_metrics = row->figures.metrics;
    if (status->last_split != SCORED_VALID)
        return;
    status->best_fingerprint = row->valid_fingerprint;
    if (row->architecture[0] && status->best_validation.step == row->step) {
        memcpy(status->chosen, row->architecture, sizeof status->chosen);
        status->chosen_headline = fmax(metrics_get(&row->figures.metrics, CHOSEN_PERPLEXITY),
                                       metrics_get(&row->figures.metrics, CHOSEN_LOSS));
        status->chosen_cost = metrics_get(&row->figures.metrics, CHOSEN_COST);
    }
}

void row_apply(RunView *view, const Row *row) {
    status_set_step(&view->status, row->step);
    view->status.elapsed_seconds = fmax(view->status.elapsed_seconds, row->seconds);
    if (row->kind == ROW_TRAIN)
        apply_training(view, row);
    else if (row->kind != ROW_TEST && isfinite(row->figures.loss))
        apply_validation(view, row);
}
