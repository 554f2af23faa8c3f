/* The comparison for people to read. */
#include "rows.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/status/log_line.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* More settings than these go below the table. */
enum { MOST_SETTINGS = 3, LINE_WIDTH = 100 };

typedef enum {
    COLUMN_NAME,
    COLUMN_SETTING,
    COLUMN_ARCHITECTURE,
    COLUMN_STATE,
    COLUMN_HEALTH,
    COLUMN_RECIPE,
    COLUMN_RUNS, /* from here on they are numbers, set to the right */
    COLUMN_PARAMETERS,
    COLUMN_COST,
    COLUMN_TIME,
    COLUMN_SCORE,
} ColumnKind;

typedef struct {
    ColumnKind kind;
    const char *name;
    OptionId option;
    ScoreKind score;
    int width;
} Column;

enum { MAX_COLUMNS = COLUMN_SCORE + MOST_SETTINGS + SCORE_KINDS * (2 + MAX_METRICS) };

static OptionText setting_text(const ComparedRow *row, OptionId id) {
    return option_text(&row->settings, id).text[0] ? option_shown(&row->settings, id)
                                                   : (OptionText){"-"};
}

static OptionText score_text(const Column *column, const ComparedRow *row) {
    Figure figure = row_figure(row, column->score, column->name);
    OptionText out = {"-"};
    int decimals = strcmp(column->name, FIGURE_PERPLEXITY) != 0 ? 4 : figure.mean < 10 ? 3 : 2;
    if (fabs(figure.mean) >= 1e7)
        snprintf(out.text, sizeof out.text, "%.2g", figure.mean);
    else if (!isnan(figure.spread))
        snprintf(out.text, sizeof out.text, "%.*f +-%.*f", decimals, figure.mean, decimals,
                 figure.spread);
    else if (!isnan(figure.mean))
        snprintf(out.text, sizeof out.text, "%.*f", decimals, figure.mean);
    return out;
}

static const char *search_remark(const ComparedRow *row) {
    for (const ComparedRun *run = row->best->next; run; run = run->next)
        if (strcmp(run->architecture, row->best->architecture) != 0)
            return " (searched; seeds differ)";
    return !row->best->architecture[0]     ? "none"
           : row->settings.architecture[0] ? ""
                                           : " (searched)";
}

/* The heading if there is no row. */
static OptionText cell_text(const Column *column, const ComparedRow *row) {
    OptionText out = {""};
    char *text = out.text;
    if (!row)
        snprintf(text, sizeof out, "%s%s",
                 column->kind != COLUMN_SCORE ? ""
                 : column->score              ? "test "
                                              : "best ",
                 column->name);
    else if (column->kind == COLUMN_SETTING)
        return setting_text(row, column->option);
    else if (column->kind == COLUMN_SCORE)
        return score_text(column, row);
    else if (column->kind == COLUMN_NAME)
        snprintf(text, sizeof out, "%s", row->name);
    else if (column->kind == COLUMN_ARCHITECTURE)
        snprintf(text, sizeof out, "%s%s", row->best->architecture, search_remark(row));
    else if (column->kind == COLUMN_STATE)
        snprintf(text, sizeof out, "%s at %s", run_state_name(row->best->state),
                 format_count(row->best->step).text);
    else if (column->kind == COLUMN_HEALTH)
        snprintf(text, sizeof out, "%s", health_name(row_health(row)));
    else if (column->kind == COLUMN_RECIPE)
        snprintf(text, sizeof out, row->best->changed_at > 0 ? "changed at %s" : "-",
                 format_count(row->best->changed_at).text);
    else if (column->kind == COLUMN_RUNS)
        snprintf(text, sizeof out, "%d", row->count);
    else if (column->kind == COLUMN_COST)
        snprintf(text, sizeof out, "%.0f%%", 100 * row->cost);
    else if (column->kind == COLUMN_TIME)
        snprintf(text, sizeof out, "%s", format_duration(row_seconds(row)).text);
    else
        snprintf(text, sizeof out, "%s", format_short((double)row->best->parameters).text);
    return out;
}

static int count_settings(const Comparison *comparison) {
    int count = 0;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        count += comparison->differs[id];
    return count;
}

/* Returns 1, or 0 if no row has the figure. */
static int add_score(Column *column, const Comparison *comparison, ScoreKind kind,
                     const char *name) {
    *column = (Column){COLUMN_SCORE, name, .score = kind};
    for (int i = 0; i < comparison->count; i++)
        if (!isnan(row_figure(comparison->rows[i], kind, name).mean))
            return 1;
    return 0;
}

/* The parts of ELECTRA's loss and accuracy would make the table too wide. JSON and CSV have them.
 */
static bool has_column(const char *name) {
    bool is_part = strcmp(name, GEN_LOSS) == 0 || strncmp(name, "disc_", strlen("disc_")) == 0;
    return metric_stands_alone(name) && (!is_part || strcmp(name, DISC_ACCURACY) == 0);
}

static int list_columns(Column columns[MAX_COLUMNS], const Comparison *comparison) {
    bool has_seeds = false, has_unfinished = false, has_trouble = false, has_changed = false;
    for (int i = 0; i < comparison->count; i++) {
        const ComparedRow *row = comparison->rows[i];
        has_seeds |= row->count > 1;
        has_unfinished |= row->best->state != RUN_FINISHED;
        has_changed |= row->best->changed_at > 0;
        has_trouble |= row_health(row) > HEALTH_SOUND;
    }
    int count = 0;
    columns[count++] = (Column){COLUMN_NAME, .name = "run"};
    if (has_seeds)
        columns[count++] = (Column){COLUMN_RUNS, .name = "seeds"};
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (comparison->differs[id] && count_settings(comparison) <= MOST_SETTINGS)
            columns[count++] = (Column){COLUMN_SETTING, OPTIONS[id].name, .option = id};
    columns[count++] = (Column){COLUMN_ARCHITECTURE, .name = "architecture"};
    columns[count++] = (Column){COLUMN_PARAMETERS, .name = "parameters"};
    columns[count++] = (Column){COLUMN_COST, .name = "cost"};
    columns[count++] = (Column){COLUMN_TIME, .name = "time"};
    for (ScoreKind kind = 0; kind < SCORE_KINDS; kind++) {
        if (comparison->leads_with_bits || comparison->has_encoder)
            count += add_score(&columns[count], comparison, kind, comparison_lead(comparison));
        count += add_score(&columns[count], comparison, kind, FIGURE_PERPLEXITY);
        for (int i = 0; i < comparison->named.count; i++)
            if (has_column(comparison->named.items[i].name))
                count +=
                    add_score(&columns[count], comparison, kind, comparison->named.items[i].name);
    }
    if (has_unfinished)
        columns[count++] = (Column){COLUMN_STATE, .name = "state"};
    if (has_trouble)
        columns[count++] = (Column){COLUMN_HEALTH, .name = "health"};
    if (has_changed)
        columns[count++] = (Column){COLUMN_RECIPE, .name = "recipe"};
    return count;
}

static void add_settings(Buffer *text, const Comparison *comparison, int name_width) {
    buffer_printf(text, "\nThe settings that differ:\n");
    for (int i = 0; i < comparison->count; i++) {
        const ComparedRow *row = comparison->rows[i];
        buffer_printf(text, "%s", row->name);
        for (OptionId id = 0; id < OPTION_COUNT; id++) {
            char word[2 * sizeof(OptionText)];
            snprintf(word, sizeof word, "%s=%s", OPTIONS[id].name, setting_text(row, id).text);
            if (comparison->differs[id])
                line_add_word(text, name_width + 2, LINE_WIDTH, word);
        }
        buffer_printf(text, "\n");
    }
}

void comparison_table(Buffer *text, const Comparison *comparison) {
    Column columns[MAX_COLUMNS];
    int count = list_columns(columns, comparison);
    for (int line = -1; line < comparison->count; line++)
        for (Column *column = columns; column < columns + count; column++) {
            int width =
                line_columns(cell_text(column, line < 0 ? NULL : comparison->rows[line]).text);
            column->width = MAX(column->width, width);
        }
    for (int line = -1; line < comparison->count; line++) {
        int gap = 0;
        for (const Column *column = columns; column < columns + count; column++) {
            OptionText cell = cell_text(column, line < 0 ? NULL : comparison->rows[line]);
            int spare = column->width - line_columns(cell.text);
            bool is_number = column->kind >= COLUMN_RUNS;
            buffer_printf(text, "%*s%s", gap + (is_number ? spare : 0), "", cell.text);
            gap = 2 + (is_number ? 0 : spare);
        }
        buffer_printf(text, "\n");
    }
    if (count_settings(comparison) > MOST_SETTINGS)
        add_settings(text, comparison, columns[0].width);
}
