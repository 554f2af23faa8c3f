/* The chart of the loss, or of any other metric, in Braille dots. The mean is a line; behind it
 * a faint band reaches the extremes, so that no smoothing hides a spike. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BRAILLE = 0x2800, DOTS_ACROSS = 2, DOTS_DOWN = 4, TICK_COLUMNS = 7 };

typedef struct {
    Canvas *canvas;
    const Scene *scene;
    const Chart *chart;
    Rect area;  /* inside the axes */
    double max; /* of the values that the axis is for */
    Axis across, up;
} Plot;

typedef struct {
    int x, y;
} Dot;

static Dot dot_at(const Plot *plot, double along, double value) {
    double x = axis_place(&plot->across, along), y = axis_place(&plot->up, value);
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

/* Over all the dots since the last reading, whose steps it stands for. */
static void draw_band(const Plot *plot, Dot last, Dot dot, Spread spread) {
    int low = dot_at(plot, 0, spread.min).y, high = dot_at(plot, 0, spread.max).y;
    bool is_wide = last.x >= 0 && spread.min < spread.max;
    for (int x = is_wide ? MIN(last.x + 1, dot.x) : dot.x; x <= dot.x; x++)
        draw_line(plot, (Dot){x, MAX(low, dot.y)}, (Dot){x, MIN(high, dot.y)}, INK_FAINT);
}

static Style run_style(const Plot *plot, int run, LineKind kind) {
    return kind == LINE_TRAINING || plot->scene->run_count > 1 ? (Style)(INK_RUN + run) : INK_VALID;
}

/* Returns where the line ends; x is -1 if there is none. */
static Dot draw_curve(const Plot *plot, int run, LineKind kind) {
    Line line = chart_line(plot->chart, run, kind);
    Dot last = {-1, 0};
    for (int i = line.first; i < line.end; i++) {
        Reading reading = line_reading(&line, i);
        double value = line_smoothed(&line, i);
        /* An overlay's steep start is left out. */
        bool is_above = plot->scene->run_count > 1 && value > fmax(plot->max, plot->up.scale.high);
        if (isnan(reading.spread.mean) || (last.x < 0 && is_above))
            continue;
        Dot dot = dot_at(plot, reading.along, value);
        if (kind == LINE_TRAINING && plot->scene->run_count == 1)
            draw_band(plot, last, dot, reading.spread);
        draw_line(plot, last.x < 0 ? dot : last, dot, run_style(plot, run, kind) | STYLE_BOLD);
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

/* So many markers would run together, and get a line instead. */
static bool is_crowded(const Plot *plot, const Line *scores) {
    return 3 * plot->scene->run_count * (scores->end - scores->first) > plot->area.width;
}

static void draw_scores(const Plot *plot, int run) {
    Line whole = chart_line(plot->chart, run, LINE_VALIDATION);
    for (LineKind kind = LINE_PARTIAL; kind >= LINE_VALIDATION; kind--) {
        Line line = chart_line(plot->chart, run, kind);
        for (int i = line.first;
             i < line.end && !(kind == LINE_VALIDATION && is_crowded(plot, &line)); i++) {
            Reading reading = line_reading(&line, i);
            if (!isnan(reading.spread.mean))
                draw_marker(plot, dot_at(plot, reading.along, reading.spread.mean),
                            kind == LINE_PARTIAL ? U'○' : U'●', run_style(plot, run, kind));
        }
    }
    for (int i = whole.first; whole.series == SERIES_LOSS && i < whole.end; i++) {
        Reading reading = line_reading(&whole, i);
        if (reading.step == whole.status->best_validation.step && !isnan(reading.spread.mean))
            draw_marker(plot, dot_at(plot, reading.along, reading.spread.mean), U'◆',
                        run_style(plot, run, LINE_VALIDATION) | STYLE_BOLD);
    }
}

/* Numbers tell the runs apart where colours do not. Each stands after those that are in its way. */
static void draw_number(const Plot *plot, int run, Dot end) {
    int x = plot->area.x + end.x / DOTS_ACROSS + 1, y = plot->area.y + end.y / DOTS_DOWN;
    while (canvas_cell(plot->canvas, x, y)->style & STYLE_REVERSE)
        x++;
    canvas_put(plot->canvas, x, y, (uint32_t)('1' + run),
               (Style)(INK_RUN + run) | STYLE_BOLD | STYLE_REVERSE);
}

static void draw_curves(const Plot *plot) {
    int count = plot->scene->run_count;
    Dot ends[MAX_RUNS];
    for (int i = 1; i <= count; i++) { /* the selected run goes on top */
        int run = (plot->scene->selected + i) % count;
        Line scores = chart_line(plot->chart, run, LINE_VALIDATION);
        ends[run] = draw_curve(plot, run, LINE_TRAINING);
        if (ends[run].x < 0)
            ends[run] = draw_curve(plot, run, LINE_VALIDATION);
        else if (is_crowded(plot, &scores))
            draw_curve(plot, run, LINE_VALIDATION);
    }
    if (plot->canvas->ascii)
        replace_dots(plot);
    for (int i = 1; i <= count; i++)
        draw_scores(plot, (plot->scene->selected + i) % count);
    for (int run = 0; count > 1 && run < count; run++)
        if (ends[run].x >= 0)
            draw_number(plot, run, ends[run]);
}

static void draw_axes(const Plot *plot, Rect whole) {
    Rect area = plot->area;
    int left = area.x - 1, bottom = area.y + area.height;
    canvas_fill(plot->canvas, (Rect){left, area.y, 1, area.height}, U'│', INK_FAINT);
    canvas_fill(plot->canvas, (Rect){area.x, bottom, area.width, 1}, U'─', INK_FAINT);
    canvas_put(plot->canvas, left, bottom, U'└', INK_FAINT);
    const Scale *up = &plot->up.scale, *across = &plot->across.scale;
    for (int i = 0, last_row = -1; i < up->tick_count; i++) {
        int row = (int)lround(axis_place(&plot->up, up->ticks[i]));
        Pen pen = {plot->canvas, whole.x, bottom - 1 - row, row > last_row ? left + 1 : 0};
        pen_right(&pen, INK_FAINT, " ┤");
        pen_right(&pen, INK_MUTED, up->labels[i].text);
        last_row = row;
    }
    Pen pen = pen_at(plot->canvas, whole, whole.height - 1); /* on the axis, or below it */
    for (int i = 0; i < across->tick_count; i++) {
        int middle = area.x + (int)lround(axis_place(&plot->across, across->ticks[i]));
        int length = (int)strlen(across->labels[i].text);
        int x = MAX(MIN(middle - length / 2, pen.end - length), area.x);
        if (pen.y > bottom)
            canvas_put(plot->canvas, middle, bottom, U'┬', INK_FAINT);
        if (x > pen.x && x + length <= pen.end) {
            pen.x = x;
            pen_text(&pen, INK_MUTED, across->labels[i].text);
        }
    }
}

bool draw_plot(Canvas *canvas, Rect area, const Chart *chart, Cursor *cursor) {
    const Scene *scene = chart->scene;
    Extent extent = chart_extent(chart);
    Plot plot = {canvas, scene, chart, area, .max = extent.max};
    if (isnan(extent.min))
        return false;
    Rect readout =
        rect_cut_top(&plot.area, cursor && cursor->is_shown ? cursor_rows(scene, area.width) : 0);
    rect_cut_bottom(&plot.area, area.height >= 14 ? 2 : 1);
    if (plot.area.height < 2)
        return true;
    bool is_log = scene->log_scale[chart->metric] && !isnan(extent.least_positive);
    plot.up.cells = plot.area.height;
    plot.up.scale = scale_on_rows(is_log ? extent.least_positive : extent.min, extent.max,
                                  plot.up.cells, is_log);
    int label_width = 3;
    for (int i = 0; i < plot.up.scale.tick_count; i++)
        label_width = MAX(label_width, (int)strlen(plot.up.scale.labels[i].text));
    rect_cut_left(&plot.area, label_width + 2);
    rect_cut_right(&plot.area,
                   scene->run_count > 1 ? scene->run_count : 0); /* for the runs' numbers */
    if (plot.area.width < 2)
        return true;
    plot.across.cells = plot.area.width;
    plot.across.scale = (scene->along == ALONG_TIME ? scale_seconds : scale_steps)(
        extent.first, extent.last, MIN(MAX(plot.area.width / TICK_COLUMNS, 2), 12));
    draw_axes(&plot, area);
    draw_curves(&plot);
    if (readout.height > 0)
        draw_cursor(canvas, readout, plot.area, &plot.across, chart, cursor);
    return true;
}
