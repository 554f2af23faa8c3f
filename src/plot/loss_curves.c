/* plots/curves.png: the loss over the steps, above a small panel for each other figure. Every axis
 * reaches the extremes of single steps, so nothing is cut off. */
#include "parxl/plot/plots.h"

#include "figure.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>

enum { TRAINING = 0x1F5FA8, VALIDATION = 0xD55E00, STACK = 0x009E73, MOST_MARKERS = 40 };
enum { LEFT = 100, RIGHT = 1100, SMALL_RIGHT = 1170, TOP = 104, BOTTOM = 732, MOST_ACROSS = 4 };
#define BAND_OPACITY 0.2

typedef struct {
    const char *label;
    Series series;
} Panel;

typedef struct {
    Figure *figure;
    const History *history;
    const Status *status;
    int64_t last_step; /* -1 if nothing is logged */
    Series stack;      /* the headline of a search's stack alone; SERIES_COUNT for none */
} Curves;

static void widen_range(double range[2], Series series, const Timeline *timeline) {
    for (int i = 0; i < timeline->count; i++) {
        range[0] = fmin(range[0], timeline->buckets[i].series[series].min);
        range[1] = fmax(range[1], timeline->buckets[i].series[series].max);
    }
}

static Axes axes_for(const Curves *curves, Series series, Box box) {
    const History *history = curves->history;
    double range[2] = {NAN, NAN}, stack[2] = {NAN, NAN};
    widen_range(range, series, &history->whole);
    widen_range(range, series, &history->validation);
    widen_range(range, series, &history->partial);
    if (series == SERIES_LOSS && curves->stack < SERIES_COUNT)
        widen_range(stack, curves->stack, &history->validation);
    for (int i = 0; i < 2 && !curves->status->is_encoder; i++)
        stack[i] = log(stack[i]);
    bool is_schedule = series == SERIES_LR || series == SERIES_TAU;
    double min = is_schedule ? fmin(range[0], 0) : fmin(range[0], stack[0]);
    double max = fmax(range[1], stack[1]);
    bool may_be_log = series == SERIES_LOSS || series == SERIES_GRAD_NORM;
    Axes axes = {box,
                 scale_steps(0, 1.02 * (double)MAX(curves->last_step, 1),
                             MIN(MAX((int)(box.right - box.left) / 70, 2), 10)),
                 may_be_log ? scale_log(min, max) : scale_linear(min, max)};
    if (box.bottom - box.top < 22 * axes.y.tick_count)
        scale_thin(&axes.y);
    if (curves->last_step < 0)
        axes.x.tick_count = axes.y.tick_count = 0;
    return axes;
}

/* From the line to the lowest and highest single step, at each bucket and on the way to the next.
 */
static void draw_band(Raster *raster, const Axes *axes, Series series, const Timeline *line) {
    Colour colour = colour_mix(WHITE, TRAINING, BAND_OPACITY);
    Box before = {NAN, NAN, NAN, NAN};
    for (const Bucket *bucket = line->buckets; bucket < line->buckets + line->count; bucket++) {
        const Spread *spread = &bucket->series[series];
        if (isnan(spread->mean))
            continue;
        double smoothed = timeline_smoothed(line, (int)(bucket - line->buckets), series, SMOOTHING);
        Point high = axes_point(axes, (double)bucket->last_step, fmax(spread->max, smoothed));
        double bottom = axes_point(axes, 0, fmin(spread->min, smoothed)).y;
        Box here = {round(high.x) - 1, high.y, round(high.x) + 1, bottom};
        raster_fill(raster, here, colour, 1);
        int columns = isnan(before.right) ? 0 : (int)(here.left - before.right);
        for (int column = 0; column < columns; column++) {
            double share = (column + 0.5) / columns, x = before.right + column;
            raster_fill(raster,
                        (Box){x, before.top + share * (here.top - before.top), x + 1,
                              before.bottom + share * (here.bottom - before.bottom)},
                        colour, 1);
        }
        before = here;
    }
}

static void draw_series(const Curves *curves, const Axes *axes, Series series) {
    Figure *figure = curves->figure;
    const History *history = curves->history;
    bool is_noisy = series != SERIES_LR && series != SERIES_TAU;
    if (is_noisy)
        draw_band(&figure->raster, axes, series, &history->whole);
    axes_draw_grid(figure, axes);
    Trace line = {&history->whole, series,     1,
                  TRAINING,        LINE_WIDTH, .smoothing = is_noisy * SMOOTHING};
    line.marker = history->whole.count == 1 ? MARKER_DOT : MARKER_NONE;
    axes_draw_trace(figure, axes, &line);
    axes_draw_trace(figure, axes,
                    &(Trace){&history->partial, series, 1, VALIDATION, .marker = MARKER_RING});
    Marker marker = history->validation.count <= MOST_MARKERS ? MARKER_DOT : MARKER_NONE;
    line = (Trace){&history->validation, curves->stack, 1, STACK, LINE_WIDTH, .marker = marker};
    line.is_perplexity = !curves->status->is_encoder;
    if (series == SERIES_LOSS && curves->stack < SERIES_COUNT)
        axes_draw_trace(figure, axes, &line);
    line = (Trace){&history->validation, series, 1, VALIDATION, LINE_WIDTH, .marker = marker};
    axes_draw_trace(figure, axes, &line);
    axes_draw_frame(figure, axes, true, true);
}

/* Beside the point, on the side that has more room. */
static void draw_remark(Figure *figure, const Axes *axes, Point at, Colour colour,
                        const char *text) {
    bool goes_left = at.x > (axes->box.left + axes->box.right) / 2;
    figure_text(figure, (Point){at.x + (goes_left ? -12 : 12), at.y},
                (TextStyle){TICK_SIZE, colour, .align = goes_left ? ALIGN_RIGHT : ALIGN_LEFT}, "%s",
                text);
}

/* A step that was well above the first ones. It may be one pixel wide, so it gets words. */
static void mark_spike(const Curves *curves, const Axes *axes) {
    const Timeline *line = &curves->history->whole;
    const Bucket *peak = line->buckets;
    for (int i = 1; i < line->count; i++)
        if (line->buckets[i].series[SERIES_LOSS].max > peak->series[SERIES_LOSS].max)
            peak = &line->buckets[i];
    double highest = peak->series[SERIES_LOSS].max;
    if (line->count == 0 || !(highest > 1.25 * line->buckets[0].series[SERIES_LOSS].max))
        return;
    char text[96];
    snprintf(text, sizeof text, "highest loss %.4g, %s step %s", highest,
             peak->first_step == peak->last_step ? "at" : "by", format_count(peak->last_step).text);
    Point at = axes_point(axes, (double)peak->last_step, highest);
    figure_marker(curves->figure, at, MARKER_DOT, INK);
    draw_remark(curves->figure, axes, (Point){at.x, at.y - 6}, INK, text);
}

static bool has_pointer(const History *history) {
    return history_series(history, PLAIN_PERPLEXITY) < SERIES_COUNT;
}

static void mark_best(const Curves *curves, const Axes *axes) {
    Validation best = curves->status->best_validation;
    if (best.step < 0)
        return;
    /* With a pointer, the curve is not at the best's own loss. */
    const Timeline *line = &curves->history->validation;
    double height = best.loss;
    for (const Bucket *bucket = line->buckets; bucket < line->buckets + line->count; bucket++)
        if (bucket->last_step == best.step)
            height = bucket->series[SERIES_LOSS].mean;
    Point at = axes_point(axes, (double)best.step, height);
    double row = axes->box.top + (at.y < axes->box.top + 70 ? 90 : 44);
    figure_dashes(curves->figure, (Point){at.x, axes->box.top}, (Point){at.x, axes->box.bottom},
                  VALIDATION);
    figure_marker(curves->figure, at, MARKER_CIRCLED, VALIDATION);
    char text[128];
    int used = snprintf(text, sizeof text, "best at step %s: loss %#.4g",
                        format_count(best.step).text, best.loss);
    if (!curves->status->is_encoder)
        snprintf(text + used, sizeof text - (size_t)used, ", perplexity %.4g%s", exp(best.loss),
                 fabs(height - best.loss) > 1e-4 && has_pointer(curves->history)
                     ? " with the pointer"
                     : "");
    draw_remark(curves->figure, axes, (Point){at.x, row}, VALIDATION, text);
}

/* A language model's right edge reads the same ticks as perplexities. */
static void draw_loss(const Curves *curves, Box box) {
    Figure *figure = curves->figure;
    Axes axes = axes_for(curves, SERIES_LOSS, box);
    if (curves->last_step < 0)
        figure_note(figure, box, "nothing logged yet");
    draw_series(curves, &axes, SERIES_LOSS);
    mark_spike(curves, &axes);
    mark_best(curves, &axes);
    double middle = (box.top + box.bottom) / 2;
    figure_label(figure, (Point){26, middle},
                 axes.y.is_log ? "loss in nats, log scale" : "loss in nats", true);
    if (curves->status->is_encoder)
        return;
    for (int i = 0; i < axes.y.tick_count; i++) {
        double perplexity = exp(axes.y.ticks[i]), y = axes_point(&axes, 0, axes.y.ticks[i]).y;
        if (perplexity < 1e6)
            figure_text(figure, (Point){box.right + 8, y},
                        (TextStyle){TICK_SIZE, FAINT_INK, .align = ALIGN_LEFT},
                        perplexity < 999 ? "%.3g" : "%.0f", perplexity);
    }
    figure_label(figure, (Point){PLOT_WIDTH - 20, middle}, "perplexity", true);
}

static void draw_legend(const Curves *curves) {
    const History *history = curves->history;
    LegendEntry entries[5] = {
        {"training", KEY_LINE, TRAINING},
        {"range of single steps", KEY_PATCH, colour_mix(WHITE, TRAINING, BAND_OPACITY)},
    };
    int count = 2;
    if (history->validation.count)
        entries[count++] =
            (LegendEntry){has_pointer(history) ? "validation, no pointer" : "validation",
                          KEY_DOTTED_LINE, VALIDATION};
    if (history->partial.count)
        entries[count++] = (LegendEntry){"on part of it", MARKER_RING, VALIDATION};
    if (curves->stack < SERIES_COUNT)
        entries[count++] =
            (LegendEntry){curves->status->chosen[0] ? "chosen stack" : "most likely blocks",
                          KEY_DOTTED_LINE, STACK};
    figure_legend(curves->figure, 0, entries, count);
}

static int list_panels(Panel *panels, const Curves *curves) {
    const Metrics *named = &curves->history->named;
    int count = 0;
    for (int i = 0; i < named->count; i++)
        if (metric_stands_alone(named->items[i].name))
            panels[count++] = (Panel){named->items[i].name, (Series)(SERIES_NAMED + i)};
    panels[count++] = (Panel){"learning rate", SERIES_LR};
    panels[count++] = (Panel){"gradient norm", SERIES_GRAD_NORM};
    if (curves->status->is_supernet)
        panels[count++] = (Panel){"temperature tau", SERIES_TAU};
    return count;
}

static void draw_panels(const Curves *curves) {
    enum { LABELS = 74, HEADING = 64 };
    Panel panels[SERIES_COUNT];
    int count = list_panels(panels, curves), rows = CEIL_DIV(count, MOST_ACROSS);
    int across = CEIL_DIV(count, rows), width = (SMALL_RIGHT - LEFT + LABELS) / across;
    int height = rows == 1 ? 230 : rows == 2 ? 176 : 144, top = BOTTOM - rows * height;
    draw_loss(curves, (Box){LEFT, TOP, RIGHT, top});
    for (int i = 0; i < count; i++) {
        int x = LEFT + i % across * width, y = top + i / across * height;
        Box box = {x, y + HEADING, x + width - LABELS, y + height};
        Axes axes = axes_for(curves, panels[i].series, box);
        draw_series(curves, &axes, panels[i].series);
        figure_text(curves->figure, (Point){(box.left + box.right) / 2, box.top - 14},
                    (TextStyle){TICK_SIZE + 1, INK, .align = ALIGN_CENTRE}, "%s", panels[i].label);
    }
    figure_label(curves->figure, (Point){(LEFT + SMALL_RIGHT) / 2.0, BOTTOM + 46}, "step", false);
}

void plot_curves(Buffer *png, const History *history, const Status *status) {
    int64_t last_step =
        MAX(timeline_last_step(&history->whole), timeline_last_step(&history->validation));
    last_step = MAX(last_step, timeline_last_step(&history->partial));
    Curves curves = {
        figure_create(png, "%s: training up to step %s", status->name[0] ? status->name : "parxl",
                      format_count(MAX(last_step, 0)).text),
        history, status, last_step,
        history_series(history, status->chosen[0] ? headline_chosen_name(status->is_encoder)
                                                  : headline_argmax_name(status->is_encoder))};
    if (!curves.figure)
        return;
    if (has_pointer(history)) /* the stack is scored with it, and the other curves without */
        curves.stack = SERIES_COUNT;
    draw_legend(&curves);
    draw_panels(&curves);
    figure_finish(png, curves.figure);
}
