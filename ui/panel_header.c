/* The top of the screen: a run's state, progress and figures. */
#include "panels.h"

#include "parxl/base/memory.h"
#include "parxl/status/requests.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_alive(const Status *status) {
    return !run_state_is_end(status->state);
}

static bool is_troubled(const Status *status) {
    return status->health.kind > HEALTH_SOUND;
}

void draw_phase_bar(Pen *pen, int width, const Scene *scene) {
    double fraction = scene_run(scene)->status.phase_fraction;
    Pen piece = *pen;
    draw_bar(pen, width, fraction, INK_ACCENT);
    if (isnan(fraction)) {
        int length = MAX(width / 5, 1);
        piece.end = pen->x;
        pen_take(&piece, (int)lround(fabs(fmod(scene->now / 2, 2) - 1) * (width - length)));
        pen_repeat(&piece, INK_ACCENT, U'■', length);
    } else {
        pen_printf(pen, INK_PLAIN, " %3.0f%%", floor(100 * clamp_fraction(fraction)));
    }
}

static void draw_activity(Pen *pen, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    bool aside = is_alive(status) && status->phase != PHASE_TRAINING;
    Style style = state_style(status) | STYLE_BOLD;
    bool says_state = status->state != RUN_RUNNING || scene->role != SCENE_TRAINING;
    if (says_state)
        pen_printf(pen, style, "  %s", run_state_name(status->state));
    if (aside || !says_state)
        pen_printf(pen, style, "%s %s", says_state ? "," : " ", phase_name(status->phase));
    if (aside && status->total_steps > 0) {
        pen_take(pen, 1);
        draw_phase_bar(pen, 10, scene);
    }

    if (status->health.kind == HEALTH_SOUND)
        pen_printf(pen, health_style(status), "  %s", health_name(HEALTH_SOUND));

    const char *before = "  next: ";
    for (Request request = 0; is_alive(status) && request < REQUEST_COUNT; request++)
        if (status->pending >> request & 1) {
            bool goes_on = request == REQUEST_PAUSE && status->state == RUN_PAUSED;
            pen_printf(pen, INK_WARNING, "%s%s", before,
                       goes_on                   ? "go on"
                       : request == REQUEST_STOP ? "save and stop"
                                                 : REQUEST_NAMES[request]);
            before = ", ";
        }
}

/* As much as fits, against the right edge. */
static void draw_machine(Pen *pen, const Status *status) {
    char text[4 * STATUS_NAME_SIZE], ranks[48] = "", use[STATUS_NAME_SIZE + 2] = "";
    if (status->device[0])
        snprintf(use, sizeof use, "%s, ", status->device);
    else if (is_alive(status) && !isnan(status->cpu_percent + status->memory_bytes))
        snprintf(use, sizeof use, "CPU %.0f%%, memory %s, ", fmin(fabs(status->cpu_percent), 1e6),
                 format_bytes(status->memory_bytes).text);
    if (status->ranks > 1)
        snprintf(ranks, sizeof ranks, "%s ranks of ", format_count(status->ranks).text);
    snprintf(text, sizeof text, "  %s%s parameters, %s%s thread%s, %s", use,
             format_short((double)status->parameters).text, ranks,
             format_count(status->threads).text, status->threads == 1 ? "" : "s", status->backend);
    if (status->parameters <= 0)
        text[strlen(use)] = '\0';
    for (char *comma; !pen_right(pen, INK_MUTED, text) && (comma = strrchr(text, ','));)
        *comma = '\0';
}

static void draw_title(Pen pen, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    draw_name(&pen, status->name);
    draw_activity(&pen, scene);
    pen.end--;
    draw_machine(&pen, status);
}

typedef struct {
    const char *label, *unit;
    double fraction;
    int64_t count, total;
    char remark[64];
} Gauge;

/* The two gauges line up, and keep still while their numbers grow. */
static void draw_gauge(Pen pen, const Gauge *gauge, const Status *status) {
    enum { LABEL = 8, PERCENT = 7, REMARK = 17, MIN_BAR = 10 };
    int counts = 9 + 2 * MAX((int)strlen(format_count(status->total_steps).text), 3);
    Pen label = pen_take(&pen, LABEL);
    pen_printf(&label, INK_MUTED, " %s", gauge->label);
    int bar = pen_room(&pen) - PERCENT - counts - REMARK;
    draw_bar(&pen, bar >= MIN_BAR ? bar : 0, gauge->fraction, INK_ACCENT);
    if (gauge->total <= 0)
        return;
    pen_printf(&pen, STYLE_BOLD, " %3.0f%%  ", floor(100 * clamp_fraction(gauge->fraction)));
    Pen part = pen_take(&pen, counts);
    pen_printf(&part, INK_MUTED, "%s ", gauge->unit);
    pen_text(&part, INK_PLAIN, format_count(gauge->count).text);
    pen_printf(&part, INK_MUTED, " / %s", format_count(gauge->total).text);
    pen.end--;
    pen_right(&pen, INK_PLAIN, gauge->remark);
}

/* A run may end before its last epoch does. */
static double epoch_fraction(const Status *status) {
    int64_t to_the_end = status->epoch_step + status->total_steps - status->step;
    return (double)status->epoch_step / (double)MAX(MIN(status->steps_per_epoch, to_the_end), 1);
}

static void draw_gauges(Canvas *canvas, Rect area, const Status *status) {
    Gauge run = {"Run",
                 "step",
                 (double)status->step / (double)MAX(status->total_steps, 1),
                 status->step,
                 status->total_steps,
                 ""};
    Gauge epoch = {"Epoch", "epoch", epoch_fraction(status), status->epoch, status->epochs, ""};
    if (!is_alive(status))
        snprintf(run.remark, sizeof run.remark, "ran %s",
                 format_duration(status->elapsed_seconds).text);
    else if (!isnan(status->seconds_left))
        snprintf(run.remark, sizeof run.remark, "%s left",
                 format_duration(status->seconds_left).text);
    snprintf(epoch.remark, sizeof epoch.remark, "%s tok/s",
             metric_format(METRIC_SPEED, status->figures.tokens_per_second).text);
    draw_gauge(pen_at(canvas, area, 0), &run, status);
    draw_gauge(pen_at(canvas, area, 1), &epoch, status);
}

typedef struct {
    const char *name, *short_name;
    Formatted value;
    Style style;
} Figure;

static Figure figure_of(Metric metric, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    MetricInfo info = metric_info(metric, scene, scene->selected);
    return (Figure){info.name, info.short_name, metric_format(metric, metric_now(metric, status)),
                    INK_PLAIN};
}

/* The last score says what it is, since only one that was due can be the best. */
static Figure last_score(const Status *status) {
    Figure figure = {"validation", "valid",
                     metric_format_validation(status->last_validation, status), INK_VALID};
    if (status->last_split == SCORED_ON_REQUEST)
        return (Figure){"on request", "asked", figure.value, INK_VALID};
    if (status->last_split == SCORED_PARTIAL)
        return (Figure){"partial", "part", figure.value, INK_VALID};
    return figure;
}

enum { MAX_FIGURES = 8 + MAX_METRICS };

static int list_figures(Figure figures[MAX_FIGURES], const Scene *scene) {
    const RunView *run = scene_run(scene);
    const Status *status = &run->status;
    int count = 0;
    figures[count++] = figure_of(METRIC_LOSS, scene);
    if (!status->is_encoder)
        figures[count++] = figure_of(METRIC_PERPLEXITY, scene);
    figures[count++] = last_score(status);
    figures[count++] = (Figure){
        "best", "best", metric_format_validation(status->best_validation, status), INK_VALID};
    for (int i = 0; i < run->history.named.count; i++) {
        const char *name = run->history.named.items[i].name;
        double valid = metrics_get(&status->valid_metrics, name);
        double value = isnan(valid) ? metrics_get(&status->figures.metrics, name) : valid;
        if (metric_stands_alone(name))
            figures[count++] = (Figure){name, name, metric_format(METRIC_NAMED, value),
                                        isnan(valid) ? INK_PLAIN : INK_VALID};
    }
    /* Where Muon has a rate of its own, that moves most of the weights. */
    Figure rate = figure_of(METRIC_LR, scene);
    if (!isnan(status->muon_lr)) {
        rate.name = "lr/muon";
        size_t used = strlen(rate.value.text);
        snprintf(rate.value.text + used, sizeof rate.value.text - used, "/%.1e", status->muon_lr);
    }
    figures[count++] = rate;
    for (Metric metric = METRIC_TAU; metric <= METRIC_GRADIENT; metric++)
        if (scene_has_metric(scene, metric))
            figures[count++] = figure_of(metric, scene);
    figures[count++] = (Figure){"elapsed", "elapsed", metric_format_elapsed(status), INK_PLAIN};
    return count;
}

static void draw_figures(Pen pen, const Scene *scene) {
    Figure figures[MAX_FIGURES];
    int count = list_figures(figures, scene);
    bool roomy = pen_room(&pen) >= 120;
    for (int i = 0; i < count; i++) {
        const Figure *figure = &figures[i];
        const char *name = roomy ? figure->name : figure->short_name;
        pen_take(&pen, i == 0 ? 1 : roomy ? 4 : 2);
        if ((int)(strlen(name) + 1 + strlen(figure->value.text)) > pen_room(&pen))
            return;
        pen_printf(&pen, INK_MUTED, "%s ", name);
        pen_text(&pen, figure->style | STYLE_BOLD, figure->value.text);
    }
}

enum { TABLE_COLUMNS = 6, SPEED_COLUMN = 4, SPEED_WIDTH = 9, TABLE_WIDTH = 68 };

/* Leaves the pen where the architecture goes. */
static void draw_table_row(Pen *pen, int name_width, const char *name, Style name_style,
                           const char *const cells[TABLE_COLUMNS], const Style styles[2]) {
    static const int widths[TABLE_COLUMNS] = {10, 10, 8, 10, SPEED_WIDTH, 9};
    bool has_speed = pen->end - name_width >= TABLE_WIDTH; /* long names come first */
    Pen part = pen_take(pen, name_width);
    pen_text(&part, name_style, name);
    for (int i = 0; i < TABLE_COLUMNS; i++) {
        part = pen_take(pen, i != SPEED_COLUMN || has_speed ? widths[i] : 0);
        pen_right(&part, styles[i > 0], cells[i]);
    }
    pen_take(pen, 2);
}

/* For several runs: a row each, which is also the charts' legend. */
static void draw_run_table(Canvas *canvas, Rect area, const Scene *scene) {
    int name_width = 3;
    for (int i = 0; i < scene->run_count; i++)
        name_width = MAX(name_width, text_width(canvas, scene->runs[i]->status.name));
    name_width = MIN(name_width, MAX(area.width - TABLE_WIDTH + SPEED_WIDTH, 12));
    char heading[48] = "run";
    if (scene->run_total > scene->run_count)
        snprintf(heading, sizeof heading, "%d-%d of %d", scene->first_run + 1,
                 scene->first_run + scene->run_count, scene->run_total);
    name_width = MAX(name_width, (int)strlen(heading));
    Pen pen = pen_at(canvas, area, 0);
    pen_take(&pen, 4);
    draw_table_row(&pen, name_width, heading, INK_MUTED,
                   (const char *[]){"state", "step", "loss",
                                    scene_has_encoder(scene) ? "best loss" : "best ppl", "tok/s",
                                    "time"},
                   (Style[]){INK_MUTED, INK_MUTED});
    pen_text(&pen, INK_MUTED, "blocks");
    for (int i = 0; i < scene->run_count; i++) {
        const Status *status = &scene->runs[i]->status;
        Style style = (Style)(INK_RUN + i) | STYLE_BOLD;
        pen = pen_at(canvas, area, 1 + i);
        pen_text(&pen, INK_PLAIN, i == scene->selected ? "▸ " : "  ");
        pen_printf(&pen, style | STYLE_REVERSE, "%d", i + 1);
        pen_text(&pen, health_style(status) | STYLE_BOLD, is_troubled(status) ? "!" : " ");
        const Formatted cells[] = {
            format_count(status->step),
            metric_format(METRIC_LOSS, status->figures.loss),
            scene_has_encoder(scene) ? metric_format(METRIC_LOSS, status->best_validation.loss)
                                     : metric_format_validation(status->best_validation, status),
            metric_format(METRIC_SPEED, status->figures.tokens_per_second),
            metric_format_elapsed(status),
        };
        draw_table_row(&pen, name_width, status->name, style,
                       (const char *[]){run_state_name(status->state), cells[0].text, cells[1].text,
                                        cells[2].text, cells[3].text, cells[4].text},
                       (Style[]){state_style(status), INK_PLAIN});
        pen_text(&pen, INK_PLAIN, status_stack(status));
    }
}

static void draw_trouble(Pen pen, const Status *status) {
    const RunHealth *health = &status->health;
    Style style = health_style(status);
    pen_printf(&pen, style | STYLE_BOLD | STYLE_REVERSE, " %s", health_name(health->kind));
    if (health->since >= 0)
        pen_printf(&pen, style | STYLE_BOLD | STYLE_REVERSE, " since step %s",
                   format_count(health->since).text);
    pen_text(&pen, style | STYLE_REVERSE, " ");
    pen_printf(&pen, style, " %s", health->text);
}

static bool has_table(const Scene *scene) {
    return MAX(scene->run_count, scene->run_total) > 1;
}

int header_rows(const Scene *scene) {
    return (has_table(scene) ? 2 + scene->run_count : 4) + is_troubled(&scene_run(scene)->status) +
           (scene_run(scene)->status.warning[0] != '\0');
}

void draw_header(Canvas *canvas, Rect area, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    draw_title(pen_at(canvas, rect_cut_top(&area, 1), 0), scene);
    if (is_troubled(status))
        draw_trouble(pen_at(canvas, rect_cut_top(&area, 1), 0), status);
    if (status->warning[0]) {
        Pen pen = pen_at(canvas, rect_cut_top(&area, 1), 0);
        pen_text(&pen, INK_WARNING | STYLE_BOLD | STYLE_REVERSE, " warning ");
        pen_printf(&pen, INK_WARNING, " %s", status->warning);
    }
    if (has_table(scene)) {
        draw_run_table(canvas, area, scene);
    } else {
        draw_gauges(canvas, area, status);
        draw_figures(pen_at(canvas, area, 2), scene);
    }
}
