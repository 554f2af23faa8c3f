/* What the plots have in common: the page, type sizes, axes and legends. */
#ifndef PARXL_PLOT_FIGURE_H
#define PARXL_PLOT_FIGURE_H

#include "font.h"
#include "parxl/plot/scale.h"
#include "raster.h"

enum { INK = 0x1A1A1A, FAINT_INK = 0x5C5C5C };
enum { TITLE_SIZE = 26, LABEL_SIZE = 19, TICK_SIZE = 16 };

typedef struct {
    Raster raster;
    Font font;
} Figure;

/* A white page under its title; NULL, with `png` failed, if memory is short. */
Figure *figure_create(Buffer *png, const char *title, ...) PRINTF_LIKE(2);
/* Encodes the figure and frees it. */
void figure_finish(Buffer *png, Figure *figure);

void figure_text(Figure *figure, Point at, TextStyle style, const char *format, ...) PRINTF_LIKE(4);
/* Says, in the middle of the box, why it is empty. */
void figure_note(Figure *figure, Box box, const char *note);
/* Centred, and running up if asked. */
void figure_label(Figure *figure, Point at, const char *label, bool runs_up);

typedef struct {
    Box box; /* on whole pixels */
    Scale x, y;
} Axes;

Point axes_point(const Axes *axes, double x, double y);
/* Before the data. */
void axes_draw_grid(Figure *figure, const Axes *axes);
/* After it: the frame and the ticks, with their labels where asked. */
void axes_draw_frame(Figure *figure, const Axes *axes, bool labels_x, bool labels_y);

/* The same with names for the axes. Without `y_name`, that axis has no labels either. */
void axes_draw_named(Figure *figure, const Axes *axes, const char *x_name, const char *y_name);

/* The KEY_ ones are for legends. */
typedef enum {
    MARKER_NONE,
    MARKER_DOT,
    MARKER_RING,
    MARKER_CIRCLED,
    KEY_LINE,
    KEY_DOTTED_LINE,
    KEY_PATCH,
    KEY_BAR
} Marker;

void figure_marker(Figure *figure, Point at, Marker marker, Colour colour);
void figure_dashes(Figure *figure, Point from, Point to, Colour colour);

/* A series' means, as a line that leaves the axes where they do. */
typedef struct {
    const Timeline *timeline;
    Series series;
    double step_size; /* along the x axis */
    Colour colour;
    double width; /* 0 for the markers alone */
    Marker marker;
    double smoothing;   /* as timeline_smoothed() takes it */
    bool is_perplexity; /* on an axis of losses */
} Trace;

void axes_draw_trace(Figure *figure, const Axes *axes, const Trace *trace);

typedef struct {
    const char *label;
    Marker marker;
    Colour colour;
} LegendEntry;

enum { MARKER_SIZE = 9 };
#define LINE_WIDTH 2.4
#define SMOOTHING 0.01

/* In that row under the title, from 0. */
void figure_legend(Figure *figure, int row, const LegendEntry *entries, int count);

#endif
