/* A frame: the panels' rectangles for a window's size, and their drawing. They never overlap or
 * leave the window, and a panel for which there is no room has an empty one. */
#ifndef PARXL_UI_FRAME_H
#define PARXL_UI_FRAME_H

#include "canvas.h"
#include "parxl/ui/scene.h"

enum { SMALL_CHARTS = 4 };

typedef enum {
    PANEL_HEADER,
    PANEL_CHART,
    PANEL_MIXTURE,
    PANEL_SEARCH,
    PANEL_SMALL_CHART,
    PANEL_EVENTS = PANEL_SMALL_CHART + SMALL_CHARTS,
    PANEL_SAMPLE,
    PANEL_SETTINGS,
    PANEL_FOOTER,
    PANEL_COUNT
} Panel;

typedef struct {
    int header_rows, footer_rows, blocks;
    bool has_search, has_sample;
    bool has_mixture; /* else the chart gets its room */
    int chart_rows;   /* that it needs more than the events do */
} LayoutNeeds;

typedef struct {
    Rect panels[PANEL_COUNT];
    Rect body; /* all between the header and the footer */
} Layout;

Layout layout_plan(int width, int height, const LayoutNeeds *needs);

/* Each cuts a piece off `area`, no larger than what is there. */
Rect rect_cut_top(Rect *area, int rows);
Rect rect_cut_bottom(Rect *area, int rows);
Rect rect_cut_left(Rect *area, int columns);
Rect rect_cut_right(Rect *area, int columns);
bool rect_is_empty(Rect area);

/* Draws the scene onto a blank canvas of any size. */
void frame_draw(Canvas *canvas, Scene *scene);

#endif
