#include "layout.h"

#include "parxl/base/memory.h"

enum {
    MIN_BOX_ROWS = 3,
    MIN_CHART_ROWS = 7,
    MIN_CHART_WIDTH = 34,
    MIXTURE_EXTRA_ROWS = 5, /* the borders, the heading and the architecture */
    SEARCH_EXTRA_ROWS = 3,
};

static int clamp(int value, int low, int high) {
    return MAX(MIN(value, high), low);
}

Rect rect_cut_top(Rect *area, int rows) {
    Rect piece = {area->x, area->y, area->width, clamp(rows, 0, area->height)};
    area->y += piece.height;
    area->height -= piece.height;
    return piece;
}

Rect rect_cut_bottom(Rect *area, int rows) {
    rows = clamp(rows, 0, area->height);
    area->height -= rows;
    return (Rect){area->x, area->y + area->height, area->width, rows};
}

Rect rect_cut_left(Rect *area, int columns) {
    Rect piece = {area->x, area->y, clamp(columns, 0, area->width), area->height};
    area->x += piece.width;
    area->width -= piece.width;
    return piece;
}

Rect rect_cut_right(Rect *area, int columns) {
    columns = clamp(columns, 0, area->width);
    area->width -= columns;
    return (Rect){area->x + area->width, area->y, columns, area->height};
}

bool rect_is_empty(Rect area) {
    return area.width <= 0 || area.height <= 0;
}

/* 38 columns hold 64 blocks in two bands. */
static int side_width(int width, int blocks) {
    int side = clamp(width * 3 / 10, blocks > 30 ? 38 : 36, 72);
    return width - side >= MIN_CHART_WIDTH ? side : 0;
}

static void plan_side(Rect *panels, Rect side, const LayoutNeeds *needs) {
    int mixture_rows = needs->blocks + MIXTURE_EXTRA_ROWS;
    if (needs->has_search && side.height >= mixture_rows + needs->blocks + SEARCH_EXTRA_ROWS)
        panels[PANEL_SEARCH] = rect_cut_bottom(&side, side.height - mixture_rows);
    panels[PANEL_MIXTURE] = side;
}

static void plan_texts(Rect *panels, Rect row, int side, const LayoutNeeds *needs) {
    if (row.width >= (needs->has_sample ? 180 : 120) && row.height >= 7)
        panels[PANEL_SETTINGS] = rect_cut_right(&row, side);
    if (needs->has_sample && row.width >= 120)
        panels[PANEL_SAMPLE] = rect_cut_right(&row, side);
    panels[PANEL_EVENTS] = row;
}

Layout layout_plan(int width, int height, const LayoutNeeds *needs) {
    Layout layout = {0};
    Rect *panels = layout.panels;
    Rect rest = {0, 0, width, height};
    panels[PANEL_FOOTER] = rect_cut_bottom(&rest, height > 2 ? needs->footer_rows : 0);
    panels[PANEL_HEADER] = rect_cut_top(&rest, needs->header_rows);
    layout.body = rest;
    if (rest.height < MIN_BOX_ROWS || width < 20)
        return layout;

    int side = side_width(width, needs->blocks), rows = rest.height;
    int text_rows = rows < MIN_CHART_ROWS ? rows : clamp(rows * 2 / 9, 5, 16);
    if (rows < MIN_CHART_ROWS || rows - text_rows >= MAX(MIN_CHART_ROWS, needs->chart_rows))
        plan_texts(panels, rect_cut_bottom(&rest, text_rows), side, needs);
    if (rows >= 32 && width >= 100) {
        Rect row = rect_cut_bottom(&rest, rows * 2 / 9 + 1);
        for (int i = 0; i < SMALL_CHARTS; i++)
            panels[PANEL_SMALL_CHART + i] = rect_cut_left(&row, row.width / (SMALL_CHARTS - i));
    }
    if (needs->has_mixture)
        plan_side(panels, rect_cut_right(&rest, side), needs);
    panels[PANEL_CHART] = rest;
    return layout;
}
