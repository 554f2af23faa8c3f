/* The panels, and the pieces that they share. Each draws inside its rectangle and nowhere else. */
#ifndef PARXL_UI_PANELS_H
#define PARXL_UI_PANELS_H

#include "chart.h"
#include "frame.h"

/* widgets.c */

/* Draws the border and returns what is inside, less a column on either side. */
Rect draw_box(Canvas *canvas, Rect area, const char *title);
/* For labels on the top or the bottom border. */
Pen box_top(Canvas *canvas, Rect area);
Pen box_bottom(Canvas *canvas, Rect area);
/* Marks the right border, if `total` lines do not fit. `first` is the first that is shown. */
void draw_scrollbar(Canvas *canvas, Rect area, int first, int total);
/* A fraction that is not known gives an empty bar. */
void draw_bar(Pen *pen, int width, double fraction, Style style);
void draw_centred(Canvas *canvas, Rect area, int row, Style style, const char *text);
/* Wraps the text, with its first line at `row`, which may lie outside. Returns its lines. */
int draw_wrapped(Canvas *canvas, Rect area, int row, Style style, const char *text);
/* What the first line of the screen starts with. */
void draw_name(Pen *pen, const char *name);
/* 0 for NaN. */
double clamp_fraction(double fraction);

/* widgets.c: the figures */

typedef struct {
    const char *name, *short_name;
    Series series;
    bool is_noisy; /* worth smoothing */
} MetricInfo;

/* A named metric's series is that in the run's history; SERIES_COUNT if it has none. */
MetricInfo metric_info(Metric metric, const Scene *scene, int run);

/* The reading as it stands in the metric's series, in the metric's own unit. */
double metric_from_series(Metric metric, double reading);
/* NaN if there is none. */
double metric_now(Metric metric, const Status *status);
/* "-" for a missing value. */
Formatted metric_format(Metric metric, double value);
/* What a run's validations are given as: the perplexity, or an encoder's loss. */
Metric metric_headline(const Status *status);
Formatted metric_format_validation(Validation validation, const Status *status);
Formatted metric_format_elapsed(const Status *status);
Style state_style(const Status *status);
Style health_style(const Status *status);

/* panel_header.c */

int header_rows(const Scene *scene);
void draw_header(Canvas *canvas, Rect area, const Scene *scene);
/* The phase's bar. Work of unknown length gets a piece that moves. */
void draw_phase_bar(Pen *pen, int width, const Scene *scene);

/* panel_charts.c, loss_chart.c, chart_cursor.c */

void draw_chart(Canvas *canvas, Rect area, Scene *scene);
/* One of the metrics that the large chart does not show. */
void draw_small_chart(Canvas *canvas, Rect area, const Scene *scene, int place);
/* Axes and curves. False, with nothing drawn, if there are no readings. `cursor` may be NULL. */
bool draw_plot(Canvas *canvas, Rect area, const Chart *chart, Cursor *cursor);
/* The rows that the cursor's values take. */
int cursor_rows(const Scene *scene, int width);
/* Makes the cursor's moves first. */
void draw_cursor(Canvas *canvas, Rect readout, Rect plot, const Axis *across, const Chart *chart,
                 Cursor *cursor);

/* panel_mixture.c */

/* The letters of the stack, after what they are. */
void draw_stack(Canvas *canvas, Rect area, const Status *status);
void draw_mixture(Canvas *canvas, Rect area, const Scene *scene);
void draw_search(Canvas *canvas, Rect area, const Scene *scene);

/* panel_board.c */

void draw_board_header(Canvas *canvas, Rect area, const Board *board);
/* The columns that the list needs, with its border. */
int board_width(const Canvas *canvas, const Board *board);
void draw_board(Canvas *canvas, Rect area, Board *board);

/* panel_events.c */

/* The run's, or under a list of trials the sweep's. */
void draw_events(Canvas *canvas, Rect area, Scene *scene);

/* Content that may scroll. Its first line goes to `row`, and it returns its number of lines. */
typedef int Scrollable(Canvas *canvas, Rect area, int row, const Scene *scene);

Scrollable draw_block_table; /* panel_mixture.c */

/* pages.c */

/* A page in a box, from its line `first` on. */
void draw_page_in(Canvas *canvas, Rect area, const Scene *scene, Page page, int first);
/* The open page, in the middle of `body`. */
void draw_page(Canvas *canvas, Rect body, Scene *scene);

#endif
