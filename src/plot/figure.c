#include "figure.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GRID = 0xE4E4E4, TICK_LENGTH = 6, TICK_GAP = 5 };
enum { KEY_WIDTH = 32, KEY_GAP = 9, ENTRY_GAP = 30, LEGEND_SIZE = 17 };

Figure *figure_create(Buffer *png, const char *title, ...) {
    Figure *figure = calloc(1, sizeof *figure);
    png->failed |= !figure;
    if (!figure)
        return NULL;
    memset(figure->raster.pixels, 0xFF, sizeof figure->raster.pixels);
    font_load(&figure->font);
    char text[512];
    va_list values;
    va_start(values, title);
    vsnprintf(text, sizeof text, title, values);
    va_end(values);
    double shrink = (PLOT_WIDTH - 40) / fmax(font_width(&figure->font, text, TITLE_SIZE), 1);
    TextStyle style = {TITLE_SIZE * fmin(shrink, 1), INK, .align = ALIGN_CENTRE};
    font_draw(&figure->raster, &figure->font, (Point){PLOT_WIDTH / 2.0, 36}, style, text);
    return figure;
}

void figure_finish(Buffer *png, Figure *figure) {
    raster_encode(png, &figure->raster);
    free(figure);
}

void figure_text(Figure *figure, Point at, TextStyle style, const char *format, ...) {
    char text[512];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    font_draw(&figure->raster, &figure->font, at, style, text);
}

void figure_note(Figure *figure, Box box, const char *note) {
    Point middle = {(box.left + box.right) / 2, (box.top + box.bottom) / 2};
    figure_text(figure, middle, (TextStyle){LABEL_SIZE, FAINT_INK, .align = ALIGN_CENTRE}, "%s",
                note);
}

void figure_label(Figure *figure, Point at, const char *label, bool runs_up) {
    figure_text(figure, at, (TextStyle){LABEL_SIZE, INK, ALIGN_CENTRE, .runs_up = runs_up}, "%s",
                label);
}

Point axes_point(const Axes *axes, double x, double y) {
    const Box *box = &axes->box;
    return (Point){box->left + scale_position(&axes->x, x) * (box->right - box->left),
                   box->bottom - scale_position(&axes->y, y) * (box->bottom - box->top)};
}

/* The pixel column or row of a tick, from the frame on one side to the frame on the other. */
static double snap(double position, double low, double high) {
    return position <= low ? low - 1 : position >= high ? high : floor(position);
}

static double tick_column(const Axes *axes, int tick) {
    return snap(axes_point(axes, axes->x.ticks[tick], 0).x, axes->box.left, axes->box.right);
}

static double tick_row(const Axes *axes, int tick) {
    return snap(axes_point(axes, 0, axes->y.ticks[tick]).y, axes->box.top, axes->box.bottom);
}

void axes_draw_grid(Figure *figure, const Axes *axes) {
    const Box *box = &axes->box;
    for (int i = 0; i < axes->x.tick_count; i++) {
        double x = tick_column(axes, i);
        raster_fill(&figure->raster, (Box){x, box->top, x + 1, box->bottom}, GRID, 1);
    }
    for (int i = 0; i < axes->y.tick_count; i++) {
        double y = tick_row(axes, i);
        raster_fill(&figure->raster, (Box){box->left, y, box->right, y + 1}, GRID, 1);
    }
}

void axes_draw_frame(Figure *figure, const Axes *axes, bool labels_x, bool labels_y) {
    Box frame = {axes->box.left - 1, axes->box.top - 1, axes->box.right + 1, axes->box.bottom + 1};
    raster_frame(&figure->raster, frame, 1, INK);
    for (int i = 0; i < axes->x.tick_count; i++) {
        double x = tick_column(axes, i), end = frame.bottom + TICK_LENGTH;
        raster_fill(&figure->raster, (Box){x, frame.bottom, x + 1, end}, INK, 1);
        if (labels_x)
            figure_text(figure, (Point){x + 0.5, end + TICK_GAP + TICK_SIZE / 2.0},
                        (TextStyle){TICK_SIZE, INK, .align = ALIGN_CENTRE}, "%s",
                        axes->x.labels[i].text);
    }
    for (int i = 0; i < axes->y.tick_count; i++) {
        double y = tick_row(axes, i), end = frame.left - TICK_LENGTH;
        raster_fill(&figure->raster, (Box){end, y, frame.left, y + 1}, INK, 1);
        if (labels_y)
            figure_text(figure, (Point){end - TICK_GAP, y + 0.5},
                        (TextStyle){TICK_SIZE, INK, .align = ALIGN_RIGHT}, "%s",
                        axes->y.labels[i].text);
    }
}

void axes_draw_named(Figure *figure, const Axes *axes, const char *x_name, const char *y_name) {
    Box box = axes->box;
    axes_draw_frame(figure, axes, true, y_name != NULL);
    figure_label(figure, (Point){(box.left + box.right) / 2, box.bottom + 48}, x_name, false);
    if (y_name)
        figure_label(figure, (Point){box.left - 74, (box.top + box.bottom) / 2}, y_name, true);
}

static void draw_disc(Raster *raster, Point at, double size, Colour colour) {
    raster_stroke(raster, at, at, size);
    raster_paint(raster, colour);
}

void figure_marker(Figure *figure, Point at, Marker marker, Colour colour) {
    Raster *raster = &figure->raster;
    double left = at.x - KEY_WIDTH / 2.0, right = left + KEY_WIDTH;
    if (marker == KEY_PATCH)
        raster_fill(raster, (Box){left, at.y - 7, right, at.y + 7}, colour, 1);
    if (marker == KEY_LINE || marker == KEY_DOTTED_LINE)
        raster_stroke(raster, (Point){left, at.y}, (Point){right, at.y}, LINE_WIDTH);
    if (marker == KEY_BAR)
        raster_stroke(raster, (Point){at.x, at.y - 9}, (Point){at.x, at.y + 9}, 1.6);
    if (marker >= KEY_LINE)
        raster_paint(raster, colour);
    if (marker == MARKER_CIRCLED || marker == MARKER_RING) {
        double size = marker == MARKER_RING ? MARKER_SIZE + 2 : MARKER_SIZE + 11;
        draw_disc(raster, at, size, colour);
        draw_disc(raster, at, size - 4, WHITE);
    }
    if (marker == MARKER_CIRCLED || marker == MARKER_DOT || marker == KEY_DOTTED_LINE)
        draw_disc(raster, at, MARKER_SIZE, colour);
}

static Point between(Point from, Point to, double share) {
    return (Point){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

void figure_dashes(Figure *figure, Point from, Point to, Colour colour) {
    int dashes = 1 + (int)(hypot(to.x - from.x, to.y - from.y) / 10);
    for (int i = 0; i < dashes; i++)
        raster_stroke(&figure->raster, between(from, to, (i + 0.25) / dashes),
                      between(from, to, (i + 0.75) / dashes), 1.2);
    raster_paint(&figure->raster, colour);
}

void axes_draw_trace(Figure *figure, const Axes *axes, const Trace *trace) {
    const Timeline *line = trace->timeline;
    Point before = {NAN, NAN};
    for (const Bucket *bucket = line->buckets; bucket < line->buckets + line->count; bucket++) {
        double mean =
            timeline_smoothed(line, (int)(bucket - line->buckets), trace->series, trace->smoothing);
        double value = trace->is_perplexity ? log(mean) : mean;
        if (isnan(value))
            continue;
        Point point = axes_point(axes, (double)bucket->last_step * trace->step_size, value);
        bool is_above = point.y <= axes->box.top && !(before.y > axes->box.top);
        if (trace->width > 0 && !is_above)
            raster_stroke(&figure->raster, isnan(before.x) ? point : before, point, trace->width);
        if (trace->marker == MARKER_DOT)
            raster_stroke(&figure->raster, point, point, MARKER_SIZE);
        else
            figure_marker(figure, point, trace->marker, trace->colour);
        before = point;
    }
    raster_paint(&figure->raster, trace->colour);
}

static double entry_width(const Figure *figure, const LegendEntry *entry) {
    return KEY_WIDTH + KEY_GAP + ceil(font_width(&figure->font, entry->label, LEGEND_SIZE));
}

void figure_legend(Figure *figure, int row, const LegendEntry *entries, int count) {
    double width = -ENTRY_GAP;
    for (int i = 0; i < count; i++)
        width += entry_width(figure, &entries[i]) + ENTRY_GAP;
    Point at = {round((PLOT_WIDTH - width) / 2), 76 + 26 * row};
    for (int i = 0; i < count; i++) {
        figure_marker(figure, (Point){at.x + KEY_WIDTH / 2.0, at.y}, entries[i].marker,
                      entries[i].colour);
        figure_text(figure, (Point){at.x + KEY_WIDTH + KEY_GAP, at.y},
                    (TextStyle){LEGEND_SIZE, INK, .align = ALIGN_LEFT}, "%s", entries[i].label);
        at.x += entry_width(figure, &entries[i]) + ENTRY_GAP;
    }
}
