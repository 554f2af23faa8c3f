/* What a run tells its reporter of the plan, of each step and score, and of its health. */
#ifndef PARXL_TRAIN_REPORTING_H
#define PARXL_TRAIN_REPORTING_H

#include "learner.h"
#include "parxl/train/run.h"

/* Set the pointers, which are borrowed, and zero the rest. */
typedef struct {
    Reporter *reporter;
    const Plan *plan;
    Learner *learner;
    const TrainingState *state;
    const Result *result;
    double steps, seconds; /* that this start has made, and spent in them */
    Trend announced_trend;
    bool has_settled[MAX_BLOCKS];
} Reporting;

/* Attaches the reporter to the run folder, and announces the plan. `mark` is the restored
 * checkpoint's, else NULL. */
void reporting_begin(Reporting *reporting, const RunSpec *spec, const char *folder,
                     const char *mark);
/* Shows the plan anew, and logs how it differs from `before`. */
void reporting_changes(const Reporting *reporting, const Plan *before);
/* After an update that took `seconds`. Early on it also says how long the rest will take. */
void reporting_step(Reporting *reporting, const StepPlan *update, const StepResult *result,
                    double seconds);
void reporting_score(const Reporting *reporting, ScoredSplit split, const Score *score);
/* Makes and logs a cheap score, if one is due at this step. */
void reporting_probe(const Reporting *reporting);
/* After anything that may have changed the judgement. */
void reporting_health(Reporting *reporting, bool has_diverged);
/* The present step is on disk. */
void reporting_checkpoint(const Reporting *reporting);

#endif
