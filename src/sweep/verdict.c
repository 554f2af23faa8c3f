#include "parts.h"

#include "parxl/base/memory.h"
#include "parxl/plot/plots.h"
#include "parxl/status/log_line.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TABLE_ROWS = 20 };

ShownValue verdict_value(const Tried *axis, int place) {
    ShownValue shown;
    const char *value = axis->values[place];
    size_t folder = OPTIONS[axis->id].type == TYPE_PATH ? strlen(value) : 0;
    for (int other = 0; other < axis->count; other++)
        folder = path_shared_folder(value, axis->values[other], folder);
    view_copy_text(shown.text, sizeof shown.text, value + folder, UTF8_ONE_LINE);
    return shown;
}

static const char *name_of(const Ledger *ledger, int index) {
    const Trial *trial = &ledger->trials[index];
    return ledger->is_search ? ledger_value(ledger, trial, 0) : trial->name;
}

static void append_score(Buffer *text, const Ledger *ledger, const Standing *standing) {
    Measure measure = ledger->measure;
    if (standing->fate == FATE_BLOWN_UP || isnan(standing->score))
        buffer_printf(text, "%s", fate_name(standing->fate));
    else if (standing->fate != FATE_FINISHED)
        buffer_printf(text, "%s at %.0f%%, with %s", fate_name(standing->fate),
                      floor(100 * standing->share), measure_text(measure, standing->score).text);
    else if (standing->runs == 1)
        buffer_printf(text, "%s", measure_text(measure, standing->score).text);
    else
        buffer_printf(text, "%s (%s to %s)", measure_text(measure, standing->score).text,
                      measure_text(measure, standing->min).text,
                      measure_text(measure, standing->max).text);
}

void verdict_table(Buffer *text, const Ledger *ledger, const Schedule *schedule) {
    int count = ledger->count - ledger->is_search;
    bool has_dear_one = false;
    Buffer cells = {0};
    buffer_printf(&cells, ledger->is_search ? "  Stack\tCost\t" : "  ");
    for (int axis = 0; !ledger->is_search && axis < ledger->axis_count; axis++)
        buffer_printf(&cells, "%s\t", OPTIONS[ledger->axes[axis].id].name);
    buffer_printf(&cells, "Validation %s\t%s\n", measure_name(ledger->measure),
                  ledger->is_search ? "From\t" : "");
    for (const int *index = schedule->order; index < schedule->order + MIN(count, TABLE_ROWS);
         index++) {
        const Trial *trial = &ledger->trials[*index];
        buffer_printf(&cells, "%c ", *index == schedule->winner ? '*' : ' ');
        for (int axis = 0; axis < ledger->axis_count; axis++)
            buffer_printf(&cells, "%s\t",
                          verdict_value(&ledger->axes[axis], trial->places[axis]).text);
        if (ledger->is_search)
            buffer_printf(&cells, "%.2f%s\t", trial->cost, trial->is_over_target ? "!" : "");
        append_score(&cells, ledger, &schedule->standings[*index]);
        buffer_printf(&cells, ledger->is_search ? "\t%s\t\n" : "\t\n", trial->from);
        has_dear_one |= trial->is_over_target;
    }
    line_add_table(text, &cells);
    if (count > TABLE_ROWS)
        buffer_printf(text, "  and %d more, which parxl watch lists\n", count - TABLE_ROWS);
    if (has_dear_one)
        buffer_printf(text, "  ! is over --target_cost=%g, and cannot win.\n",
                      ledger->flags.target_cost);
}

/* Both as shares of the winner's score, rounded as they are shown. The lead counts what cost_weight
 * adds. */
typedef struct {
    double lead, spread;
} Gap;

static Gap gap_to(const Ledger *ledger, const Schedule *schedule, int other) {
    const Standing *a = &schedule->standings[schedule->winner], *b = &schedule->standings[other];
    Measure measure = ledger->measure;
    double extra = ledger->trials[other].penalty - ledger->trials[schedule->winner].penalty;
    double own = measure_shown(measure, a->score);
    double lead = measure_shown(measure, b->score + extra) - own;
    double spread = fmax(measure_shown(measure, a->max) - measure_shown(measure, a->min),
                         measure_shown(measure, b->max) - measure_shown(measure, b->min));
    own = fmax(own, 1e-3); /* an error rate may be 0 */
    return (Gap){round(1000 * lead / own) / 1000, round(1000 * spread / own) / 1000};
}

bool verdict_is_clear(const Ledger *ledger, const Schedule *schedule) {
    if (schedule->runner_up < 0)
        return true;
    Gap gap = gap_to(ledger, schedule, schedule->runner_up);
    return ledger->seeds > 1 && gap.lead > gap.spread;
}

static void append_lead(Buffer *lines, const Ledger *ledger, const Schedule *schedule, int other) {
    Gap gap = gap_to(ledger, schedule, other);
    buffer_printf(lines, "It leads %s by %.1f%%%s", name_of(ledger, other), 100 * gap.lead,
                  ledger->trials[schedule->winner].penalty > 0 || ledger->trials[other].penalty > 0
                      ? " with --cost_weight counted"
                      : "");
    if (ledger->seeds == 1)
        buffer_printf(lines, ", but one seed cannot tell that from chance: give --seeds=3.\n");
    else if (gap.lead > gap.spread)
        buffer_printf(lines, ", which is more than the %.1f%% between seeds.\n", 100 * gap.spread);
    else
        buffer_printf(lines, ", which is within the %.1f%% between seeds: call it a tie.\n",
                      100 * gap.spread);
}

static void append_yardsticks(Buffer *lines, const Ledger *ledger, const Schedule *schedule) {
    double score = measure_shown(ledger->measure, schedule->standings[schedule->winner].score);
    for (int i = 0; i < ledger->count; i++) {
        if (i == schedule->winner || i == schedule->runner_up ||
            !schedule->standings[i].is_leader || !search_is_yardstick(&ledger->trials[i]))
            continue;
        double ratio = score / measure_shown(ledger->measure, schedule->standings[i].score);
        if (ledger->trials[i].is_over_target)
            buffer_printf(lines, "Its %s is %.1f%% %s that of %s, which is over the target.\n",
                          measure_name(ledger->measure), 100 * fabs(ratio - 1),
                          ratio > 1 ? "above" : "below", name_of(ledger, i));
        else
            append_lead(lines, ledger, schedule, i);
    }
}

/* NaN for a value that is no number. */
static double number_of(const Tried *axis, int place) {
    OptionType type = OPTIONS[axis->id].type;
    char *end;
    double number = strtod(axis->values[place], &end);
    return type >= TYPE_INT && type <= TYPE_REAL && !*end ? number : NAN;
}

static void append_edge(Buffer *lines, const Tried *axis, int best) {
    const Option *option = &OPTIONS[axis->id];
    double value = number_of(axis, best), least = value, most = value;
    for (int place = 0; place < axis->count; place++) {
        least = fmin(least, number_of(axis, place));
        most = fmax(most, number_of(axis, place));
    }
    bool is_low = value == least && value > option->min;
    if (least < most && (is_low || (value == most && value < option->max)))
        buffer_printf(lines, "%s=%s is at the edge of its list: try a %s one too.\n", option->name,
                      axis->values[best], is_low ? "lower" : "higher");
}

void verdict_sentences(Buffer *lines, const Ledger *ledger, const Schedule *schedule) {
    const Trial *winner = &ledger->trials[schedule->winner];
    static const char *const SCORES[MEASURE_COUNT][2] = {{"a perplexity of ", ""},
                                                         {"a loss of ", ""},
                                                         {"", " bits per byte"},
                                                         {"an error rate of ", ""}};
    buffer_printf(lines, "%s wins, with %s%s%s", name_of(ledger, schedule->winner),
                  SCORES[ledger->measure][0],
                  measure_text(ledger->measure, schedule->standings[schedule->winner].score).text,
                  SCORES[ledger->measure][1]);
    buffer_printf(lines, ledger->is_search ? " at %.0f%% of the cost of sf repeated.\n" : ".\n",
                  100 * winner->cost);
    if (ledger->is_search && strcmp(winner->from, FROM_SUPERNET) != 0)
        buffer_printf(lines, "It is a hand-made stack%s.\n",
                      strstr(winner->from, FROM_SUPERNET) ? ", which the search found too"
                                                          : ": the search found none better");
    if (schedule->runner_up >= 0)
        append_lead(lines, ledger, schedule, schedule->runner_up);
    else
        buffer_printf(lines, ledger->is_search ? "No other stack within the target came close.\n"
                                               : "No other trial came to the end.\n");
    append_yardsticks(lines, ledger, schedule);
    for (int axis = 0; axis < ledger->axis_count; axis++)
        append_edge(lines, &ledger->axes[axis], winner->places[axis]);
}

static CostPoint point_of(const Ledger *ledger, const Schedule *schedule, int index) {
    const Standing *standing = &schedule->standings[index];
    const Trial *trial = &ledger->trials[index];
    return (CostPoint){
        name_of(ledger, index),
        trial->cost,
        standing->fate != FATE_FINISHED ? NAN : measure_shown(ledger->measure, standing->score),
        measure_shown(ledger->measure, standing->min),
        measure_shown(ledger->measure, standing->max),
        .is_hand_made = ledger->is_search && strcmp(trial->from, FROM_SUPERNET) != 0,
        .is_winner = index == schedule->winner,
        .was_dropped = standing->fate != FATE_FINISHED};
}

typedef struct {
    CostPoint points[MAX_TRIALS], early_points[MAX_TRIALS];
    SettingPanel panels[MAX_AXES];
    int places[MAX_AXES][MAX_TRIALS];
    ShownValue values[MAX_AXES][MAX_VALUES];
    const char *labels[MAX_AXES][MAX_VALUES];
} Picture;

/* Numbers go from left to right in their order, after any words. */
static int column_of(const Tried *axis, int place) {
    int column = 0;
    double own = fmax(number_of(axis, place), -INFINITY);
    for (int other = 0; other < axis->count; other++) {
        double number = fmax(number_of(axis, other), -INFINITY);
        column += number < own || (number == own && other < place);
    }
    return column;
}

void verdict_plot(Buffer *png, const Ledger *ledger, const Schedule *schedule, const char *title) {
    Picture *picture = calloc(1, sizeof *picture);
    png->failed |= !picture;
    if (!picture)
        return;
    char label[64];
    snprintf(label, sizeof label, ledger->is_search ? "validation %s" : "%s at the end",
             measure_name(ledger->measure));
    CostPlot plot = {title, label, picture->points, 0, ledger->flags.target_cost};
    /* The winner comes first, for the best place for its label. */
    for (int i = -1; i < ledger->count; i++) {
        int index = i < 0 ? schedule->winner : schedule->order[i];
        if ((i >= 0 && index == schedule->winner) ||
            (ledger->is_search && !schedule->standings[index].is_leader))
            continue;
        for (int axis = 0; axis < ledger->axis_count; axis++)
            picture->places[axis][plot.count] =
                column_of(&ledger->axes[axis], ledger->trials[index].places[axis]);
        CostPoint *early = &picture->early_points[plot.count];
        *early = picture->points[plot.count++] = point_of(ledger, schedule, index);
        early->mean = early->min = early->max =
            ledger->trials[index].has_blown_up
                ? NAN
                : measure_shown(ledger->measure, ledger->trials[index].heats[COMMON_HEAT]);
    }
    for (int axis = 0; axis < ledger->axis_count; axis++) {
        const Tried *tried = &ledger->axes[axis];
        for (int place = 0; place < tried->count; place++) {
            picture->values[axis][place] = verdict_value(tried, place);
            picture->labels[axis][column_of(tried, place)] = picture->values[axis][place].text;
        }
        picture->panels[axis] = (SettingPanel){OPTIONS[tried->id].name, picture->labels[axis],
                                               tried->count, picture->places[axis]};
    }
    char early_label[64];
    snprintf(early_label, sizeof early_label, "%s at 25%%", measure_name(ledger->measure));
    CostPlot plots[] = {plot, {title, early_label, picture->early_points, plot.count, 0}};
    if (ledger->is_search)
        plot_costs(png, &plot);
    else
        plot_settings(png, plots, picture->panels, ledger->axis_count);
    free(picture);
}
