/* What a chart shows of each run: which readings, and where they lie along its axes. */
#ifndef PARXL_UI_CHART_H
#define PARXL_UI_CHART_H

#include "parxl/plot/scale.h"
#include "parxl/ui/scene.h"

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

typedef struct {
    Scale scale; /* from the middle of the first cell to that of the last */
    int cells;
} Axis;

/* In cells from the low end, and never outside the axis. */
double axis_place(const Axis *axis, double value);

#endif
