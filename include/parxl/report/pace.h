/* The speed of the last few seconds, and the time left at that speed. */
#ifndef PARXL_REPORT_PACE_H
#define PARXL_REPORT_PACE_H

#include "parxl/report/view.h"

#include <stdint.h>

typedef struct {
    int64_t tokens_per_step;
    int64_t validation_frequency; /* in steps */
    double seconds, steps;        /* sums in which older steps fade */
} Pace;

void pace_add(Pace *pace, double step_seconds);
/* Sets the speed and the time left, which counts the validations to come. Before the first step it
 * goes by the status's own speed, as a resume has read it from the rows. */
void pace_estimate(const Pace *pace, Status *status);

#endif
