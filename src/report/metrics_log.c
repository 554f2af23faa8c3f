#include "metrics_log.h"

#include "parxl/base/run_files.h"
#include "parxl/status/tail.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A mark is this word and then numbers: the rows of the mark's step in each file, and the tally,
 * in hexadecimal so that its sums come back to the bit. Each named metric adds its name, its
 * count and its sum. A last word says that the run is detailed. */
#define MARK_VERSION "v1"
#define MARK_DETAILED "+detail"
enum { MARK_NUMBERS = 8 };

typedef struct {
    int64_t metrics_rows, table_rows;
    Tally tally;
    bool is_detailed;
} Mark;

static int64_t rows_at(const RowFile *file, int64_t step) {
    return file->last_step == step ? file->rows_at_last_step : 0;
}

static void count_row(RowFile *file, int64_t step) {
    file->rows_at_last_step = rows_at(file, step) + 1;
    file->last_step = step;
}

ReportMark metrics_log_mark(const MetricsLog *metrics_log, int64_t step) {
    const Tally *tally = &metrics_log->tally;
    ReportMark mark;
    snprintf(mark.text, sizeof mark.text,
             MARK_VERSION " %" PRId64 " %" PRId64 " %" PRId64 " %a %a %a %a %a",
             rows_at(&metrics_log->metrics, step), rows_at(&metrics_log->table, step), tally->steps,
             tally->loss_sum, tally->loss_min, tally->loss_max, tally->grad_norm_sum,
             tally->grad_norm_max);
    for (int i = 0; i < tally->sums.count; i++) {
        size_t used = strlen(mark.text);
        snprintf(mark.text + used, sizeof mark.text - used, " %s %a %a", tally->sums.items[i].name,
                 tally->counts.items[i].value, tally->sums.items[i].value);
    }
    size_t used = strlen(mark.text);
    snprintf(mark.text + used, sizeof mark.text - used, "%s",
             metrics_log->is_detailed ? " " MARK_DETAILED : "");
    return mark;
}

/* Without a mark that we can read, all of the step's rows stay and the means start anew. */
static Mark parse_mark(const char *text) {
    Mark unknown = {.metrics_rows = INT64_MAX, .table_rows = INT64_MAX};
    if (strncmp(text, MARK_VERSION " ", strlen(MARK_VERSION " ")) != 0)
        return unknown;
    text += strlen(MARK_VERSION);
    double numbers[MARK_NUMBERS];
    for (int i = 0; i < MARK_NUMBERS; i++) {
        char *end;
        numbers[i] = strtod(text, &end);
        bool is_count = i < 3;
        if (end == text || (is_count && !(numbers[i] >= 0 && numbers[i] <= 1e15)))
            return unknown;
        text = end;
    }
    Mark mark = {(int64_t)numbers[0], (int64_t)numbers[1],
                 .tally = {(int64_t)numbers[2], numbers[3], numbers[4], numbers[5], numbers[6],
                           .grad_norm_max = numbers[7]}};
    char name[sizeof mark.tally.sums.items[0].name], *end;
    for (int length; sscanf(text, "%31s%n", name, &length) == 1; text = end) {
        mark.is_detailed = strcmp(name, MARK_DETAILED) == 0;
        if (mark.is_detailed)
            break;
        metrics_set(&mark.tally.counts, name, strtod(text + length, &end));
        metrics_set(&mark.tally.sums, name, strtod(end, &end));
    }
    return mark;
}

typedef struct {
    MetricsLog *metrics_log;
    RowFile *file;
    int64_t step, rows;       /* the mark's */
    int64_t end;              /* of the last row that stays */
    bool has_kind[ROW_KINDS]; /* among the rows of the mark's step */
} Rewind;

static bool keep_row(Rewind *rewind, int64_t step, int64_t end) {
    if (step > rewind->step ||
        (step == rewind->step && rows_at(rewind->file, step) >= rewind->rows))
        return false;
    count_row(rewind->file, step);
    rewind->end = end;
    return true;
}

static bool rewind_metrics_line(void *context, const char *line, int64_t end) {
    Rewind *rewind = context;
    Row row;
    if (!row_parse(&row, line))
        return true;
    if (!keep_row(rewind, row.step, end))
        return false;
    rewind->has_kind[row.kind] |= row.step == rewind->step;
    row_apply(&rewind->metrics_log->logged, &row);
    return true;
}

static bool rewind_table_line(void *context, const char *line, int64_t end) {
    int64_t step = row_parse_table_step(line);
    return step < 0 || keep_row(context, step, end);
}

static bool rewind_file(Rewind *rewind, const OutputFolder *destination, const char *name,
                        LineHandler handler, Error *error) {
    GrowingFile *growing = &rewind->file->growing;
    snprintf(growing->name, sizeof growing->name, "%s", name);
    char path[PATH_SIZE];
    if (!output_folder_prepare(destination, path, name, error) ||
        tail_read(&(Tail){0}, path, INT64_MAX, handler, rewind, error) == TAIL_FAILED)
        return false;
    growing_file_cut(growing, rewind->end);
    return true;
}

bool metrics_log_rewind(MetricsLog *metrics_log, const OutputFolder *destination,
                        const ReportPlan *plan, const char *settings_text, Error *error) {
    bool is_fresh = plan->step == 0 && !plan->mark;
    Mark mark = is_fresh ? (Mark){0} : parse_mark(plan->mark ? plan->mark : "");
    metrics_log->tally = mark.tally;
    Origin origin = plan->settings->origins[OPTION_log_frequency];
    metrics_log->is_detailed = origin < ORIGIN_FILE && (is_fresh || mark.is_detailed);
    view_clear(&metrics_log->logged);
    buffer_printf(&metrics_log->table.growing.header, TABLE_HEADER);

    Rewind metrics = {metrics_log, &metrics_log->metrics, plan->step, .rows = mark.metrics_rows};
    Rewind table = {metrics_log, &metrics_log->table, plan->step, .rows = mark.table_rows};
    bool ok = rewind_file(&metrics, destination, RUN_METRICS_FILE, rewind_metrics_line, error);
    ok = rewind_file(&table, destination, RUN_TABLE_FILE, rewind_table_line, error) && ok;

    /* A step's training is always logged before its checkpoint; its evaluations may be to come. */
    metrics.has_kind[ROW_TRAIN] = !is_fresh;
    int64_t next_step[ROW_KINDS];
    for (RowKind kind = 0; kind < ROW_KINDS; kind++)
        next_step[kind] = plan->step + metrics.has_kind[kind];
    tensorboard_log_open(&metrics_log->tensorboard, destination, next_step, is_fresh,
                         settings_text);
    return ok;
}

static void add_to(Metrics *sums, const char *name, double value) {
    double sum = metrics_get(sums, name);
    metrics_set(sums, name, isnan(sum) ? value : sum + value);
}

void tally_add(Tally *tally, const StepReport *report) {
    tally->timed_steps++;
    tally->seconds += report->seconds;
    if (tally->steps++ == 0)
        tally->loss_min = tally->loss_max = report->loss;
    tally->loss_sum += report->loss;
    tally->loss_min = fmin(tally->loss_min, report->loss);
    tally->loss_max = fmax(tally->loss_max, report->loss);
    tally->grad_norm_sum += report->grad_norm;
    tally->grad_norm_max = fmax(tally->grad_norm_max, report->grad_norm);
    for (int i = 0; i < report->metrics.count; i++) {
        const NamedMetric *metric = &report->metrics.items[i];
        if (isfinite(metric->value)) {
            add_to(&tally->sums, metric->name, metric->value);
            add_to(&tally->counts, metric->name, 1);
        }
    }
}

static void add_line(RowFile *file, int64_t step, Buffer *line) {
    growing_file_add(&file->growing, line);
    count_row(file, step);
}

void metrics_log_add(MetricsLog *metrics_log, const Row *row, const Status *status) {
    Buffer line = {0};
    row_format(&line, row);
    /* Read back, so that the plots see the very numbers that a resumed run would find. */
    Row as_logged;
    if (row_parse(&as_logged, buffer_text(&line)))
        row_apply(&metrics_log->logged, &as_logged);
    add_line(&metrics_log->metrics, row->step, &line);
    if (row->kind == ROW_VALID) {
        row_format_table(&line, row);
        add_line(&metrics_log->table, row->step, &line);
    }
    tensorboard_log_add_row(&metrics_log->tensorboard, row, status);
}

bool metrics_log_flush(MetricsLog *metrics_log, const OutputFolder *destination,
                       FileDurability durability, Error *error) {
    /* Each is tried, and the failure that is reported is the one that matters most. */
    bool ok = true;
    for (RowKind kind = 0; kind < ROW_KINDS; kind++)
        ok = growing_file_flush(&metrics_log->tensorboard.files[kind], destination, durability,
                                error) &&
             ok;
    ok = growing_file_flush(&metrics_log->table.growing, destination, durability, error) && ok;
    return growing_file_flush(&metrics_log->metrics.growing, destination, durability, error) && ok;
}

void metrics_log_free(MetricsLog *metrics_log) {
    growing_file_free(&metrics_log->metrics.growing);
    growing_file_free(&metrics_log->table.growing);
    for (RowKind kind = 0; kind < ROW_KINDS; kind++)
        growing_file_free(&metrics_log->tensorboard.files[kind]);
}
