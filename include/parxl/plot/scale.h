/* The range of an axis, with round ticks. */
#ifndef PARXL_PLOT_SCALE_H
#define PARXL_PLOT_SCALE_H

#include "parxl/base/format.h"

#include <stdbool.h>

enum { SCALE_TICKS = 16 };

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
/* From first to last exactly, with ticks at whole steps and at most `intervals` between them. */
Scale scale_steps(double first, double last, int intervals);

/* Drops every other tick. */
void scale_thin(Scale *scale);

/* The least of 1, 2 and 5 times a power of ten that is no less than `least`. */
double scale_round_spacing(double least);

/* From 0 at `low` to 1 at `high`, and no further. */
double scale_position(const Scale *scale, double value);

#endif
