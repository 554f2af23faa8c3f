#include "figure.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { GRID = 0xE4E4E4, TICK_LENGTH = 6, TICK_GAP = 5 };
enum { KEY_WIDTH = 32, KEY_GAP = 9, ENTRY_GAP = 30, LEGEND_SIZE = 17 };

Figure *figure_create(Buffer *png) {
    Figure *figure = calloc(1, sizeof *figure);
    if (figure) {
        raster_start(&figure->raster);
        font_load(&figure->font);
    } else {
        png->failed = true;
    }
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

void figure_title(Figure *figure, const char *title) {
    TextStyle style = {TITLE_SIZE, INK, .align = ALIGN_CENTRE};
    figure_text(figure, (Point){PLOT_WIDTH / 2.0, 36}, style, "%s", title);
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

static void draw_key(Raster *raster, Point left, const LegendEntry *entry) {
    Point right = {left.x + KEY_WIDTH, left.y}, middle = {left.x + KEY_WIDTH / 2.0, left.y};
    if (entry->shape == KEY_PATCH) {
        raster_fill(raster, (Box){left.x, left.y - 7, right.x, left.y + 7}, entry->colour, 1);
        return;
    }
    raster_stroke(raster, left, right, LINE_WIDTH);
    if (entry->shape == KEY_MARKER)
        raster_stroke(raster, middle, middle, MARKER_SIZE);
    raster_paint(raster, entry->colour);
}

static double entry_width(const Figure *figure, const LegendEntry *entry) {
    return KEY_WIDTH + KEY_GAP + ceil(font_width(&figure->font, entry->label, LEGEND_SIZE));
}

void figure_legend(Figure *figure, Point at, const LegendEntry *entries, int count) {
    double width = -ENTRY_GAP;
    for (int i = 0; i < count; i++)
        width += entry_width(figure, &entries[i]) + ENTRY_GAP;
    at.x = round(at.x - width / 2);
    for (int i = 0; i < count; i++) {
        draw_key(&figure->raster, at, &entries[i]);
        figure_text(figure, (Point){at.x + KEY_WIDTH + KEY_GAP, at.y},
                    (TextStyle){LEGEND_SIZE, INK, .align = ALIGN_LEFT}, "%s", entries[i].label);
        at.x += entry_width(figure, &entries[i]) + ENTRY_GAP;
    }
}
