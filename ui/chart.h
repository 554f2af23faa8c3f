/* What a chart shows of each run: which readings, and where they lie along its axes. */
#ifndef PARXL_UI_CHART_H
#define PARXL_UI_CHART_H

#include "parxl/ui/scene.h"

/* chart_data.c */

typedef enum { LINE_TRAINING, LINE_VALIDATION, LINE_PARTIAL, LINE_KINDS } LineKind;

typedef struct {
    const Scene *scene;
    Metric metric;
    bool is_validation_only;
} Chart;

/* A run's readings of one kind. It has none where the chart or the run lacks them. */
typedef struct {
    const Chart *chart;
    const Status *status;
    const Timeline *timeline;
    Series series;
    double smoothing;
    int first, end; /* the buckets that are shown */
} Line;

typedef struct {
    int64_t step;
    double along;  /* in steps, tokens or seconds */
    Spread spread; /* in the metric's unit, and missing if `along` is */
} Reading;

Line chart_line(const Chart *chart, int run, LineKind kind);
Reading line_reading(const Line *line, int index);
double line_smoothed(const Line *line, int index);
/* The reading that is nearest to `along`; a missing one if the line has none. */
Reading line_nearest(const Line *line, double along);

/* NaN where there is no reading. */
typedef struct {
    double min, max, least_positive, first, last;
} Extent;

/* One run's reaches its extremes. That of several spans their lines, less their steep start. */
Extent chart_extent(const Chart *chart);

/* chart_axis.c: in cells, which values an axis spans, and where round ones fall */

enum { MAX_TICKS = 32 };

typedef struct {
    int cell;
    Formatted label;
} Tick;

typedef struct {
    double low, high; /* at the middle of the first and the last cell; log10 on a log scale */
    bool is_log;
    int cells, tick_count;
    Tick ticks[MAX_TICKS];
} Axis;

/* Spans at least min to max, which are finite, and positive on a log scale. */
Axis axis_of_values(double min, double max, int rows, bool is_log);
Axis axis_of_steps(double first, double last, int columns);
/* With ticks at whole seconds, minutes, hours or days. */
Axis axis_of_seconds(double first, double last, int columns);

/* In cells from the low end, and never outside the axis. */
double axis_place(const Axis *axis, double value);
/* Whether the value lies past the far edge of the last cell. */
bool axis_is_below(const Axis *axis, double value);

#endif
