/* The boxes around the plots: their tabs and legends, and what they say before there is a curve. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <stdio.h>
#include <string.h>

static const char *tab_name(const Scene *scene, Metric metric, bool in_full) {
    MetricInfo info = metric_info(metric, scene, scene->selected);
    return in_full ? info.name : info.short_name;
}

static int tabs_width(const Scene *scene, Metric first, Metric end, bool in_full) {
    int width = 0;
    for (Metric metric = first; metric < end; metric++)
        if (scene_has_metric(scene, metric))
            width += 2 + (int)strlen(tab_name(scene, metric, in_full));
    return width;
}

/* As many as fit, the chosen one among them. */
static void draw_tabs(Pen *pen, const Scene *scene) {
    Metric first = 0, chosen = scene->metric, end = METRIC_COUNT;
    bool in_full = tabs_width(scene, 0, end, true) <= pen_room(pen);
    while (tabs_width(scene, first, end, in_full) > pen_room(pen) && end > chosen + 1)
        end--;
    while (tabs_width(scene, first, end, in_full) > pen_room(pen) && first < chosen)
        first++;
    for (Metric metric = first; metric < end; metric++)
        if (scene_has_metric(scene, metric))
            pen_printf(pen, metric == chosen ? INK_ACCENT | STYLE_BOLD | STYLE_REVERSE : INK_MUTED,
                       " %s ", tab_name(scene, metric, in_full));
    if (tabs_width(scene, end, METRIC_COUNT, false) > 0)
        pen_text(pen, INK_MUTED, "▸");
}

static bool is_scored(const Scene *scene, Metric metric) {
    Series series = metric_info(metric, scene, scene->selected).series;
    return series == SERIES_LOSS || series >= SERIES_NAMED;
}

static void draw_key(Pen *pen, Style style, const char *marker, const char *name) {
    if (pen_room(pen) >= 4 + (int)strlen(name)) {
        pen_printf(pen, style, " %s ", marker);
        pen_printf(pen, INK_MUTED, "%s ", name);
    }
}

static void draw_legend(Pen *pen, const Chart *chart) {
    static const char *const smoothings[SMOOTHING_COUNT] = {", raw", "", ", smooth"};
    static const char *const alongs[ALONG_COUNT] = {"", " by tokens", " by time"};
    const Scene *scene = chart->scene;
    const RunView *run = scene_run(scene);
    MetricInfo info = metric_info(chart->metric, scene, scene->selected);
    char mode[64];
    snprintf(mode, sizeof mode, " %s%s%s%s ", scene->recent ? "recent steps" : "whole run",
             alongs[scene->along], scene->log_scale[chart->metric] ? ", log" : "",
             info.is_noisy && !chart->is_validation_only ? smoothings[scene->smoothing] : "");
    pen_right(pen, INK_MUTED, mode);
    Style style = scene->run_count > 1 ? INK_MUTED : INK_VALID;
    if (!is_scored(scene, chart->metric))
        return;
    if (scene->run_count > 1 && info.series == SERIES_LOSS && !chart->is_validation_only) {
        draw_key(pen, INK_ACCENT | STYLE_BOLD, "v", "validation");
        return;
    }
    bool has_pointer = history_series(&run->history, PLAIN_PERPLEXITY) < SERIES_COUNT;
    draw_key(pen, style, "●",
             has_pointer && info.series == SERIES_LOSS ? "valid, no pointer"
             : chart->is_validation_only               ? "validation only"
                                                       : "validation");
    if (info.series == SERIES_LOSS && run->status.best_validation.step >= 0)
        draw_key(pen, style, "◆", "best");
    if (run->history.partial.count > 0)
        draw_key(pen, style, "○", "part");
}

static void draw_excuse(Canvas *canvas, Rect inside, const Chart *chart) {
    draw_centred(canvas, inside, (inside.height - 1) / 2, INK_MUTED,
                 chart->is_validation_only ? "no validation yet" : "no readings yet");
}

static void draw_preparation(Canvas *canvas, Rect inside, const Scene *scene) {
    int row = (inside.height - 2) / 2, width = MIN(inside.width - 10, 50);
    draw_centred(canvas, inside, row, STYLE_BOLD, phase_name(scene_run(scene)->status.phase));
    Pen pen = pen_at(canvas, inside, row + 1);
    pen_take(&pen, (inside.width - width) / 2);
    draw_phase_bar(&pen, width, scene);
}

/* A fixed stack has no panel, so its letters go on the chart's border. */
static void draw_fixed_stack(Canvas *canvas, Pen pen, const Status *status) {
    int wanted = status->blocks > 0
                     ? 13 + (status->blocks <= 8 ? 2 * status->blocks : status->blocks + 1)
                     : 0;
    if (status->blocks == 0)
        pen_right(&pen, INK_MUTED, " no blocks ");
    int width = MIN(wanted, pen_room(&pen));
    if (width < MIN(wanted, 20) || width == 0)
        return;
    canvas_fill(canvas, (Rect){pen.end - width, pen.y, width, 1}, ' ', INK_PLAIN);
    draw_stack(canvas, (Rect){pen.end - width + 1, pen.y, width - 2, 1}, status);
}

void draw_chart(Canvas *canvas, Rect area, Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    Chart chart = {scene, scene->metric,
                   scene->is_validation_only && is_scored(scene, scene->metric)};
    Rect inside = draw_box(canvas, area, NULL);
    Pen top = box_top(canvas, area), bottom = box_bottom(canvas, area);
    bool has_fixed_stack = !scene_lists_trials(scene) && status->total_steps > 0 &&
                           (!status->is_supernet || status->blocks == 0);
    Pen tabs = pen_take(&top, has_fixed_stack ? MAX(pen_room(&top) * 3 / 5, MIN(pen_room(&top), 44))
                                              : pen_room(&top));
    draw_tabs(&tabs, scene);
    top.x = tabs.x;
    if (has_fixed_stack)
        draw_fixed_stack(canvas, top, status);
    if (draw_plot(canvas, inside, &chart, &scene->cursor))
        draw_legend(&bottom, &chart);
    else if (status->state == RUN_RUNNING && status->total_steps == 0)
        draw_preparation(canvas, inside, scene);
    else
        draw_excuse(canvas, inside, &chart);
}

void draw_small_chart(Canvas *canvas, Rect area, const Scene *scene, int place) {
    _Static_assert(METRIC_LR + SMALL_CHARTS == METRIC_NAMED,
                   "one for each but loss and perplexity");
    const Status *status = &scene_run(scene)->status;
    Chart chart = {scene, (Metric)(METRIC_LR + place), false};
    if (chart.metric == scene->metric)
        chart.metric = METRIC_LOSS;
    if (!scene_has_metric(scene, chart.metric))
        chart = (Chart){scene, scene_has_encoder(scene) ? METRIC_LOSS : METRIC_PERPLEXITY, true};
    Rect inside =
        draw_box(canvas, area,
                 chart.is_validation_only ? "validation" : tab_name(scene, chart.metric, true));
    Formatted now =
        chart.is_validation_only
            ? metric_format(chart.metric,
                            metric_from_series(chart.metric, status->last_validation.loss))
            : metric_format(chart.metric, metric_now(chart.metric, status));
    char value[sizeof now.text + 2];
    snprintf(value, sizeof value, " %s ", now.text);
    Pen top = box_top(canvas, area);
    pen_right(&top, INK_PLAIN, value);
    if (!draw_plot(canvas, inside, &chart, NULL))
        draw_excuse(canvas, inside, &chart);
}
