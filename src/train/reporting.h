/* What a session tells its reporter of the plan and of each step. */
#ifndef PARXL_TRAIN_REPORTING_H
#define PARXL_TRAIN_REPORTING_H

#include "parxl/engine/engine.h"
#include "session.h"

/* Attaches the reporter to the run folder, and announces the plan. `mark` is the restored
 * checkpoint's, else NULL. */
void reporting_begin(Session *session, const char *mark);
/* After an update that took `seconds`. Early in an invocation it also says how long the rest will
 * take. */
void reporting_step(Session *session, const StepPlan *plan, const StepResult *result,
                    double seconds);
/* Shows how the run is, after anything that may have changed the judgement. */
void reporting_health(Session *session);
/* Makes and logs a cheap score, if one is due at this step. */
void reporting_probe(Session *session);

#endif
