/* The comparison for programs: JSON, and CSV with the same fields. And as a picture. */
#include "rows.h"

#include "parxl/base/memory.h"
#include "parxl/plot/plots.h"
#include "parxl/status/follower.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Buffer *text;
    enum { AS_JSON, AS_HEADINGS, AS_CELLS } form;
} Sheet;

/* A spreadsheet takes what starts with these for a formula, a number or a date, even in quotes. */
static void add_text_cell(Buffer *text, const char *cell) {
    const char *start = cell + (cell[0] == '.');
    buffer_printf(text, "\"%s", *start && strchr("=+-@ 0123456789", *start) ? "'" : "");
    for (; *cell; cell++)
        buffer_printf(text, *cell == '"' ? "%c\"" : "%c", *cell);
    buffer_printf(text, "\",");
}

static void add_text(Sheet sheet, const char *key, const char *value) {
    if (sheet.form == AS_JSON)
        json_printf(sheet.text, "%s:%s", key, safe_line(value).text);
    else
        add_text_cell(sheet.text, sheet.form == AS_HEADINGS ? key : safe_line(value).text);
}

/* `value` is JSON already. */
static void add_plain(Sheet sheet, const char *key, const char *value) {
    if (sheet.form == AS_JSON) {
        json_printf(sheet.text, "%s:", key);
        buffer_printf(sheet.text, "%s", value);
    } else if (sheet.form == AS_HEADINGS) {
        add_text_cell(sheet.text, key);
    } else {
        buffer_printf(sheet.text, "%s,", strcmp(value, "null") == 0 ? "" : value);
    }
}

static void add_number(Sheet sheet, const char *key, double value) {
    Buffer number = {0};
    json_printf(&number, "%g", value);
    add_plain(sheet, key, buffer_text(&number));
    sheet.text->failed |= number.failed;
    buffer_free(&number);
}

static void add_runs(Buffer *text, const ComparedRow *row) {
    json_printf(text, "'runs':[");
    for (const ComparedRun *run = row->best; run; run = run->next)
        json_printf(text, "%s", safe_line(run->path).text);
    json_printf(text, "],'seeds':[");
    /* cJSON would round the largest. */
    for (const ComparedRun *run = row->best; run; run = run->next)
        buffer_printf(text, run->next ? "%lld," : "%lld]", (long long)run->seed);
}

static void add_figure(Sheet sheet, const ComparedRow *row, ScoreKind kind, const char *name) {
    Figure figure = row_figure(row, kind, name);
    char key[64], spread_key[sizeof key + 8];
    snprintf(key, sizeof key, "%s_%s", kind == SCORE_BEST ? "best" : "test", name);
    snprintf(spread_key, sizeof spread_key, "%s_spread", key);
    add_number(sheet, key, figure.mean);
    add_number(sheet, spread_key, figure.spread);
}

/* Every row has the same keys, in the same order. CSV has a list's length, and no nesting. */
static void add_row(Sheet sheet, const Comparison *comparison, const ComparedRow *row) {
    const ComparedRun *best = row->best;
    add_text(sheet, "name", row->name);
    if (sheet.form == AS_JSON) {
        add_runs(sheet.text, row);
        json_printf(sheet.text, "'settings':{");
    } else {
        add_number(sheet, "runs", row->count);
    }
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!comparison->differs[id])
            continue;
        OptionText value = option_text(&row->settings, id);
        bool is_plain = OPTIONS[id].type <= TYPE_REAL && strcmp(value.text, "auto") != 0;
        (is_plain ? add_plain : add_text)(sheet, OPTIONS[id].name, value.text);
    }
    if (sheet.form == AS_JSON)
        json_printf(sheet.text, "}");
    add_text(sheet, "architecture", best->architecture);
    add_plain(sheet, "searched",
              best->architecture[0] && !row->settings.architecture[0] ? "true" : "false");
    add_number(sheet, "parameters", (double)best->parameters);
    add_number(sheet, "cost", row->cost);
    add_number(sheet, "multiply_adds", round(best->multiply_adds));
    add_text(sheet, "state", run_state_name(best->state));
    add_text(sheet, "health", health_name(row_health(row)));
    add_number(sheet, "step", (double)best->step);
    add_number(sheet, "best_step", best->best_step < 0 ? NAN : (double)best->best_step);
    add_number(sheet, "seconds", round(1000 * row_seconds(row)) / 1000);
    Metrics names = {0};
    const char *firsts[] = {comparison_lead(comparison), FIGURE_PERPLEXITY, FIGURE_LOSS,
                            BITS_PER_BYTE};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        metrics_set(&names, firsts[i], 0);
    for (ScoreKind kind = 0; kind < SCORE_KINDS; kind++) {
        for (int i = 0; i < names.count; i++)
            add_figure(sheet, row, kind, names.items[i].name);
        for (int i = 0; i < comparison->named.count; i++)
            if (isnan(metrics_get(&names, comparison->named.items[i].name)))
                add_figure(sheet, row, kind, comparison->named.items[i].name);
    }
    add_number(sheet, "changed_at", best->changed_at > 0 ? (double)best->changed_at : NAN);
}

void comparison_json(Buffer *text, const Comparison *comparison) {
    for (int i = 0; i < comparison->count; i++) {
        json_printf(text, i ? "},{" : "[{");
        add_row((Sheet){text, AS_JSON}, comparison, comparison->rows[i]);
    }
    json_printf(text, "}]\n");
}

void comparison_csv(Buffer *text, const Comparison *comparison) {
    for (int i = -1; i < comparison->count; i++) {
        add_row((Sheet){text, i < 0 ? AS_HEADINGS : AS_CELLS}, comparison,
                comparison->rows[MAX(i, 0)]);
        buffer_truncate(text, text->size - 1);
        buffer_printf(text, "\n");
    }
}

/* The curves are those of each row's best run. */
void comparison_plot(Buffer *png, const Comparison *comparison) {
    const char *name = comparison_lead(comparison);
    Follower *followers =
        memory_array((size_t)MIN(comparison->count, PLOT_CURVES), sizeof *followers);
    CostPoint *points = memory_array((size_t)comparison->count, sizeof *points);
    png->failed |= !followers || !points;
    for (int i = 0; followers && points && i < comparison->count; i++) {
        const ComparedRow *row = comparison->rows[i];
        /* A mixture is drawn at its chosen stack's cost, so it gets that stack's score. */
        Figure figure = row_figure(row, SCORE_BEST, headline_chosen_name(comparison->has_encoder));
        if (comparison->leads_with_bits || !isfinite(figure.mean))
            figure = row_figure(row, SCORE_BEST, name);
        points[i] = (CostPoint){row->name, row->cost, figure.mean, figure.min, .max = figure.max};
        if (i >= PLOT_CURVES)
            continue;
        follower_turn_to(&followers[i], row->best->path);
        while (!follower_update(&followers[i], false))
            continue;
        points[i].history = &followers[i].view.history;
        points[i].tokens_per_step = objective_traits(&row->settings)->reads_rows
                                        ? (double)followers[i].view.status.tokens_per_step
                                        : (double)row->settings.batch_size * row->settings.seq_len;
    }
    if (!png->failed)
        plot_comparison(png, &(CostPlot){"Runs compared",
                                         comparison->leads_with_bits ? "best bits per byte"
                                         : comparison->has_encoder   ? "best loss"
                                                                     : "best perplexity",
                                         points, comparison->count, 0});
    free(followers);
    free(points);
}
