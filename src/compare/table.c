/* The comparison for people to read. */
#include "rows.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/status/log_line.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* More settings than these go below the table. */
enum { MOST_SETTINGS = 3, LINE_WIDTH = 100 };

typedef struct {
    const Comparison *comparison;
    int setting_count;            /* of those that differ */
    size_t folders[OPTION_COUNT]; /* the bytes that all paths of a setting start with */
    bool is_heading, has_mixture;
    Buffer cells;
} Table;

PRINTF_LIKE(4)
static void add_cell(Table *table, const char *heading, bool is_plain, const char *format, ...) {
    char text[PATH_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    buffer_printf(&table->cells, "%s%s\t", is_plain && !table->is_heading ? CELL_PLAIN : "",
                  table->is_heading ? heading : text);
}

static size_t shared_folder(const Comparison *comparison, OptionId id) {
    const char *first = NULL;
    size_t length = PATH_SIZE;
    for (int i = 0; i < comparison->count; i++) {
        const char *path = option_field(&comparison->rows[i]->settings, id);
        first = first && first[0] ? first : path;
        if (path[0])
            length = path_shared_folder(path, first, MIN(length, strlen(path)));
    }
    return length;
}

static SafeText setting_text(const Table *table, const ComparedRow *row, OptionId id) {
    OptionText value = option_text(&row->settings, id);
    return safe_line(!value.text[0]       ? "-"
                     : table->folders[id] ? value.text + table->folders[id]
                                          : option_shown(&row->settings, id).text);
}

static void add_score(Table *table, const ComparedRow *row, ScoreKind kind, const char *name) {
    Figure figure = row_figure(row, kind, name);
    int decimals = !strstr(name, FIGURE_PERPLEXITY) ? 4 : figure.mean < 10 ? 3 : 2;
    char heading[64];
    snprintf(heading, sizeof heading, CELL_RIGHT "%s %s", kind == SCORE_BEST ? "best" : "test",
             name);
    if (!(fabs(figure.mean) < 1e7))
        add_cell(table, heading, isnan(figure.mean), isnan(figure.mean) ? "-" : "%.2g",
                 figure.mean);
    else
        add_cell(table, heading, false, isnan(figure.spread) ? "%.*f" : "%.*f +-%.*f", decimals,
                 figure.mean, decimals, figure.spread);
}

static const char *search_remark(const ComparedRow *row) {
    for (const ComparedRun *run = row->best->next; run; run = run->next)
        if (strcmp(run->architecture, row->best->architecture) != 0)
            return " (searched; seeds differ)";
    return !row->best->architecture[0]     ? "none"
           : row->settings.architecture[0] ? ""
           : row->best->best_step < 0      ? " (not chosen yet)"
                                           : " (searched)";
}

/* The parts of ELECTRA's loss and accuracy would make the table too wide. JSON and CSV have them.
 */
static bool has_column(const char *name) {
    bool is_part = strcmp(name, GEN_LOSS) == 0 || strncmp(name, "disc_", strlen("disc_")) == 0;
    return metric_stands_alone(name) && (!is_part || strcmp(name, DISC_ACCURACY) == 0);
}

/* Whether some model scores otherwise than its chosen stack does. */
static bool has_mixture(const Comparison *comparison) {
    const bool shows_loss = comparison->has_encoder;
    for (int i = 0; i < comparison->count; i++) {
        double own = row_figure(comparison->rows[i], SCORE_BEST, headline_name(shows_loss)).mean;
        double chosen =
            row_figure(comparison->rows[i], SCORE_BEST, headline_chosen_name(shows_loss)).mean;
        if (fabs(chosen / own - 1) > 1e-5)
            return true;
    }
    return false;
}

static void add_row(Table *table, const ComparedRow *row) {
    const Comparison *comparison = table->comparison;
    const ComparedRun *best = row->best;
    add_cell(table, "run", false, "%s", row->name);
    add_cell(table, CELL_RIGHT "seeds", row->count == 1, "%d", row->count);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (comparison->differs[id] && table->setting_count <= MOST_SETTINGS)
            add_cell(table, OPTIONS[id].name, false, "%s", setting_text(table, row, id).text);
    add_cell(table, "architecture", false, "%s%s", best->architecture, search_remark(row));
    add_cell(table, CELL_RIGHT "parameters", false, "%s",
             format_short((double)best->parameters).text);
    add_cell(table, CELL_RIGHT "cost", false, "%.0f%%", 100 * row->cost);
    add_cell(table, CELL_RIGHT "time", false, "%s", format_duration(row_seconds(row)).text);
    for (ScoreKind kind = 0; kind < SCORE_KINDS; kind++) {
        if (comparison->leads_with_bits || comparison->has_encoder)
            add_score(table, row, kind, comparison_lead(comparison));
        if (comparison->leads_with_bits && kind == SCORE_BEST)
            add_score(table, row, kind, UNKNOWN_SHARE);
        add_score(table, row, kind, FIGURE_PERPLEXITY);
        for (int i = 0; i < comparison->named.count; i++)
            if (has_column(comparison->named.items[i].name))
                add_score(table, row, kind, comparison->named.items[i].name);
        if (kind == SCORE_BEST && table->has_mixture)
            add_score(table, row, kind, headline_chosen_name(comparison->has_encoder));
    }
    add_cell(table, "state", best->state == RUN_FINISHED, "%s at %s", run_state_name(best->state),
             format_count(best->step).text);
    add_cell(table, "health", row_health(row) <= HEALTH_SOUND, "%s", health_name(row_health(row)));
    add_cell(table, "recipe", !best->changed_at, best->changed_at ? "changed at %s" : "-",
             format_count(best->changed_at).text);
    buffer_printf(&table->cells, "\n");
}

static void add_settings(Buffer *text, const Table *table) {
    enum { INDENT = 4 };
    const Comparison *comparison = table->comparison;
    const Settings *first = &comparison->rows[0]->settings;
    buffer_printf(text, "\nThe settings that differ; after the first run, only where unlike it:\n");
    for (int i = 0; i < comparison->count; i++) {
        const ComparedRow *row = comparison->rows[i];
        buffer_printf(text, "%s has", row->name);
        for (OptionId id = 0; id < OPTION_COUNT; id++) {
            if (!comparison->differs[id] || (i > 0 && option_equal(first, &row->settings, id)))
                continue;
            char word[2 * sizeof(SafeText)];
            snprintf(word, sizeof word, "%s=%s", OPTIONS[id].name,
                     setting_text(table, row, id).text);
            line_add_word(text, INDENT, LINE_WIDTH, word);
        }
        buffer_printf(text, "\n");
    }
}

void comparison_table(Buffer *text, const Comparison *comparison) {
    Table table = {.comparison = comparison, .has_mixture = has_mixture(comparison)};
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        table.setting_count += comparison->differs[id];
        table.folders[id] = OPTIONS[id].type == TYPE_PATH ? shared_folder(comparison, id) : 0;
    }
    for (int i = -1; i < comparison->count; i++) {
        table.is_heading = i < 0;
        add_row(&table, comparison->rows[MAX(i, 0)]);
    }
    line_add_table(text, &table.cells);
    if (table.setting_count > MOST_SETTINGS)
        add_settings(text, &table);
}
