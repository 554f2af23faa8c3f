/* Keeps a view's figures up with the training: the smoothed loss, the speed of the last few seconds
 * and the time left, which counts the validations to come. It does no I/O. */
#ifndef PARXL_REPORT_LIVE_STATUS_H
#define PARXL_REPORT_LIVE_STATUS_H

#include "parxl/report/reporter.h"
#include "parxl/status/row.h"
#include "parxl/status/view.h"

typedef struct {
    int64_t validation_period; /* in steps */
    double seconds, steps;     /* sums in which older steps fade */
    int smoothed_steps;
} LiveStatus;

/* `logged` holds the rows up to the plan's step, and `before` the last start's status, which has
 * later times than they do. */
void live_status_start(LiveStatus *live, RunView *view, const ReportPlan *plan,
                       const RunView *logged, const Status *before);
void live_status_replan(const LiveStatus *live, Status *status, int64_t total_steps);
void live_status_step(LiveStatus *live, RunView *view, const StepReport *report);
/* Returns whether it is the best so far. */
bool live_status_validation(const LiveStatus *live, RunView *view, const Row *row,
                            double seconds_taken);

#endif
