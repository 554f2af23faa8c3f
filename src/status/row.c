#include "parxl/status/row.h"

#include "parxl/base/memory.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const ROW_KIND_NAMES[ROW_KINDS] = {"train", "valid", "test", "partial"};

#define ROW(type, member) FIELD(type, Row, #member, member)

static const Field COMMON_FIELDS[] = {ROW(COUNT, step), ROW(REAL, seconds), ROW(REAL, loss),
                                      ROW(REAL, perplexity)};
static const Field TRAIN_FIELDS[] = {
    ROW(COUNT, epoch),        ROW(REAL, lr),
    ROW(REAL, tau),           ROW(REAL, grad_norm),
    ROW(REAL, loss_min),      ROW(REAL, loss_max),
    ROW(REAL, grad_norm_max), ROW(REAL, tokens_per_second),
};
static const Field SCORE_FIELDS[] = {ROW(COUNT, tokens)};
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
};

void row_format(Buffer *line, const Row *row) {
    cJSON *object = cJSON_CreateObject();
    bool ok = cJSON_AddStringToObject(object, "kind", ROW_KIND_NAMES[row->kind]);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        if (PARTS[i].kinds >> row->kind & 1)
            ok = ok && fields_write(object, row, PARTS[i].fields, PARTS[i].count);
    ok = ok && fields_write_metrics(object, &row->metrics);
    if (row->architecture[0])
        ok = ok && cJSON_AddStringToObject(object, "architecture", row->architecture);
    if (row->kind == ROW_TRAIN)
        ok = ok && fields_write_mixture(object, row->mixture, row->blocks);
    else if (!cJSON_HasObjectItem(object, BITS_PER_BYTE)) /* scripts find it in every score */
        ok = ok && cJSON_AddNullToObject(object, BITS_PER_BYTE);
    fields_print(line, object, ok);
}

void row_format_table(Buffer *line, const Row *row) {
    const double figures[] = {row->loss, row->perplexity, metrics_get(&row->metrics, BITS_PER_BYTE),
                              metrics_get(&row->metrics, ARGMAX_PERPLEXITY)};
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
    *row = (Row){.kind = ROW_KINDS, .step = -1};
    row->seconds = row->loss = row->perplexity = row->lr = row->tau = row->grad_norm = NAN;
    row->tokens_per_second = row->loss_min = row->loss_max = row->grad_norm_max = NAN;
    cJSON *object = cJSON_ParseWithOpts(line, NULL, true);
    for (RowKind kind = 0; kind < ROW_KINDS; kind++)
        if (strcmp(fields_read_string(object, "kind"), ROW_KIND_NAMES[kind]) == 0)
            row->kind = kind;
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        fields_read(row, object, PARTS[i].fields, PARTS[i].count);
        fields_drop(object, PARTS[i].fields, PARTS[i].count);
    }
    row->metrics = fields_read_metrics(object);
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
    Bucket reading = history_reading(&view->history, row->step, row->seconds, NAN, &row->metrics);
    reading.first_step = 1;
    reading.series[SERIES_LOSS] = spread_between(row->loss_min, row->loss, row->loss_max);
    reading.series[SERIES_LR] = spread_of(row->lr);
    reading.series[SERIES_TAU] = spread_of(row->tau);
    reading.series[SERIES_GRAD_NORM] = spread_between(NAN, row->grad_norm, row->grad_norm_max);
    reading.series[SERIES_SPEED] = spread_of(row->tokens_per_second);
    history_add(&view->history, &reading);
    history_add_mixture(&view->history, row->step, row->mixture, row->blocks);

    Status *status = &view->status;
    status->loss = row->loss;
    status->perplexity = row->perplexity;
    status->metrics = row->metrics;
    status->lr = row->lr;
    status->tau = row->tau;
    status->grad_norm = row->grad_norm;
    status->tokens_per_second = row->tokens_per_second;
    status_set_mixture(status, row->mixture, row->blocks);
}

/* The best is the one that the trainer keeps as best.safetensors. */
static void apply_validation(RunView *view, const Row *row) {
    Status *status = &view->status;
    History *history = &view->history;
    bool is_partial = row->kind == ROW_PARTIAL;
    Bucket reading = history_reading(history, row->step, row->seconds, row->loss, &row->metrics);
    timeline_add_score(is_partial ? &history->partial : &history->validation, &reading);
    status->last_validation = (Validation){row->step, row->loss};
    status->last_split = is_partial       ? SCORED_PARTIAL
                         : row->requested ? SCORED_ON_REQUEST
                                          : SCORED_VALID;
    status->valid_metrics = row->metrics;
    if (status->last_split != SCORED_VALID)
        return;
    if (row->valid_fingerprint != status->best_fingerprint)
        status->best_validation = (Validation){-1, NAN};
    status->best_fingerprint = row->valid_fingerprint;
    if (!validation_is_best(row->loss, status->best_validation))
        return;
    status->best_validation = status->last_validation;
    if (row->architecture[0]) {
        memcpy(status->chosen, row->architecture, sizeof status->chosen);
        status->chosen_headline = fmax(metrics_get(&row->metrics, CHOSEN_PERPLEXITY),
                                       metrics_get(&row->metrics, CHOSEN_LOSS));
        status->chosen_cost = metrics_get(&row->metrics, CHOSEN_COST);
    }
}

void row_apply(RunView *view, const Row *row) {
    status_set_step(&view->status, row->step);
    view->status.elapsed_seconds = fmax(view->status.elapsed_seconds, row->seconds);
    if (row->kind == ROW_TRAIN)
        apply_training(view, row);
    else if (row->kind != ROW_TEST && isfinite(row->loss))
        apply_validation(view, row);
}
