/* The chart of the loss, or of any other metric, in Braille dots. The mean is a line; behind it
 * a faint band reaches the extremes, so that no smoothing hides a spike. */
#include "chart_axis.h"
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BRAILLE = 0x2800, DOTS_ACROSS = 2, DOTS_DOWN = 4 };

typedef struct {
    Canvas *canvas;
    const Scene *scene;
    Metric metric;
    Rect area; /* inside the axes */
    Axis across, up;
} Plot;

typedef struct {
    int x, y;
} Dot;

static const Timeline *timeline_of(const Plot *plot, int run) {
    const History *history = &plot->scene->runs[run]->history;
    return plot->scene->recent ? &history->recent : &history->whole;
}

static Spread spread_in(const Plot *plot, int run, const Bucket *bucket) {
    Series series = metric_info(plot->metric, plot->scene, run).series;
    bool is_idle = series == SERIES_TAU && !plot->scene->runs[run]->status.is_supernet;
    return is_idle || series == SERIES_COUNT ? spread_of(NAN) : bucket->series[series];
}

static Spread reading_at(const Plot *plot, int run, int index) {
    return spread_in(plot, run, &timeline_of(plot, run)->buckets[index]);
}

static const Timeline *validation_of(const Plot *plot, int run) {
    return &plot->scene->runs[run]->history.validation;
}

typedef struct {
    double min, max, least_positive, first_step, last_step;
} Extent;

static void extend(Extent *extent, Metric metric, double reading) {
    double value = metric_from_series(metric, reading);
    extent->min = fmin(extent->min, value);
    extent->max = fmax(extent->max, value);
    if (value > 0)
        extent->least_positive = fmin(extent->least_positive, value);
}

static Extent measure(const Plot *plot) {
    Extent extent = {NAN, NAN, NAN, plot->scene->recent ? NAN : 0, NAN};
    for (int run = 0; run < plot->scene->run_count; run++)
        for (int i = 0; i < timeline_of(plot, run)->count; i++) {
            const Bucket *bucket = &timeline_of(plot, run)->buckets[i];
            extend(&extent, plot->metric, reading_at(plot, run, i).min);
            extend(&extent, plot->metric, reading_at(plot, run, i).max);
            extent.first_step = fmin(extent.first_step, (double)bucket->last_step);
            extent.last_step = fmax(extent.last_step, (double)bucket->last_step);
        }
    for (int run = 0; run < plot->scene->run_count; run++)
        for (int i = 0; i < validation_of(plot, run)->count; i++) {
            const Bucket *bucket = &validation_of(plot, run)->buckets[i];
            if ((double)bucket->last_step >= extent.first_step) {
                extend(&extent, plot->metric, spread_in(plot, run, bucket).mean);
                extent.last_step = fmax(extent.last_step, (double)bucket->last_step);
            }
        }
    return extent;
}

static Dot dot_at(const Plot *plot, int64_t step, double reading) {
    double x = axis_place(&plot->across, (double)step);
    double y = axis_place(&plot->up, metric_from_series(plot->metric, reading));
    return (Dot){(int)((x + 0.5) * DOTS_ACROSS), (int)((plot->area.height - 0.5 - y) * DOTS_DOWN)};
}

/* A cell has one colour. A line takes it from the band, and shares it with another run's line. */
static void set_dot(const Plot *plot, Dot dot, Style style) {
    static const uint32_t bits[DOTS_DOWN][DOTS_ACROSS] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    Cell *cell = canvas_cell(plot->canvas, plot->area.x + dot.x / DOTS_ACROSS,
                             plot->area.y + dot.y / DOTS_DOWN);
    bool blank = cell->codes[0] == ' ', in_band = cell->style == INK_FAINT;
    if (style == INK_FAINT && !blank && !in_band)
        return;
    if (blank || (in_band && style != INK_FAINT))
        cell->codes[0] = BRAILLE;
    cell->codes[0] |= bits[dot.y % DOTS_DOWN][dot.x % DOTS_ACROSS];
    cell->style = style;
}

static void draw_line(const Plot *plot, Dot from, Dot to, Style style) {
    int length = MAX(MAX(abs(to.x - from.x), abs(to.y - from.y)), 1);
    for (int i = 0; i <= length; i++)
        set_dot(plot,
                (Dot){(from.x * (length - i) + to.x * i + length / 2) / length,
                      (from.y * (length - i) + to.y * i + length / 2) / length},
                style);
}

/* A centred window, so that the line does not lag. It narrows towards the start, where curves are
 * steep. */
static double smoothed(const Plot *plot, int run, int index) {
    static const int thousandths[SMOOTHING_COUNT] = {0, 12, 50};
    int count = timeline_of(plot, run)->count;
    int radius = metric_info(plot->metric, plot->scene, run).is_noisy * count *
                 thousandths[plot->scene->smoothing] / 1000;
    if (!plot->scene->recent)
        radius = MIN(radius, index / 2);
    double sum = 0, weights = 0;
    for (int i = MAX(index - radius, 0); i <= MIN(index + radius, count - 1); i++) {
        double mean = reading_at(plot, run, i).mean, weight = radius + 1 - abs(i - index);
        if (!isnan(mean)) {
            sum += weight * mean;
            weights += weight;
        }
    }
    return sum / weights;
}

/* Over all the dots since the last reading, whose steps it stands for. */
static void draw_band(const Plot *plot, Dot last, Dot dot, int64_t step, Spread reading) {
    int low = dot_at(plot, step, reading.min).y, high = dot_at(plot, step, reading.max).y;
    bool is_wide = last.x >= 0 && reading.min < reading.max;
    for (int x = is_wide ? MIN(last.x + 1, dot.x) : dot.x; x <= dot.x; x++)
        draw_line(plot, (Dot){x, MAX(low, dot.y)}, (Dot){x, MIN(high, dot.y)}, INK_FAINT);
}

/* Returns where the line ends; x is -1 if there is none. */
static Dot draw_curve(const Plot *plot, int run) {
    Style style = (Style)(INK_RUN + run) | STYLE_BOLD;
    Dot last = {-1, 0};
    for (int i = 0; i < timeline_of(plot, run)->count; i++) {
        Spread reading = reading_at(plot, run, i);
        if (isnan(reading.mean))
            continue;
        int64_t step = timeline_of(plot, run)->buckets[i].last_step;
        Dot dot = dot_at(plot, step, smoothed(plot, run, i));
        if (run == plot->scene->selected)
            draw_band(plot, last, dot, step, reading);
        draw_line(plot, last.x < 0 ? dot : last, dot, style);
        last = dot;
    }
    return last;
}

/* By the height of the dots within the cell. */
static uint32_t ascii_of_dots(const Cell *cell) {
    bool upper = cell->codes[0] & 0x1B, lower = cell->codes[0] & 0xE4;
    if (cell->style == INK_FAINT)
        return upper && lower ? ':' : upper ? '\'' : '.';
    return upper ? '*' : '_';
}

static void replace_dots(const Plot *plot) {
    for (int y = 0; y < plot->area.height; y++)
        for (int x = 0; x < plot->area.width; x++) {
            Cell *cell = canvas_cell(plot->canvas, plot->area.x + x, plot->area.y + y);
            if (cell->codes[0] >= BRAILLE)
                cell->codes[0] = ascii_of_dots(cell);
        }
}

static void draw_marker(const Plot *plot, Dot dot, uint32_t code, Style style) {
    canvas_put(plot->canvas, plot->area.x + dot.x / DOTS_ACROSS, plot->area.y + dot.y / DOTS_DOWN,
               code, style);
}

static void draw_curves(const Plot *plot) {
    int count = plot->scene->run_count;
    Dot ends[MAX_RUNS];
    for (int i = 1; i <= count; i++) { /* the selected run goes on top */
        int run = (plot->scene->selected + i) % count;
        ends[run] = draw_curve(plot, run);
    }
    if (plot->canvas->ascii)
        replace_dots(plot);
    for (int run = 0; run < count; run++)
        for (int i = 0; i < validation_of(plot, run)->count; i++) {
            const Bucket *bucket = &validation_of(plot, run)->buckets[i];
            double loss = spread_in(plot, run, bucket).mean;
            if ((double)bucket->last_step >= plot->across.low && !isnan(loss))
                draw_marker(plot, dot_at(plot, bucket->last_step, loss), U'●',
                            count > 1 ? (Style)(INK_RUN + run) : INK_VALID);
        }
    /* Numbers tell the runs apart where colours do not. */
    for (int run = 0; count > 1 && run < count; run++)
        if (ends[run].x >= 0) {
            ends[run].x += DOTS_ACROSS;
            draw_marker(plot, ends[run], (uint32_t)('1' + run),
                        (Style)(INK_RUN + run) | STYLE_BOLD | STYLE_REVERSE);
        }
}

static void draw_axes(const Plot *plot, Rect whole) {
    Rect area = plot->area;
    int left = area.x - 1, bottom = area.y + area.height;
    canvas_fill(plot->canvas, (Rect){left, area.y, 1, area.height}, U'│', INK_FAINT);
    canvas_fill(plot->canvas, (Rect){area.x, bottom, area.width, 1}, U'─', INK_FAINT);
    canvas_put(plot->canvas, left, bottom, U'└', INK_FAINT);
    for (int i = 0; i < plot->up.tick_count; i++) {
        const Tick *tick = &plot->up.ticks[i];
        Pen pen = {plot->canvas, whole.x, bottom - 1 - tick->cell, left + 1};
        pen_right(&pen, INK_FAINT, " ┤");
        pen_right(&pen, INK_MUTED, tick->label.text);
    }
    Pen pen = pen_at(plot->canvas, whole, whole.height - 1); /* on the axis, or below it */
    for (int i = 0; i < plot->across.tick_count; i++) {
        const Tick *tick = &plot->across.ticks[i];
        int length = (int)strlen(tick->label.text);
        int x = MAX(MIN(area.x + tick->cell - length / 2, pen.end - length), area.x);
        if (pen.y > bottom)
            canvas_put(plot->canvas, area.x + tick->cell, bottom, U'┬', INK_FAINT);
        if (x > pen.x && x + length <= pen.end) {
            pen.x = x;
            pen_text(&pen, INK_MUTED, tick->label.text);
        }
    }
}

bool draw_plot(Canvas *canvas, Rect area, const Scene *scene, Metric metric) {
    Plot plot = {canvas, scene, metric, .area = area};
    Extent extent = measure(&plot);
    if (isnan(extent.min))
        return false;
    rect_cut_bottom(&plot.area, area.height >= 14 ? 2 : 1);
    if (plot.area.height < 2)
        return true;
    bool is_log = scene->log_scale[metric] && !isnan(extent.least_positive);
    plot.up = axis_of_values(is_log ? extent.least_positive : extent.min, extent.max,
                             plot.area.height, is_log);
    int label_width = 3;
    for (int i = 0; i < plot.up.tick_count; i++)
        label_width = MAX(label_width, (int)strlen(plot.up.ticks[i].label.text));
    rect_cut_left(&plot.area, label_width + 2);
    rect_cut_right(&plot.area, scene->run_count > 1); /* for the runs' numbers */
    if (plot.area.width < 2)
        return true;
    plot.across = axis_of_steps(extent.first_step, extent.last_step, plot.area.width);
    draw_axes(&plot, area);
    draw_curves(&plot);
    return true;
}
