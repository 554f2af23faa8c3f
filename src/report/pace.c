#include "parxl/report/pace.h"

#include "parxl/base/memory.h"

#include <math.h>

#define MEMORY_SECONDS 10.0

void pace_add(Pace *pace, double step_seconds) {
    /* A step that spans a suspension says nothing of the speed. */
    if (pace->steps > 0)
        step_seconds = fmin(step_seconds, 1 + 10 * pace->seconds / pace->steps);
    double kept = fmax(exp(-step_seconds / MEMORY_SECONDS), 0.75);
    pace->seconds = kept * pace->seconds + step_seconds;
    pace->steps = kept * pace->steps + 1;
}

void pace_estimate(const Pace *pace, Status *status) {
    double tokens = (double)pace->tokens_per_step;
    if (pace->seconds > 0)
        status->tokens_per_second = tokens * pace->steps / pace->seconds;
    int64_t steps = status->total_steps - status->step, period = pace->validation_frequency;
    int64_t validations = CEIL_DIV(status->total_steps, period) - status->step / period;
    status->seconds_left = steps <= 0
                               ? 0
                               : (double)steps * tokens / status->tokens_per_second +
                                     (double)validations * fmax(status->validation_seconds, 0);
}
