#include "frame.h"

#include "keys.h"
#include "panels.h"
#include "parxl/base/memory.h"

#include <string.h>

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

/* One frame: each panel in its place, the footer, and what lies over them. */

enum { OVERLAY_ROWS = 14 }; /* that many runs need to be told apart */
enum { HELP_ROWS = 22 };    /* it covers the header rather than scroll */
static const double ANSWER_SECONDS = 2.5;

/* Draws the bindings up to a rank, and returns whether they all fit. */
static bool draw_bindings(Pen pen, const Scene *scene, int last_rank) {
    for (const Binding *binding = NULL; (binding = keys_next(scene, binding));) {
        if (binding->footer_rank == 0 || binding->footer_rank > last_rank)
            continue;
        pen_printf(&pen, INK_ACCENT | STYLE_BOLD, " %.*s", (int)strcspn(binding->key_names, " "),
                   binding->key_names);
        pen_printf(&pen, INK_PLAIN, " %s", binding->name);
        pen_take(&pen, 1);
    }
    return pen_room(&pen) > 0;
}

static void draw_footer(Canvas *canvas, Rect area, const Scene *scene) {
    Canvas nowhere = {.ascii = canvas->ascii};
    Pen trial = {&nowhere, .end = area.width + 2}; /* the last gap may fall off */
    int rank = LAST_FOOTER_RANK;
    while (rank > 1 && !draw_bindings(trial, scene, rank))
        rank--;
    draw_bindings(pen_at(canvas, area, 0), scene, rank);
}

/* On the lowest border; in a window without borders, on the last row. */
static void draw_answer(Canvas *canvas, Rect body, const Scene *scene) {
    if (!scene->answer[0] ||
        (!scene->to_finish && scene->now - scene->answer_time > ANSWER_SECONDS))
        return;
    Pen pen = body.height >= 2 ? box_bottom(canvas, body)
                               : (Pen){canvas, 0, canvas->height - 1, canvas->width};
    pen_printf(&pen, STYLE_BOLD | STYLE_REVERSE, " %s ", scene->answer);
}

static void draw_panel(Canvas *canvas, Rect area, Scene *scene, Panel panel) {
    if (panel == PANEL_HEADER)
        draw_header(canvas, area, scene);
    else if (panel == PANEL_CHART)
        draw_chart(canvas, area, scene);
    else if (panel == PANEL_MIXTURE)
        draw_mixture(canvas, area, scene);
    else if (panel == PANEL_SEARCH)
        draw_search(canvas, area, scene);
    else if (panel == PANEL_EVENTS)
        draw_events(canvas, area, scene);
    else if (panel == PANEL_SAMPLE || panel == PANEL_SETTINGS)
        draw_page_in(canvas, area, scene, panel == PANEL_SAMPLE ? PAGE_SAMPLE : PAGE_SETTINGS, 0);
    else if (panel == PANEL_FOOTER)
        draw_footer(canvas, area, scene);
    else
        draw_small_chart(canvas, area, scene, (int)panel - PANEL_SMALL_CHART);
}

/* Draws what is the list's own, and leaves the chart, the events and the footer. */
static Layout draw_board_frame(Canvas *canvas, Scene *scene, const LayoutNeeds *needs) {
    Layout layout = {0};
    Rect rest = {0, 0, canvas->width, canvas->height};
    layout.panels[PANEL_FOOTER] = rect_cut_bottom(&rest, rest.height > 2 ? needs->footer_rows : 0);
    draw_board_header(canvas, rect_cut_top(&rest, 2), scene->board);
    layout.body = rest;
    if (rest.height >= 18 && scene->role != SCENE_PRINTING)
        layout.panels[PANEL_EVENTS] = rect_cut_bottom(&rest, clamp(rest.height / 6, 4, 10));
    int width = board_width(canvas, scene->board), rows = scene->board->count + 3;
    if (rest.width - width >= MIN_CHART_WIDTH)
        layout.panels[PANEL_CHART] = rect_cut_right(&rest, rest.width - width);
    else if (rest.height >=
             MIN_CHART_ROWS + (scene->role == SCENE_PRINTING ? rows : MIN_CHART_ROWS))
        layout.panels[PANEL_CHART] = rect_cut_bottom(
            &rest, MAX(rest.height - rows, scene->role == SCENE_PRINTING ? 0 : rest.height / 2));
    draw_board(canvas, rest, scene->board);
    return layout;
}

void frame_draw(Canvas *canvas, Scene *scene) {
    const RunView *run = scene_run(scene);
    if (!scene_has_metric(scene, scene->metric))
        scene->metric = METRIC_LOSS;
    if (run->samples != scene->samples_seen)
        scene->samples_seen = -1;
    LayoutNeeds needs = {
        .header_rows = header_rows(scene),
        .footer_rows = scene->role != SCENE_PRINTING,
        .blocks = run->status.blocks,
        .has_mixture =
            run->status.total_steps == 0 || (run->status.is_supernet && run->status.blocks > 0 &&
                                             (scene->run_count == 1 || canvas->width >= 120)),
        .chart_rows = scene->run_count > 3 ? OVERLAY_ROWS : 0,
        .has_search = run->status.is_supernet && run->status.blocks > 0,
        .has_sample = run->samples > 0 && scene->page != PAGE_SAMPLE,
    };
    Layout layout = scene_lists_trials(scene) ? draw_board_frame(canvas, scene, &needs)
                                              : layout_plan(canvas->width, canvas->height, &needs);
    for (Panel panel = 0; panel < PANEL_COUNT; panel++)
        if (!rect_is_empty(layout.panels[panel]))
            draw_panel(canvas, layout.panels[panel], scene, panel);
    Rect for_page = layout.body;
    if (scene->page == PAGE_HELP && for_page.height < HELP_ROWS && for_page.y > 0)
        for_page = (Rect){0, 1, for_page.width, for_page.height + for_page.y - 1};
    if (scene->page != PAGE_NONE)
        draw_page(canvas, for_page, scene);
    draw_answer(canvas, layout.body, scene);
}
