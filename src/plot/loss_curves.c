/* plots/curves.png: four panels over the steps of the run. */
#include "parxl/plot/plots.h"

#include "figure.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TRAINING = 0x1F5FA8, VALIDATION = 0xD55E00, MOST_MARKERS = 40 };
#define BAND_OPACITY 0.16

typedef struct {
    const char *label;
    Series series;
    bool is_perplexity;
    Box box;
} Panel;

static const Panel PANELS[] = {
    {"loss (nats a token)", SERIES_LOSS, false, {118, 104, 586, 448}},
    {"perplexity", SERIES_LOSS, true, {704, 104, 1172, 448}},
    {"learning rate", SERIES_LR, false, {118, 500, 586, 728}},
    {"temperature tau", SERIES_TAU, false, {704, 500, 1172, 728}},
};

static double shown(const Panel *panel, double value) {
    return panel->is_perplexity ? exp(value) : value;
}

/* Up to the highest mean only: a spike runs off the top rather than flatten the curve. */
static void widen_range(double range[2], const Panel *panel, const Timeline *timeline) {
    for (int i = 0; i < timeline->count; i++) {
        const Spread *spread = &timeline->buckets[i].series[panel->series];
        range[0] = fmin(range[0], shown(panel, timeline->count > 1 ? spread->min : spread->mean));
        range[1] = fmax(range[1], shown(panel, spread->mean));
    }
}

static Axes axes_for(const Panel *panel, const History *history, int64_t last_step) {
    double range[2] = {NAN, NAN};
    widen_range(range, panel, &history->whole);
    widen_range(range, panel, &history->validation);
    if (panel->series != SERIES_LOSS && range[0] > 0)
        range[0] = 0;
    return (Axes){
        .box = panel->box,
        .x = scale_steps(0, 1.03 * (double)MAX(last_step, 1), 6),
        .y =
            panel->is_perplexity ? scale_log(range[0], range[1]) : scale_linear(range[0], range[1]),
    };
}

/* The lowest and highest single step, between one bucket's point and the next one's. */
static void draw_band(Figure *figure, const Axes *axes, const Panel *panel, const Timeline *line) {
    for (int i = 0; i + 1 < line->count; i++) {
        Point low[2], high[2];
        for (int end = 0; end < 2; end++) {
            const Bucket *bucket = &line->buckets[i + end];
            const Spread *spread = &bucket->series[panel->series];
            low[end] = axes_point(axes, (double)bucket->last_step, shown(panel, spread->min));
            high[end] = axes_point(axes, (double)bucket->last_step, shown(panel, spread->max));
            low[end].x = round(low[end].x);
        }
        int columns = (int)(low[1].x - low[0].x);
        for (int column = 0; column < columns; column++) {
            double share = (column + 0.5) / columns, x = low[0].x + column;
            Box sliver = {x, high[0].y + share * (high[1].y - high[0].y), x + 1,
                          low[0].y + share * (low[1].y - low[0].y)};
            raster_fill(&figure->raster, sliver, TRAINING, BAND_OPACITY);
        }
    }
}

static void draw_line(Figure *figure, const Axes *axes, const Panel *panel, const Timeline *line,
                      bool has_markers, Colour colour) {
    Point before = {NAN, NAN};
    for (int i = 0; i < line->count; i++) {
        double value = shown(panel, line->buckets[i].series[panel->series].mean);
        if (isnan(value))
            continue;
        Point point = axes_point(axes, (double)line->buckets[i].last_step, value);
        raster_stroke(&figure->raster, isnan(before.x) ? point : before, point, LINE_WIDTH);
        if (has_markers)
            raster_stroke(&figure->raster, point, point, MARKER_SIZE);
        before = point;
    }
    raster_paint(&figure->raster, colour);
}

static void draw_panel(Figure *figure, const Panel *panel, const History *history,
                       int64_t last_step) {
    Axes axes = axes_for(panel, history, last_step);
    const Box *box = &axes.box;
    bool is_loss = panel->series == SERIES_LOSS || panel->series >= SERIES_NAMED;
    if (last_step < 0) {
        axes.x.tick_count = axes.y.tick_count = 0;
        figure_note(figure, *box, "nothing logged yet");
    }
    axes_draw_grid(figure, &axes);
    if (is_loss)
        draw_band(figure, &axes, panel, &history->whole);
    draw_line(figure, &axes, panel, &history->whole, history->whole.count == 1, TRAINING);
    if (is_loss) {
        const Timeline *validation = &history->validation;
        draw_line(figure, &axes, panel, validation, validation->count <= MOST_MARKERS, VALIDATION);
    }
    axes_draw_frame(figure, &axes, true, true);
    figure_label(figure, (Point){box->left - 90, (box->top + box->bottom) / 2}, panel->label, true);
    if (!is_loss)
        figure_label(figure, (Point){(box->left + box->right) / 2, box->bottom + 48}, "step",
                     false);
}

static void draw_legend(Figure *figure, const Timeline *validation) {
    double lowest = NAN;
    for (int i = 0; i < validation->count; i++)
        lowest = fmin(lowest, validation->buckets[i].series[SERIES_LOSS].min);
    char label[96];
    snprintf(label, sizeof label, "validation (lowest: loss %#.4g, perplexity %.4g)", lowest,
             exp(lowest));
    const LegendEntry entries[] = {
        {"training", KEY_LINE, TRAINING},
        {"range of single steps", KEY_PATCH, colour_mix(WHITE, TRAINING, BAND_OPACITY)},
        {label, KEY_MARKER, VALIDATION},
    };
    figure_legend(figure, (Point){PLOT_WIDTH / 2.0, 76}, entries, validation->count ? 3 : 2);
}

void plot_curves(Buffer *png, const History *history, bool is_supernet) {
    Figure *figure = figure_create(png);
    if (!figure)
        return;
    int64_t last_step =
        MAX(timeline_last_step(&history->whole), timeline_last_step(&history->validation));
    char title[64];
    snprintf(title, sizeof title, "Training up to step %s", format_count(MAX(last_step, 0)).text);
    figure_title(figure, title);
    draw_legend(figure, &history->validation);
    Panel panels[COUNT_OF(PANELS)];
    memcpy(panels, PANELS, sizeof panels);
    /* Named metrics take the places of the perplexity and, in a fixed stack, of tau. */
    for (int i = 0, at = 1; i < history->named.count && at < (is_supernet ? 2 : 4); i++)
        if (metric_stands_alone(history->named.items[i].name)) {
            panels[at] = (Panel){history->named.items[i].name, (Series)(SERIES_NAMED + i), false,
                                 panels[at].box};
            at += 2;
        }
    for (size_t i = 0; i < COUNT_OF(panels); i++)
        if (is_supernet || panels[i].series != SERIES_TAU)
            draw_panel(figure, &panels[i], history, last_step);
        else
            figure_note(figure, panels[i].box, "a fixed stack has no tau");
    figure_finish(png, figure);
}
