/* The large chart's cursor: a line across it, and above it the values that the line meets. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>

enum { VALUE_WIDTH = 11 };

int cursor_rows(const Scene *scene, int width) {
    return 1 + (scene->run_count > 1 ? CEIL_DIV(scene->run_count, MAX(width / VALUE_WIDTH, 1)) : 0);
}

static int column_of(const Axis *across, double along) {
    return (int)lround(axis_place(across, along));
}

/* The run's reading that the cursor reads: one of its training, else a score. */
static Reading reading_near(const Chart *chart, int run, double along, LineKind *kind) {
    Reading nearest = {-1, NAN, spread_of(NAN)};
    for (LineKind other = 0; other < LINE_KINDS && !(other == LINE_VALIDATION && nearest.step >= 0);
         other++) {
        Line line = chart_line(chart, run, other);
        Reading reading = line_nearest(&line, along);
        if (reading.step >= 0 && !(fabs(nearest.along - along) <= fabs(reading.along - along))) {
            nearest = reading;
            *kind = other;
        }
    }
    return nearest;
}

/* A move goes to the next column in which the selected run has another reading. */
static void move_cursor(Cursor *cursor, const Axis *across, const Chart *chart) {
    int run = chart->scene->selected;
    double column_width = (across->scale.high - across->scale.low) / (across->cells - 1);
    LineKind kind;
    cursor->along = reading_near(chart, run, fmin(cursor->along, across->scale.high), &kind).along;
    for (int direction = cursor->moves < 0 ? -1 : 1; cursor->moves != 0;
         cursor->moves -= direction) {
        int from = column_of(across, cursor->along);
        for (int column = from + direction; column >= 0 && column < across->cells;
             column += direction) {
            double along =
                reading_near(chart, run, across->scale.low + column * column_width, &kind).along;
            if ((column_of(across, along) - from) * direction > 0) {
                cursor->along = along;
                break;
            }
        }
    }
}

static void draw_value(Pen *pen, const char *name, Style style, Metric metric, double value) {
    pen_printf(pen, INK_MUTED, "  %s ", name);
    pen_text(pen, style | STYLE_BOLD, metric_format(metric, value).text);
}

/* Beside the training, a score that lies in the same column. */
static void draw_values(Pen *pen, const Axis *across, const Chart *chart, Reading reading,
                        LineKind kind) {
    static const char *const names[LINE_KINDS] = {"", "valid", "part"};
    draw_value(pen, kind ? names[kind] : metric_info(chart->metric, chart->scene, 0).short_name,
               kind ? INK_VALID : INK_PLAIN, chart->metric, reading.spread.mean);
    for (LineKind other = LINE_VALIDATION; kind == LINE_TRAINING && other < LINE_KINDS; other++) {
        Line line = chart_line(chart, 0, other);
        Reading score = line_nearest(&line, reading.along);
        if (score.step >= 0 && column_of(across, score.along) == column_of(across, reading.along)) {
            draw_value(pen, names[other], INK_VALID, chart->metric, score.spread.mean);
            return;
        }
    }
}

/* A run that has not come this far has no value. */
static void draw_runs(Canvas *canvas, Rect area, const Axis *across, const Chart *chart,
                      double along) {
    int across_count = MAX(area.width / VALUE_WIDTH, 1);
    for (int run = 0; run < chart->scene->run_count; run++) {
        LineKind kind;
        Reading reading = reading_near(chart, run, along, &kind);
        double last = reading_near(chart, run, across->scale.high, &kind).along;
        Pen pen = pen_at(canvas, area, 1 + run / across_count);
        pen_take(&pen, run % across_count * VALUE_WIDTH);
        pen_printf(&pen, (Style)(INK_RUN + run) | STYLE_BOLD | STYLE_REVERSE, "%d", run + 1);
        bool has_come = column_of(across, last) >= column_of(across, along);
        pen_printf(&pen, (Style)(INK_RUN + run), " %s",
                   metric_format(chart->metric, has_come ? reading.spread.mean : NAN).text);
    }
}

void draw_cursor(Canvas *canvas, Rect readout, Rect plot, const Axis *across, const Chart *chart,
                 Cursor *cursor) {
    const Scene *scene = chart->scene;
    move_cursor(cursor, across, chart);
    LineKind kind = LINE_TRAINING;
    Reading reading = reading_near(chart, scene->selected, cursor->along, &kind);
    if (reading.step < 0)
        return;
    for (int y = plot.y, x = plot.x + column_of(across, reading.along); y < plot.y + plot.height;
         y++) {
        const Cell *cell = canvas_cell(canvas, x, y);
        if (cell->codes[0] == ' ' || cell->style == INK_FAINT)
            canvas_put(canvas, x, y, U'│', INK_WARNING);
    }
    Pen pen = pen_at(canvas, readout, 0);
    pen_printf(&pen, INK_WARNING, "step %s", format_count(reading.step).text);
    if (scene->along == ALONG_TOKENS)
        pen_printf(&pen, INK_WARNING, ", %s", format_short(reading.along).text);
    if (scene->along == ALONG_TIME)
        pen_printf(&pen, INK_WARNING, ", %s", format_duration(reading.along).text);
    if (scene->run_count > 1)
        draw_runs(canvas, readout, across, chart, reading.along);
    else
        draw_values(&pen, across, chart, reading, kind);
}
