/* Several runs in one picture: their scores against their costs, and their curves. */
#include "parxl/plot/plots.h"

#include "figure.h"
#include "parxl/base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    FOUND = 0x0072B2,
    HAND_MADE = 0xD55E00,
    DROPPED = 0x8A8A8A,
    LABEL_HEIGHT = 20,
    LABEL_BYTES = 40
};

/* Okabe and Ito's again, less the yellow. */
static const Colour COLOURS[PLOT_CURVES] = {0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7,
                                            0xE69F00, 0x56B4E9, 0x1A1A1A, 0x7B3294};

static bool is_shown(const CostPoint *point) {
    return isfinite(point->cost) && isfinite(point->mean);
}

static Colour colour_of(const CostPlot *plot, int index) {
    const CostPoint *point = &plot->points[index];
    if (plot->points[0].history)
        return index < PLOT_CURVES ? COLOURS[index] : DROPPED;
    return point->was_dropped ? DROPPED : point->is_hand_made ? HAND_MADE : FOUND;
}

static Axes cost_axes(const CostPlot *plot, Box box) {
    double target = plot->target_cost > 0 ? plot->target_cost : NAN;
    double left = target, right = target, low = NAN, high = NAN;
    for (const CostPoint *point = plot->points; point < plot->points + plot->count; point++)
        if (is_shown(point)) {
            left = fmin(left, point->cost);
            right = fmax(right, point->cost);
            low = fmin(low, fmin(point->min, point->mean));
            high = fmax(high, fmax(point->max, point->mean));
        }
    double room = fmax(0.1 * (right - left), 0.02), margin = 0.03 * (high - low);
    return (Axes){box, scale_linear(left - room, right + room),
                  high > 8 * low ? scale_log(low, high)
                                 : scale_linear(low - margin, high + margin)};
}

static bool is_free(Box box, const Axes *axes, const Box *taken, int count) {
    for (const Box *other = taken; other < taken + count; other++)
        if (box.left < other->right && other->left < box.right && box.top < other->bottom &&
            other->top < box.bottom)
            return false;
    return box.left > axes->box.left + 6 && box.right < axes->box.right - 6 &&
           box.top > axes->box.top && box.bottom < axes->box.bottom;
}

/* In the nearest free place to the right or left, with a line to the point if that is not level
 * with it. Returns the place; an empty one if there is none. */
static Box draw_name(Figure *figure, const Axes *axes, const CostPoint *point, Colour colour,
                     const Box *taken, int count) {
    char text[LABEL_BYTES];
    view_copy_text(text, sizeof text, point->label, UTF8_ONE_LINE);
    Point at = axes_point(axes, point->cost, point->mean);
    double width = font_width(&figure->font, text, TICK_SIZE);
    for (int attempt = 0; attempt < 128; attempt++) {
        int rows = (attempt / 2 + 1) / 2 * (attempt & 2 ? -1 : 1), gap = rows ? 30 : 16;
        bool goes_left = attempt & 1;
        double x = goes_left ? at.x - gap - width : at.x + gap,
               y = at.y + rows * LABEL_HEIGHT / 2.0;
        Box place = {x, y - LABEL_HEIGHT / 2.0, x + width, y + LABEL_HEIGHT / 2.0};
        if (!is_free(place, axes, taken, count))
            continue;
        if (rows) {
            raster_stroke(&figure->raster, at, (Point){goes_left ? place.right + 4 : x - 4, y},
                          0.8);
            raster_paint(&figure->raster, colour);
        }
        figure_text(figure, (Point){x, y},
                    (TextStyle){TICK_SIZE, colour, .is_bold = point->is_winner}, "%s", text);
        return place;
    }
    return (Box){0};
}

/* Returns the room that it takes. */
static Box draw_point(Figure *figure, const Axes *axes, const CostPoint *point, Colour colour) {
    Point at = axes_point(axes, point->cost, point->mean);
    double top = axes_point(axes, 0, fmax(point->max, point->mean)).y;
    double bottom = axes_point(axes, 0, fmin(point->min, point->mean)).y;
    if (bottom > top) {
        raster_stroke(&figure->raster, (Point){at.x, top}, (Point){at.x, bottom}, 1.6);
        raster_stroke(&figure->raster, (Point){at.x - 6, top}, (Point){at.x + 6, top}, 1.6);
        raster_stroke(&figure->raster, (Point){at.x - 6, bottom}, (Point){at.x + 6, bottom}, 1.6);
        raster_paint(&figure->raster, colour);
    }
    figure_marker(figure, at,
                  point->is_winner     ? MARKER_CIRCLED
                  : point->was_dropped ? MARKER_RING
                                       : MARKER_DOT,
                  colour);
    return (Box){at.x - 10, fmin(top, at.y - 8), at.x + 10, fmax(bottom, at.y + 8)};
}

/* False if memory is short. */
static bool draw_costs(Figure *figure, const CostPlot *plot, Box box) {
    Box *taken = memory_array(2 * (size_t)plot->count + 2, sizeof *taken);
    if (!taken)
        return false;
    int count = 0;
    Axes axes = cost_axes(plot, box);
    double limit = axes_point(&axes, plot->target_cost, 0).x;
    if (plot->target_cost > 0)
        raster_fill(&figure->raster, (Box){limit, box.top, box.right, box.bottom}, INK, 0.05);
    axes_draw_grid(figure, &axes);
    if (plot->target_cost > 0) {
        figure_dashes(figure, (Point){limit, box.top}, (Point){limit, box.bottom}, FAINT_INK);
        figure_text(figure, (Point){limit - 8, box.top + 16},
                    (TextStyle){TICK_SIZE, FAINT_INK, .align = ALIGN_RIGHT}, "target %.3g",
                    plot->target_cost);
        taken[count++] = (Box){limit - 110, box.top, limit, box.top + 28};
        taken[count++] = (Box){limit - 2, box.top, limit + 2, box.bottom};
    }
    for (int i = plot->count - 1; i >= 0; i--)
        if (is_shown(&plot->points[i]))
            taken[count++] = draw_point(figure, &axes, &plot->points[i], colour_of(plot, i));
    for (int i = 0; i < plot->count; i++)
        if (is_shown(&plot->points[i])) {
            Box place =
                draw_name(figure, &axes, &plot->points[i], colour_of(plot, i), taken, count);
            taken[count++] = place;
        }
    free(taken);
    axes_draw_named(figure, &axes, "cost, as a share of sf repeated", plot->score_label);
    return true;
}

void plot_costs(Buffer *png, const CostPlot *plot) {
    Figure *figure = figure_create(png, "%s", plot->title);
    if (!figure)
        return;
    static const LegendEntry legend[] = {
        {"found by the search", MARKER_DOT, FOUND}, {"made by hand", MARKER_DOT, HAND_MADE},
        {"dropped early", MARKER_RING, DROPPED},    {"winner", MARKER_CIRCLED, INK},
        {"range of the seeds", KEY_BAR, INK},
    };
    figure_legend(figure, 0, legend, COUNT_OF(legend));
    png->failed |= !draw_costs(figure, plot, (Box){104, 104, 1168, 728});
    figure_finish(png, figure);
}

static void widen_range(double range[2], const Timeline *line, int64_t top_from) {
    for (const Bucket *at = line->buckets; at < line->buckets + line->count; at++) {
        range[0] = fmin(range[0], at->series[SERIES_LOSS].mean);
        if (at->last_step >= top_from)
            range[1] = fmax(range[1], at->series[SERIES_LOSS].mean);
    }
}

/* The first fifth of each run's training does not count for the top, where it would flatten the
 * differences that matter. */
static Axes curve_axes(const CostPlot *plot, Box box) {
    double range[2] = {NAN, NAN}, tokens = 1;
    for (int i = 0; i < MIN(plot->count, PLOT_CURVES); i++) {
        const History *history = plot->points[i].history;
        int64_t last_step =
            MAX(timeline_last_step(&history->whole), timeline_last_step(&history->validation));
        tokens = fmax(tokens, (double)last_step * plot->points[i].tokens_per_step);
        widen_range(range, &history->whole, last_step / 5);
        widen_range(range, &history->validation, 0);
    }
    return (Axes){box, scale_steps(0, 1.02 * tokens, 6), scale_log(range[0], range[1])};
}

static void draw_curves(Figure *figure, const CostPlot *plot, Box box) {
    Axes axes = curve_axes(plot, box);
    axes_draw_grid(figure, &axes);
    for (int is_validation = 0; is_validation < 2; is_validation++)
        for (int i = MIN(plot->count, PLOT_CURVES) - 1; i >= 0; i--) {
            const CostPoint *point = &plot->points[i];
            const Timeline *scores = &point->history->validation;
            Trace trace = {is_validation ? scores : &point->history->whole, SERIES_LOSS,
                           point->tokens_per_step,
                           .colour =
                               colour_mix(WHITE, colour_of(plot, i), is_validation ? 1 : 0.45),
                           .width = is_validation ? LINE_WIDTH : 1.3};
            trace.marker = is_validation && scores->count <= 20 ? MARKER_DOT : MARKER_NONE;
            trace.smoothing = is_validation ? 0 : 2 * SMOOTHING;
            axes_draw_trace(figure, &axes, &trace);
        }
    axes_draw_named(figure, &axes, "tokens trained on",
                    "loss in nats: validation, and training paler");
}

void plot_comparison(Buffer *png, const CostPlot *plot) {
    enum { ACROSS = 4, NAME_BYTES = 25 };
    Figure *figure = figure_create(png, "%s", plot->title);
    if (!figure)
        return;
    int count = MIN(plot->count, PLOT_CURVES), top = count > ACROSS ? 128 : 104;
    char names[PLOT_CURVES][NAME_BYTES];
    LegendEntry legend[PLOT_CURVES];
    for (int i = 0; i < count; i++) {
        view_copy_text(names[i], NAME_BYTES, plot->points[i].label, UTF8_ONE_LINE);
        legend[i] = (LegendEntry){names[i], KEY_DOTTED_LINE, COLOURS[i]};
    }
    for (int first = 0; first < count; first += ACROSS)
        figure_legend(figure, first / ACROSS, legend + first, MIN(ACROSS, count - first));
    draw_curves(figure, plot, (Box){104, top, 620, 728});
    png->failed |= !draw_costs(figure, plot, (Box){730, top, 1172, 728});
    figure_finish(png, figure);
}

/* As many of the values are named as there is room for. */
static Scale scale_of_values(const Figure *figure, const SettingPanel *panel, double width) {
    enum { GAP = 14 };
    Scale scale = {-0.5, panel->count - 0.5, .is_log = false};
    double widest = 0;
    for (int i = 0; i < panel->count; i++)
        widest = fmax(widest, font_width(&figure->font, panel->labels[i], TICK_SIZE) + GAP);
    int stride = MAX((int)ceil(widest * panel->count / width), CEIL_DIV(panel->count, SCALE_TICKS));
    for (int i = 0; i < panel->count; i += stride) {
        view_copy_text(scale.labels[scale.tick_count].text, sizeof(Formatted), panel->labels[i],
                       UTF8_ONE_LINE);
        scale.ticks[scale.tick_count++] = i;
    }
    return scale;
}

/* The first points go on top. */
static void draw_setting(Figure *figure, const CostPlot *plot, const SettingPanel *panel, Box box,
                         bool is_first_in_row) {
    Axes axes = cost_axes(plot, box);
    axes.x = scale_of_values(figure, panel, box.right - box.left);
    axes_draw_grid(figure, &axes);
    for (int i = plot->count - 1; i >= 0; i--) {
        CostPoint point = plot->points[i];
        point.cost = panel->columns[i];
        if (is_shown(&point))
            draw_point(figure, &axes, &point, colour_of(plot, i));
    }
    axes_draw_named(figure, &axes, panel->name, is_first_in_row ? plot->score_label : NULL);
}

void plot_settings(Buffer *png, const CostPlot plots[2], const SettingPanel *panels, int count) {
    enum { LEFT = 104, TOP = 104, GAP_ACROSS = 24, GAP_DOWN = 72 };
    static const LegendEntry legend[] = {
        {"finished", MARKER_DOT, FOUND},
        {"dropped early", MARKER_RING, DROPPED},
        {"winner", MARKER_CIRCLED, INK},
        {"range of the seeds", KEY_BAR, INK},
    };
    Figure *figure = figure_create(png, "%s", plots->title);
    if (!figure)
        return;
    figure_legend(figure, 0, legend, COUNT_OF(legend));
    int width = (PLOT_WIDTH - LEFT - 8) / count, height = (PLOT_HEIGHT - TOP) / 2;
    for (int row = 0; row < 2; row++)
        for (int i = 0; i < count; i++) {
            int left = LEFT + i * width, top = TOP + row * height;
            draw_setting(figure, &plots[row], &panels[i],
                         (Box){left, top, left + width - GAP_ACROSS, top + height - GAP_DOWN},
                         i == 0);
        }
    figure_finish(png, figure);
}
