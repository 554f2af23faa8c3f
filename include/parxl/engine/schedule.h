/* The learning rate, tau and the start of the search, as functions of the step alone. */
#ifndef PARXL_ENGINE_SCHEDULE_H
#define PARXL_ENGINE_SCHEDULE_H

#include "parxl/config/settings.h"
#include "parxl/engine/engine.h"

#include <stdint.h>

int64_t schedule_total_steps(const Settings *settings, int64_t steps_per_epoch);
/* Where a run of that length ends: sooner, if it is to finish early. */
int64_t schedule_last_step(const Settings *settings, int64_t total_steps);
/* Steps from one scheduled validation to the next. */
int64_t schedule_validation_period(const Settings *settings, int64_t steps_per_epoch);
/* The learning rate at which muon_lr and arch_lr apply in full. */
double schedule_peak(const Settings *settings);

/* For the update that follows `step` updates, where 0 <= step <= its last step. */
StepPlan schedule_plan(const Settings *settings, int64_t step, int64_t total_steps);

#endif
