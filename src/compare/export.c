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

static bool add_number(cJSON *object, const char *key, double value) {
    return isfinite(value) ? cJSON_AddNumberToObject(object, key, value)
                           : cJSON_AddNullToObject(object, key);
}

static cJSON *safe_string(const char *text) {
    OptionText safe;
    view_copy_text(safe.text, sizeof safe.text, text, UTF8_ONE_LINE);
    return cJSON_CreateString(safe.text);
}

static bool add_runs(cJSON *object, const ComparedRow *row) {
    cJSON *runs = cJSON_AddArrayToObject(object, "runs"),
          *seeds = cJSON_AddArrayToObject(object, "seeds");
    bool ok = true;
    for (const ComparedRun *run = row->best; ok && run; run = run->next) {
        char seed[24]; /* cJSON rounds the largest */
        snprintf(seed, sizeof seed, "%lld", (long long)run->seed);
        ok = fields_add(runs, NULL, safe_string(run->path)) &&
             fields_add(seeds, NULL, cJSON_CreateRaw(seed));
    }
    return ok;
}

static bool add_settings(cJSON *object, const Comparison *comparison, const ComparedRow *row) {
    cJSON *settings = cJSON_AddObjectToObject(object, "settings");
    bool ok = settings;
    for (OptionId id = 0; ok && id < OPTION_COUNT; id++) {
        if (!comparison->differs[id])
            continue;
        OptionText value = option_text(&row->settings, id);
        bool is_plain = OPTIONS[id].type <= TYPE_REAL && strcmp(value.text, "auto") != 0;
        ok = fields_add(settings, OPTIONS[id].name,
                        is_plain ? cJSON_CreateRaw(value.text) : safe_string(value.text));
    }
    return ok;
}

static bool add_figure(cJSON *object, const ComparedRow *row, ScoreKind kind, const char *name) {
    Figure figure = row_figure(row, kind, name);
    char key[64], spread_key[sizeof key + 8];
    snprintf(key, sizeof key, "%s_%s", kind == SCORE_BEST ? "best" : "test", name);
    snprintf(spread_key, sizeof spread_key, "%s_spread", key);
    return cJSON_GetObjectItemCaseSensitive(object, key) ||
           (add_number(object, key, figure.mean) && add_number(object, spread_key, figure.spread));
}

/* Every row has the same keys, in the same order. */
static bool add_row(cJSON *list, const Comparison *comparison, const ComparedRow *row) {
    const ComparedRun *best = row->best;
    cJSON *object = cJSON_CreateObject();
    bool ok =
        fields_add(list, NULL, object) && cJSON_AddStringToObject(object, "name", row->name) &&
        add_runs(object, row) && add_settings(object, comparison, row) &&
        cJSON_AddStringToObject(object, "architecture", best->architecture) &&
        cJSON_AddBoolToObject(object, "searched",
                              best->architecture[0] && !row->settings.architecture[0]) &&
        add_number(object, "parameters", (double)best->parameters) &&
        add_number(object, "cost", row->cost) &&
        add_number(object, "multiply_adds", round(best->multiply_adds)) &&
        cJSON_AddStringToObject(object, "state", run_state_name(best->state)) &&
        cJSON_AddStringToObject(object, "health", health_name(row_health(row))) &&
        add_number(object, "step", (double)best->step) &&
        add_number(object, "best_step", best->best_step < 0 ? NAN : (double)best->best_step) &&
        add_number(object, "seconds", round(1000 * row_seconds(row)) / 1000);
    for (ScoreKind kind = 0; kind < SCORE_KINDS; kind++) {
        ok = ok && add_figure(object, row, kind, comparison_lead(comparison)) &&
             add_figure(object, row, kind, FIGURE_PERPLEXITY) &&
             add_figure(object, row, kind, FIGURE_LOSS) &&
             add_figure(object, row, kind, BITS_PER_BYTE);
        for (int i = 0; ok && i < comparison->named.count; i++)
            ok = add_figure(object, row, kind, comparison->named.items[i].name);
    }
    return ok &&
           add_number(object, "changed_at", best->changed_at > 0 ? (double)best->changed_at : NAN);
}

/* NULL if memory is short. */
static cJSON *list_rows(const Comparison *comparison) {
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < comparison->count; i++)
        if (!add_row(list, comparison, comparison->rows[i])) {
            cJSON_Delete(list);
            return NULL;
        }
    return list;
}

void comparison_json(Buffer *text, const Comparison *comparison) {
    cJSON *list = list_rows(comparison);
    fields_print(text, list, list);
}

/* A spreadsheet takes what starts with these for a formula, a number or a date, even in quotes. */
static void add_text_cell(Buffer *text, const char *cell) {
    const char *start = cell + (cell[0] == '.');
    buffer_printf(text, "\"%s", *start && strchr("=+-@ 0123456789", *start) ? "'" : "");
    for (; *cell; cell++)
        buffer_printf(text, *cell == '"' ? "%c\"" : "%c", *cell);
    buffer_printf(text, "\"");
}

/* A list gives its length. */
static void add_cell(Buffer *text, const cJSON *item, bool is_heading) {
    if (is_heading || cJSON_IsString(item)) {
        add_text_cell(text, is_heading ? item->string : item->valuestring);
    } else if (cJSON_IsArray(item)) {
        buffer_printf(text, "%d", cJSON_GetArraySize(item));
    } else if (!cJSON_IsNull(item)) {
        char *printed = cJSON_PrintUnformatted(item);
        buffer_printf(text, "%s", printed ? printed : "");
        text->failed |= !printed;
        cJSON_free(printed);
    }
}

static void add_line(Buffer *text, const cJSON *row, bool is_heading) {
    const char *separator = "";
    for (const cJSON *field = row->child; field; field = field->next) {
        bool is_nested = cJSON_IsObject(field);
        for (const cJSON *item = is_nested ? field->child : field;
             item && strcmp(field->string, "seeds") != 0; item = is_nested ? item->next : NULL) {
            buffer_printf(text, "%s", separator);
            add_cell(text, item, is_heading);
            separator = ",";
        }
    }
    buffer_printf(text, "\n");
}

void comparison_csv(Buffer *text, const Comparison *comparison) {
    cJSON *list = list_rows(comparison);
    text->failed |= !list;
    for (const cJSON *row = list ? list->child : NULL; row; row = row->next) {
        if (row == list->child)
            add_line(text, row, true);
        add_line(text, row, false);
    }
    cJSON_Delete(list);
}

/* The curves are those of each row's best run. */
void comparison_plot(Buffer *png, const Comparison *comparison) {
    const char *name = comparison_lead(comparison);
    Follower *followers[PLOT_CURVES] = {0};
    CostPoint *points = memory_array((size_t)comparison->count, sizeof *points);
    png->failed |= !points;
    for (int i = 0; points && i < comparison->count; i++) {
        const ComparedRow *row = comparison->rows[i];
        Figure figure = row_figure(row, SCORE_BEST, name);
        points[i] = (CostPoint){
            row->name,
            row->cost,
            figure.mean,
            figure.min,
            figure.max,
            .tokens_per_step = (double)row->settings.batch_size * row->settings.seq_len};
        Error unused;
        if (i < PLOT_CURVES)
            followers[i] = follower_create(row->best->path, &unused);
        if (i < PLOT_CURVES && followers[i]) {
            while (!follower_update(followers[i], false))
                continue;
            if (objective_traits(&row->settings)->reads_rows)
                points[i].tokens_per_step =
                    (double)follower_view(followers[i])->status.tokens_per_step;
            points[i].history = &follower_view(followers[i])->history;
        }
        png->failed |= i < PLOT_CURVES && !followers[i];
    }
    if (!png->failed)
        plot_comparison(png, &(CostPlot){"Runs compared",
                                         comparison->leads_with_bits ? "best bits per byte"
                                         : comparison->has_encoder   ? "best loss"
                                                                     : "best perplexity",
                                         points, comparison->count, 0});
    for (int i = 0; i < PLOT_CURVES; i++)
        follower_free(followers[i]);
    free(points);
}
