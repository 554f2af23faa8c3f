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
        width += 2 + (int)strlen(tab_name(scene, metric, in_full));
    return width;
}

/* As many as fit, the chosen one among them. */
static void draw_tabs(Pen pen, const Scene *scene) {
    Metric first = 0, chosen = scene->metric, end = scene_metrics(scene);
    bool in_full = tabs_width(scene, 0, end, true) <= pen_room(&pen);
    while (tabs_width(scene, first, end, in_full) > pen_room(&pen) && end > chosen + 1)
        end--;
    while (tabs_width(scene, first, end, in_full) > pen_room(&pen) && first < chosen)
        first++;
    for (Metric metric = first; metric < end; metric++)
        pen_printf(&pen, metric == chosen ? INK_ACCENT | STYLE_BOLD | STYLE_REVERSE : INK_MUTED,
                   " %s ", tab_name(scene, metric, in_full));
    if (end < scene_metrics(scene))
        pen_text(&pen, INK_MUTED, "▸");
}

static void draw_legend(Pen pen, const Scene *scene) {
    static const char *const smoothings[SMOOTHING_COUNT] = {", raw", "", ", smooth"};
    MetricInfo info = metric_info(scene->metric, scene, scene->selected);
    char mode[64];
    snprintf(mode, sizeof mode, " %s%s%s ", scene->recent ? "recent steps" : "whole run",
             scene->log_scale[scene->metric] ? ", log" : "",
             info.is_noisy ? smoothings[scene->smoothing] : "");
    pen_right(&pen, INK_MUTED, mode);
    if (info.series == SERIES_LOSS && pen_room(&pen) >= 15) {
        pen_text(&pen, scene->run_count > 1 ? INK_MUTED : INK_VALID, " ● ");
        pen_text(&pen, INK_MUTED, "validation ");
    }
}

static void draw_excuse(Canvas *canvas, Rect inside, const Scene *scene, Metric metric) {
    const Status *status = &scene_run(scene)->status;
    bool is_idle = metric == METRIC_TAU && status->total_steps > 0 && !status->is_supernet;
    draw_centred(canvas, inside, (inside.height - 1) / 2, INK_MUTED,
                 is_idle ? "a fixed stack has no tau" : "no readings yet");
}

static void draw_preparation(Canvas *canvas, Rect inside, const Scene *scene) {
    int row = (inside.height - 2) / 2, width = MIN(inside.width - 10, 50);
    draw_centred(canvas, inside, row, STYLE_BOLD, phase_name(scene_run(scene)->status.phase));
    Pen pen = pen_at(canvas, inside, row + 1);
    pen_take(&pen, (inside.width - width) / 2);
    draw_phase_bar(&pen, width, scene);
}

void draw_chart(Canvas *canvas, Rect area, const Scene *scene) {
    const Status *status = &scene_run(scene)->status;
    Rect inside = draw_box(canvas, area, NULL);
    draw_tabs(box_top(canvas, area), scene);
    if (draw_plot(canvas, inside, scene, scene->metric))
        draw_legend(box_bottom(canvas, area), scene);
    else if (status->state == RUN_RUNNING && status->total_steps == 0)
        draw_preparation(canvas, inside, scene);
    else
        draw_excuse(canvas, inside, scene, scene->metric);
}

void draw_small_chart(Canvas *canvas, Rect area, const Scene *scene, int place) {
    _Static_assert(METRIC_LR + SMALL_CHARTS == METRIC_NAMED,
                   "one for each but loss and perplexity");
    Metric metric = (Metric)(METRIC_LR + place);
    if (metric == scene->metric)
        metric = METRIC_LOSS;
    Rect inside = draw_box(canvas, area, tab_name(scene, metric, true));
    char value[sizeof(Formatted) + 2];
    snprintf(value, sizeof value, " %s ",
             metric_format(metric, metric_now(metric, &scene_run(scene)->status)).text);
    Pen top = box_top(canvas, area);
    pen_right(&top, INK_PLAIN, value);
    if (!draw_plot(canvas, inside, scene, metric))
        draw_excuse(canvas, inside, scene, metric);
}
