/* The range of an axis, with round ticks: for the pictures and for the dashboard. */
#ifndef PARXL_PLOT_SCALE_H
#define PARXL_PLOT_SCALE_H

#include "parxl/base/format.h"

#include <stdbool.h>

enum { SCALE_TICKS = 32 };

typedef struct {
    double low, high; /* low < high */
    bool is_log;
    int tick_count;
    double ticks[SCALE_TICKS];
    Formatted labels[SCALE_TICKS];
} Scale;

/* These two leave a margin round the values from min to max, which may be equal, or NaN for none. A
 * log scale over a narrow range comes out linear. */
Scale scale_linear(double min, double max);
Scale scale_log(double min, double max);
/* The same for rows of text, from the middle of the first to that of the last. A linear one has its
 * ticks exactly on rows. */
Scale scale_on_rows(double min, double max, int rows, bool is_log);
/* From first to last exactly, with ticks at whole steps and at most `intervals` between them. */
Scale scale_steps(double first, double last, int intervals);
/* The same with ticks at whole seconds, minutes, hours or days. */
Scale scale_seconds(double first, double last, int intervals);

/* Drops every other tick. */
void scale_thin(Scale *scale);

/* From 0 at `low` to 1 at `high`, and no further. */
double scale_position(const Scale *scale, double value);

#endif
