/* plots/search.png: each block's mixture over the steps, as a panel a block or, in a deep stack, as
 * a strip a block. */
#include "parxl/plot/plots.h"

#include "figure.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <string.h>

static const Box AREA = {96, 104, 1168, 728};
enum { MOST_ROOMY_PANELS = 20, MOST_PANELS = 64 };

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

static void draw_block(Figure *figure, const Axes *axes, const MixtureHistory *mixtures, int block,
                       Painter paint) {
    const Box *box = &axes->box;
    for (int column = 0; column < (int)(box->right - box->left); column++) {
        float weights[BRANCH_COUNT];
        weights_at(weights, mixtures, block, axes, column);
        paint(&figure->raster,
              (Box){box->left + column, box->top, box->left + column + 1, box->bottom}, weights);
    }
}

static Scale steps_of(const MixtureHistory *mixtures, int intervals) {
    return scale_steps((double)mixtures->steps[0], (double)mixtures->steps[mixtures->count - 1],
                       intervals);
}

/* The block's number, and its kind in the stack, in as many words as fit. */
static void draw_heading(Figure *figure, Box box, const MixtureHistory *mixtures, int block,
                         const char *chosen) {
    const float *last = mixtures->weights[(mixtures->count - 1) * mixtures->blocks + block];
    Branch winner = chosen ? branch_of_letter(chosen[block]) : branch_likeliest(last);
    const BranchInfo *kind = &BRANCHES[winner];
    double width = box.right - box.left, size = width > 230 ? TICK_SIZE : 14;
    Point at = {(box.left + box.right) / 2, box.top - 0.8 * size};
    TextStyle style = {size, INK, .align = ALIGN_CENTRE};
    if (width > 230)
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
        draw_block(figure, &axes, mixtures, block, draw_stack);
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
        draw_block(figure, &strip, mixtures, block, draw_winner);
    }
    axes_draw_frame(figure, &axes, true, true);
}

void plot_search(Buffer *png, const MixtureHistory *mixtures, const Status *status) {
    Figure *figure = figure_create(png);
    if (!figure)
        return;
    bool has_panels = mixtures->blocks <= MOST_PANELS;
    const char *chosen = status->chosen[0] && strlen(status->chosen) == (size_t)mixtures->blocks
                             ? status->chosen
                             : NULL;
    figure_title(figure, !has_panels ? "The most likely kind of each block, paler where less sure"
                         : chosen
                             ? "The mixture of each block, and its kind as chosen by measurement"
                             : "The mixture of each block during the search");
    if (mixtures->count == 0) {
        figure_note(figure, (Box){0, 0, PLOT_WIDTH, PLOT_HEIGHT}, "no mixture has been logged");
    } else {
        LegendEntry legend[BRANCH_COUNT];
        for (Branch kind = 0; kind < BRANCH_COUNT; kind++)
            legend[kind] = (LegendEntry){BRANCHES[kind].name, KEY_PATCH, BRANCHES[kind].rgb};
        figure_legend(figure, (Point){PLOT_WIDTH / 2.0, 76}, legend, BRANCH_COUNT);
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
