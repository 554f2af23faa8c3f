/* What a command line means for a run that has begun, and what it may not change. */
#ifndef PARXL_TRAIN_RESUME_RULES_H
#define PARXL_TRAIN_RESUME_RULES_H

#include "parxl/train/plan.h"

/* The stored plan's settings under the flags, resolved. Refuses a change that the saved state
 * cannot survive, and one that would never be read. */
bool resume_settings(Settings *wanted, const Plan *stored, const Settings *flags,
                     const char *run_dir, Error *error);
/* Whether the two name the same model for the option `id`, in one place or after it has moved. */
bool resume_names_same_model(const Settings *stored, const Settings *wanted, OptionId id);

#endif
