/* plots/search.png: each block's mixture over the steps, as a panel a block or, in a deep stack, as
 * a strip a block. */
#include "parxl/report/plots.h"

#include "parxl/base/memory.h"
#include "parxl/report/figure.h"

#include <math.h>

static const Box AREA = {96, 104, 1168, 728};
enum { MOST_PANELS = 20, THINNEST_STACK = 9, HEADING_HEIGHT = 30, PANEL_GAP = 26 };

/* The block's weights in the middle of a pixel column, between the snapshots on either side. */
static void weights_at(float weights[BLOCK_KINDS], const MixtureHistory *mixtures, int block,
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
    for (int kind = 0; kind < BLOCK_KINDS; kind++)
        weights[kind] = (float)(from[kind] + share * (to[kind] - from[kind]));
}

/* From the top down, each kind over the one before, so that no white shows between them. */
static void draw_stack(Canvas *canvas, Box sliver, const float weights[BLOCK_KINDS]) {
    double height = sliver.bottom - sliver.top, bottom = sliver.bottom;
    for (int kind = BLOCK_KINDS - 1; kind >= 0; kind--) {
        double next_top = fmin(sliver.top + weights[kind] * height, bottom);
        sliver.bottom = kind == 0 ? bottom : fmin(ceil(next_top), bottom);
        canvas_fill(canvas, sliver, BLOCK_STYLES[kind].rgb, 1);
        sliver.top = next_top;
    }
}

/* Too thin to stack: the most likely kind, paler as it is less sure. */
static void draw_winner(Canvas *canvas, Box sliver, const float weights[BLOCK_KINDS]) {
    int kind = block_winner(weights);
    canvas_fill(canvas, sliver, BLOCK_STYLES[kind].rgb, 1.35 * weights[kind] - 0.35);
}

static void draw_block(Figure *figure, const Axes *axes, const MixtureHistory *mixtures, int block,
                       double top, double bottom) {
    bool is_stacked = (axes->box.bottom - axes->box.top) / mixtures->blocks >= THINNEST_STACK ||
                      mixtures->blocks <= MOST_PANELS;
    for (int column = 0; column < (int)(axes->box.right - axes->box.left); column++) {
        float weights[BLOCK_KINDS];
        weights_at(weights, mixtures, block, axes, column);
        Box sliver = {axes->box.left + column, top, axes->box.left + column + 1, bottom};
        (is_stacked ? draw_stack : draw_winner)(&figure->canvas, sliver, weights);
    }
}

static Scale steps_of(const MixtureHistory *mixtures, int intervals) {
    return scale_steps((double)mixtures->steps[0], (double)mixtures->steps[mixtures->count - 1],
                       intervals);
}

static void draw_panels(Figure *figure, const MixtureHistory *mixtures, bool is_supernet) {
    static const Scale probability = {0, 1, .tick_count = 3, .ticks = {0, 0.5, 1},
                                      .labels = {{"0.0"}, {"0.5"}, {"1.0"}}};
    int blocks = mixtures->blocks, rows = (int)floor(sqrt(blocks) + 0.3);
    int columns = CEIL_DIV(blocks, rows);
    double width = floor((AREA.right - AREA.left + PANEL_GAP) / columns);
    double height = floor((AREA.bottom - AREA.top + 8) / rows);
    for (int block = 0; block < blocks; block++) {
        int row = block / columns, column = block % columns;
        double left = AREA.left + column * width, top = AREA.top + row * height;
        Axes axes = {{left, top + HEADING_HEIGHT, left + width - PANEL_GAP, top + height - 8},
                     steps_of(mixtures, MIN((int)width / 64, 8)),
                     probability};
        draw_block(figure, &axes, mixtures, block, axes.box.top, axes.box.bottom);
        axes_draw_frame(figure, &axes, block + columns >= blocks, column == 0);

        const float *last = mixtures->weights[(mixtures->count - 1) * blocks + block];
        int winner = block_winner(last);
        figure_text(figure, (Point){(axes.box.left + axes.box.right) / 2, axes.box.top - 14},
                    (TextStyle){columns > 4 ? 14 : TICK_SIZE, INK, .align = ALIGN_CENTRE},
                    is_supernet ? "%d: %s, %.2f" : "%d: %s", block + 1, BLOCK_STYLES[winner].name,
                    last[winner]);
    }
}

static void draw_strips(Figure *figure, const MixtureHistory *mixtures) {
    int blocks = mixtures->blocks;
    Axes axes = {AREA, steps_of(mixtures, 10), scale_steps(0.5, blocks + 0.5, 14)};
    bool has_gaps = (AREA.bottom - AREA.top) / blocks >= THINNEST_STACK;
    for (int block = 0; block < blocks; block++)
        draw_block(figure, &axes, mixtures, block,
                   round(axes_point(&axes, 0, block + 1.5).y) + (has_gaps && block + 1 < blocks),
                   round(axes_point(&axes, 0, block + 0.5).y));
    axes_draw_frame(figure, &axes, true, true);
}

void plot_search(Buffer *png, const MixtureHistory *mixtures, bool is_supernet) {
    Figure *figure = figure_create(png);
    if (!figure)
        return;
    figure_title(figure, is_supernet ? "The mixture of each block during the search"
                                     : "The blocks of a fixed stack");
    if (mixtures->count == 0) {
        figure_note(figure, (Box){0, 0, PLOT_WIDTH, PLOT_HEIGHT}, "no mixture has been logged");
    } else {
        LegendEntry legend[BLOCK_KINDS];
        for (int kind = 0; kind < BLOCK_KINDS; kind++)
            legend[kind] =
                (LegendEntry){BLOCK_STYLES[kind].name, KEY_PATCH, BLOCK_STYLES[kind].rgb};
        figure_legend(figure, (Point){PLOT_WIDTH / 2.0, 76}, legend, BLOCK_KINDS);
        bool has_panels = mixtures->blocks <= MOST_PANELS;
        if (has_panels)
            draw_panels(figure, mixtures, is_supernet);
        else
            draw_strips(figure, mixtures);
        figure_label(figure, (Point){(AREA.left + AREA.right) / 2, AREA.bottom + 48}, "step",
                     false);
        figure_label(figure, (Point){AREA.left - 64, (AREA.top + AREA.bottom) / 2},
                     has_panels ? "probability" : "block, from input to output", true);
    }
    figure_finish(png, figure);
}
