/* A chart's axes, in cells: which values they span, and where round ones fall. */
#ifndef PARXL_UI_CHART_AXIS_H
#define PARXL_UI_CHART_AXIS_H

#include "parxl/base/format.h"

#include <stdbool.h>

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
