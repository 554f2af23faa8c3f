/* The two pictures of a search. */
#include "parxl/plot/plots.h"

#include "figure.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>

typedef void (*Painter)(Raster *raster, Box sliver, const float weights[BRANCH_COUNT]);

/* The block's weights in the middle of a pixel column, between the snapshots on either side. */
static void weights_at(float weights[BRANCH_COUNT], const MixtureHistory *mixtures, int block,
                       const Axes *axes, int column) {
    double position = (column + 0.5) / (axes->box.right - axes->box.left);
    double step = axes->x.low + position * (axes->x.high - axes->x.low);
    int before = 0, after = mixtures->count - 1;
    while (after - before > 1) {
        int middle = (before + after) / 2;
        *((double)mixtures->steps[middle] <= step ? &before : &after) = middle;
    }
    double span = (double)(mixtures->steps[after] - mixtures->steps[before]);
    double share = span > 0 ? (step - (double)mixtures->steps[before]) / span : 0;
    const float *from = mixtures->weights[before * mixtures->blocks + block];
    const float *to = mixtures->weights[after * mixtures->blocks + block];
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
        weights[kind] = (float)(from[kind] + share * (to[kind] - from[kind]));
}

/* From the top down, each kind over the one before, so that no white shows between them. */
static void draw_stack(Raster *raster, Box sliver, const float weights[BRANCH_COUNT]) {
    double height = sliver.bottom - sliver.top, bottom = sliver.bottom;
    for (int kind = BRANCH_COUNT - 1; kind >= 0; kind--) {
        double next_top = fmin(sliver.top + weights[kind] * height, bottom);
        sliver.bottom = kind == 0 ? bottom : fmin(ceil(next_top), bottom);
        raster_fill(raster, sliver, BRANCHES[kind].rgb, 1);
        sliver.top = next_top;
    }
}

/* Too thin to stack: the most likely kind, paler as it is less sure. */
static void draw_winner(Raster *raster, Box sliver, const float weights[BRANCH_COUNT]) {
    int kind = branch_likeliest(weights);
    raster_fill(raster, sliver, BRANCHES[kind].rgb, 1.35 * weights[kind] - 0.35);
}

static void draw_block_history(Figure *figure, const Axes *axes, const MixtureHistory *mixtures,
                               int block, Painter paint) {
    const Box *box = &axes->box;
    for (int column = 0; column < (int)(box->right - box->left); column++) {
        float weights[BRANCH_COUNT];
        weights_at(weights, mixtures, block, axes, column);
        paint(&figure->raster,
              (Box){box->left + column, box->top, box->left + column + 1, box->bottom}, weights);
    }
}

static Scale steps_of(const MixtureHistory *mixtures, int intervals) {
    return scale_steps((double)mixtures->steps[0], (double)mixtures_search_end(mixtures),
                       intervals);
}

/* plots/step<N>.png: a heat map of block kinds by blocks. A deep stack wraps into several bands. */

static const Box MAP_AREA = {160, 112, 1052, 748};
enum { TALLEST_CELL = 184, WIDEST_CELL = 300, KEY_LEFT = 1072, KEY_STRIP = 36 / BRANCH_COUNT };
enum { BAND_BLOCKS = 16, WAY_HEIGHT = 210, WAY_ROOM = 310 };

typedef struct {
    int columns, bands;
    double cell_width, cell_height, band_height, gap; /* the gap holds a band's block numbers */
    Box box;
} Grid;

static Grid grid_for(int blocks, double room_below) {
    Grid grid = {.bands = CEIL_DIV(blocks, blocks <= 96 ? BAND_BLOCKS : 2 * BAND_BLOCKS)};
    grid.columns = CEIL_DIV(blocks, grid.bands);
    grid.gap = grid.bands <= 4 ? 34 : 23;
    double width = MAP_AREA.right - MAP_AREA.left,
           height = MAP_AREA.bottom - MAP_AREA.top - room_below;
    grid.cell_width = fmin(floor(width / grid.columns), WIDEST_CELL);
    grid.cell_height = fmin(floor((height / grid.bands - grid.gap) / BRANCH_COUNT), TALLEST_CELL);
    grid.band_height = BRANCH_COUNT * grid.cell_height + grid.gap;
    double left = MAP_AREA.left + floor((width - grid.columns * grid.cell_width) / 2);
    double top = MAP_AREA.top + floor((height - grid.bands * grid.band_height) / 2);
    grid.box = (Box){left, top, left + grid.columns * grid.cell_width,
                     top + grid.bands * grid.band_height - grid.gap};
    return grid;
}

static Box cell_of(const Grid *grid, int block, int kind) {
    int band = block / grid->columns;
    double left = grid->box.left + block % grid->columns * grid->cell_width;
    double top = grid->box.top + band * grid->band_height + kind * grid->cell_height;
    return (Box){left, top, left + grid->cell_width, top + grid->cell_height};
}

static Colour shade(int kind, double weight) {
    return colour_mix(0xF4F4F4, BRANCHES[kind].rgb, weight);
}

static Colour ink_on(Colour ground) {
    double light = 0.299 * (ground >> 16) + 0.587 * (ground >> 8 & 0xFF) + 0.114 * (ground & 0xFF);
    return light < 130 ? WHITE : INK;
}

static void draw_cell(Figure *figure, Box cell, int kind, double weight, bool wins) {
    Box inside = {cell.left + 1, cell.top + 1, cell.right - 1, cell.bottom - 1};
    double width = cell.right - cell.left, height = cell.bottom - cell.top;
    Colour ground = shade(kind, weight);
    raster_fill(&figure->raster, inside, ground, 1);
    if (wins)
        raster_frame(&figure->raster, inside, height > 100 ? 3 : height > 30 ? 2 : 1, INK);

    char text[16];
    snprintf(text, sizeof text, "%.2f", weight);
    bool is_narrow = width < 44;
    const char *label = !is_narrow ? text : text[0] == '0' ? text + 1 : "1";
    double size = fmin(fmin(width * (is_narrow ? 0.46 : 0.31), height * 0.68), 26);
    figure_text(figure, (Point){cell.left + width / 2, cell.top + height / 2},
                (TextStyle){size, ink_on(ground), ALIGN_CENTRE, .is_bold = wins && !is_narrow},
                "%s", label);
}

static void draw_block(Figure *figure, const Grid *grid, int block, const Status *status) {
    const float *weights = status->mixture[block];
    Box cell = {0};
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++) {
        cell = cell_of(grid, block, kind);
        draw_cell(figure, cell, kind, weights[kind],
                  BRANCHES[kind].letter == status_stack(status)[block]);
        if (block % grid->columns == 0)
            figure_text(
                figure, (Point){cell.left - 10, (cell.top + cell.bottom) / 2},
                (TextStyle){fmin(LABEL_SIZE, 0.75 * grid->cell_height), INK, .align = ALIGN_RIGHT},
                "%s", BRANCHES[kind].name);
    }
    double size = fmin(fmin(TICK_SIZE + 1, 0.42 * grid->cell_width), 0.6 * grid->gap);
    figure_text(figure, (Point){(cell.left + cell.right) / 2, cell.bottom + 0.8 * size},
                (TextStyle){size, INK, .align = ALIGN_CENTRE}, "%d", block + 1);
}

/* A colour bar with a strip for each kind. */
static void draw_key(Figure *figure, const Grid *grid) {
    double left = KEY_LEFT - (MAP_AREA.right - grid->box.right);
    Box bar = {left, grid->box.top + 1, left + BRANCH_COUNT * KEY_STRIP, grid->box.bottom - 1};
    int height = (int)(bar.bottom - bar.top);
    for (Branch kind = 0; kind < BRANCH_COUNT; kind++) {
        double x = left + kind * KEY_STRIP;
        for (int row = 0; row < height; row++)
            raster_fill(&figure->raster, (Box){x, bar.top + row, x + KEY_STRIP, bar.top + row + 1},
                        shade(kind, 1 - (row + 0.5) / height), 1);
    }
    raster_frame(&figure->raster, bar, 1, INK);
    for (int fifths = 0; fifths <= 5; fifths++) {
        double y = round(bar.bottom - 1 - fifths * (height - 1) / 5.0);
        raster_fill(&figure->raster, (Box){bar.right, y, bar.right + 6, y + 1}, INK, 1);
        figure_text(figure, (Point){bar.right + 10, y + 0.5},
                    (TextStyle){TICK_SIZE, INK, .align = ALIGN_LEFT}, "%.1f", fifths / 5.0);
    }
    figure_label(figure, (Point){bar.right + 58, (bar.top + bar.bottom) / 2}, "probability", true);
}

static void draw_subtitle(Figure *figure, const Status *status) {
    enum { MOST_LETTERS = 64 };
    if (status->blocks > 0)
        figure_text(figure, (Point){PLOT_WIDTH / 2.0, 76},
                    (TextStyle){LABEL_SIZE, FAINT_INK, .align = ALIGN_CENTRE}, "%s%s%s",
                    !status->is_supernet              ? "architecture"
                    : status_open_blocks(status) == 0 ? "every block has settled"
                    : status_stack(status) == status->chosen
                        ? "the blocks chosen by measurement are framed"
                        : "the most likely blocks are framed",
                    status->blocks <= MOST_LETTERS ? ":  " : "",
                    status->blocks <= MOST_LETTERS ? status_stack(status) : "");
}

/* Under each block's column, its mixture from the first step on. */
static void draw_ways(Figure *figure, const Grid *grid, const MixtureHistory *mixtures) {
    double top = MAP_AREA.bottom - 32 - WAY_HEIGHT;
    bool has_settled = false;
    for (int block = 0; block < mixtures->blocks; block++) {
        Box cell = cell_of(grid, block, 0);
        Axes axes = {{cell.left + 4, top, cell.right - 4, top + WAY_HEIGHT},
                     .x = steps_of(mixtures, 2)};
        draw_block_history(figure, &axes, mixtures, block, draw_stack);
        raster_frame(&figure->raster, axes.box, 1, INK);
        int64_t settled = mixtures_settled_step(mixtures, block);
        has_settled |= settled >= 0;
        if (settled >= 0)
            figure_text(figure, (Point){(cell.left + cell.right) / 2, axes.box.bottom + 15},
                        (TextStyle){TICK_SIZE, INK, .align = ALIGN_CENTRE}, "%s",
                        format_count(settled).text);
    }
    TextStyle label = {TICK_SIZE, INK, .align = ALIGN_RIGHT};
    figure_text(figure, (Point){grid->box.left - 10, top + WAY_HEIGHT / 2.0}, label,
                "the way there");
    if (has_settled)
        figure_text(figure, (Point){grid->box.left - 10, top + WAY_HEIGHT + 15}, label,
                    "settled by step");
    figure_text(figure, (Point){(grid->box.left + grid->box.right) / 2, top + WAY_HEIGHT + 48},
                (TextStyle){LABEL_SIZE, INK, .align = ALIGN_CENTRE},
                "the mixture of each block over the first %s steps",
                format_count(mixtures_search_end(mixtures)).text);
}

void plot_mixture(Buffer *png, const MixtureHistory *mixtures, const Status *status) {
    Formatted step = format_count(status->step);
    Figure *figure = status->is_supernet
                         ? figure_create(png, "Layer mixture at step %s, tau = %#.3g", step.text,
                                         status->figures.tau)
                         : figure_create(png, "Fixed stack at step %s", step.text);
    if (!figure)
        return;
    draw_subtitle(figure, status);
    if (status->blocks == 0) {
        figure_note(figure, (Box){0, 0, PLOT_WIDTH, PLOT_HEIGHT}, "this model has no blocks");
    } else {
        bool has_ways = status->is_supernet && status->blocks <= BAND_BLOCKS &&
                        mixtures->blocks == status->blocks && mixtures->count > 1;
        Grid grid = grid_for(status->blocks, has_ways ? WAY_ROOM : 0);
        if (has_ways)
            draw_ways(figure, &grid, mixtures);
        for (int block = 0; block < status->blocks; block++)
            draw_block(figure, &grid, block, status);
        draw_key(figure, &grid);
        figure_label(figure, (Point){(grid.box.left + grid.box.right) / 2, grid.box.bottom + 48},
                     "block, from input to output", false);
    }
    figure_finish(png, figure);
}

/* plots/search.png: each block's mixture over the steps, as a panel a block or, in a deep stack, as
 * a strip a block. */

static const Box AREA = {96, 104, 1168, 728};
enum { MOST_ROOMY_PANELS = 20, MOST_PANELS = 64 };

/* The block's number, and its kind in the stack, in as many words as fit. */
static void draw_heading(Figure *figure, Box box, const MixtureHistory *mixtures, int block,
                         const char *chosen) {
    const float *last = mixtures->weights[(mixtures->count - 1) * mixtures->blocks + block];
    Branch winner = chosen ? branch_of_letter(chosen[block]) : branch_likeliest(last);
    const BranchInfo *kind = &BRANCHES[winner];
    double width = box.right - box.left, size = width > 230 ? TICK_SIZE : 14;
    Point at = {(box.left + box.right) / 2, box.top - 0.8 * size};
    TextStyle style = {size, INK, .align = ALIGN_CENTRE};
    int64_t settled = mixtures_settled_step(mixtures, block);
    if (width > 300 && settled >= 0 && last[winner] > 0)
        figure_text(figure, at, style, "block %d: %s, settled by %s", block + 1, kind->name,
                    format_count(settled).text);
    else if (width > 230)
        figure_text(figure, at, style, "block %d: %s %.2f", block + 1, kind->name, last[winner]);
    else if (width > 150)
        figure_text(figure, at, style, "%d: %s %.2f", block + 1, kind->name, last[winner]);
    else
        figure_text(figure, at, style, "%d: %s", block + 1, kind->name);
}

static void draw_panels(Figure *figure, const MixtureHistory *mixtures, const char *chosen) {
    static const Scale roomy = {0, 1, .tick_count = 3, .ticks = {0, 0.5, 1},
                                .labels = {{"0.0"}, {"0.5"}, {"1.0"}}};
    static const Scale tight = {0, 1, .tick_count = 2, .ticks = {0, 1}, .labels = {{"0"}, {"1"}}};
    int blocks = mixtures->blocks, rows = (int)floor(sqrt(blocks) + 0.3);
    int columns = CEIL_DIV(blocks, rows);
    bool is_roomy = blocks <= MOST_ROOMY_PANELS;
    double gap = is_roomy ? 26 : 16, heading = is_roomy ? 38 : 28;
    double width = floor((AREA.right - AREA.left + gap) / columns);
    double height = floor((AREA.bottom - AREA.top + 8) / rows);
    for (int block = 0; block < blocks; block++) {
        int row = block / columns, column = block % columns;
        double left = AREA.left + column * width, top = AREA.top - 8 + row * height;
        Axes axes = {{left, top + heading, left + width - gap, top + height},
                     steps_of(mixtures, MIN(MAX((int)width / 64, 2), 8)),
                     is_roomy ? roomy : tight};
        draw_block_history(figure, &axes, mixtures, block, draw_stack);
        axes_draw_frame(figure, &axes, block + columns >= blocks, column == 0);
        draw_heading(figure, axes.box, mixtures, block, chosen);
    }
}

static void draw_strips(Figure *figure, const MixtureHistory *mixtures) {
    Axes axes = {AREA, steps_of(mixtures, 10), scale_steps(0.5, mixtures->blocks + 0.5, 14)};
    for (int block = 0; block < mixtures->blocks; block++) {
        Axes strip = axes;
        strip.box.top = round(axes_point(&axes, 0, block + 1.5).y);
        strip.box.bottom = round(axes_point(&axes, 0, block + 0.5).y);
        draw_block_history(figure, &strip, mixtures, block, draw_winner);
    }
    axes_draw_frame(figure, &axes, true, true);
}

void plot_search(Buffer *png, const History *history, const Status *status) {
    const MixtureHistory *mixtures = &history->mixtures;
    bool has_panels = mixtures->blocks <= MOST_PANELS;
    bool has_choice = status_stack(status) == status->chosen && status->blocks == mixtures->blocks;
    const char *chosen = has_choice ? status->chosen : NULL;
    Figure *figure =
        figure_create(png, !has_panels ? "The most likely kind of each block, paler where less sure"
                           : chosen && status_open_blocks(status)
                               ? "The mixture of each block, and its kind as chosen by measurement"
                               : "The mixture of each block during the search");
    if (!figure)
        return;
    if (mixtures->count == 0) {
        figure_note(figure, (Box){0, 0, PLOT_WIDTH, PLOT_HEIGHT}, "no mixture has been logged");
    } else {
        LegendEntry legend[BRANCH_COUNT];
        for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
            legend[kind] = (LegendEntry){BRANCHES[kind].name, KEY_PATCH, BRANCHES[kind].rgb};
        figure_legend(figure, 0, legend, BRANCH_COUNT);
        if (has_panels)
            draw_panels(figure, mixtures, chosen);
        else
            draw_strips(figure, mixtures);
        figure_label(figure, (Point){(AREA.left + AREA.right) / 2, AREA.bottom + 48}, "step",
                     false);
        figure_label(figure, (Point){AREA.left - 64, (AREA.top + AREA.bottom) / 2},
                     has_panels ? "probability" : "block, from input to output", true);
    }
    figure_finish(png, figure);
}
