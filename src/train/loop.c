/* The training loop. What is due is always worked out from session->state, so a run that was
 * stopped or killed at any point picks up the work that is left. Its parts return false once there
 * is an `ending`. */
#include "parxl/train/session.h"

#include "ending.h"
#include "parxl/base/clock.h"
#include "parxl/engine/schedule.h"
#include "reporting.h"
#include "requests.h"
#include "saving.h"
#include "scoring.h"

#include <math.h>

static bool update(Session *session) {
    const Settings *settings = &session->settings;
    TrainingState *state = &session->state;
    reporter_phase(session->reporter, PHASE_TRAINING, NAN);
    double began = clock_seconds();

    StepPlan plan = schedule_plan(settings, state->step, session->total_steps);
    objective_of(settings)->training_batch(corpus_split(session->corpus, SPLIT_TRAIN), settings,
                                           state->step, &session->batch);
    StepResult result;
    bool is_finite = engine_step(session->engine, &session->batch, &plan, &result);
    state->step++;
    if (!is_finite)
        return session_end(session, ENDING_DIVERGED);

    state->tau = result.tau;
    session->saving.is_stale = true;
    reporting_step(session, &plan, &result, clock_seconds() - began);
    return true;
}

static bool advance(Session *session) {
    int64_t step = session->state.step, stop_at = session->settings.stop_at_step;
    Progress between = serving_between_batches(session);

    if (scoring_validation_is_due(session) && !scoring_validate(session, &between))
        return false;
    if (step == session->total_steps)
        return scoring_test(session, &between) && session_end(session, ENDING_FINISHED);
    if (stop_at && step >= stop_at)
        return session_end(session, ENDING_AT_STEP);
    if (saving_is_due(session))
        saving_checkpoint(session);
    return serving_requests(session) && update(session);
}

bool session_train(Session *session, Error *error) {
    while (advance(session))
        continue;
    return ending_conclude(session, error);
}
