#include "scoring.h"

#include "parxl/engine/schedule.h"
#include "saving.h"

#include <math.h>

/* Records a score only if it is whole. */
static bool evaluate(Session *session, StepScore *score, SplitRole role, const Progress *between) {
    Score report;
    Error interruption;
    session->is_scoring = true;
    bool is_whole = evaluator_score(&session->evaluator, &report,
                                    corpus_split(session->corpus, role), between, &interruption);
    session->is_scoring = session->is_score_wanted = false;
    if (!is_whole)
        return false;
    if (!isfinite(report.loss))
        return session_end(session, ENDING_DIVERGED);
    *score = (StepScore){session->state.step, report};
    session->saving.is_stale = true;
    ScoredSplit validation = score == &session->latest ? SCORED_ON_REQUEST : SCORED_VALID;
    reporter_score(session->reporter, role == SPLIT_TEST ? SCORED_TEST : validation, &report);
    return true;
}

bool scoring_validation_is_due(const Session *session) {
    int64_t step = session->state.step;
    int64_t period = schedule_validation_period(&session->settings, session->steps_per_epoch);
    return step > 0 && session->state.valid.step != step &&
           (step == session->total_steps || step % period == 0);
}

bool scoring_validate(Session *session, const Progress *between) {
    if (!evaluate(session, &session->state.valid, SPLIT_VALID, between))
        return false;
    session->latest = session->state.valid;
    saving_offer_best(session);
    return session->ending == ENDING_NONE;
}

void scoring_validate_on_request(Session *session, const Progress *between) {
    if (session->latest.step == session->state.step) {
        reporter_event(session->reporter, NOTICE_INFO, "validation perplexity %.2f, as before",
                       exp(session->latest.report.loss));
        return;
    }
    session->is_score_wanted = true;
    if (!session->is_scoring)
        evaluate(session, &session->latest, SPLIT_VALID, between);
}

bool scoring_test(Session *session, const Progress *between) {
    TrainingState *state = &session->state;
    return !corpus_split(session->corpus, SPLIT_TEST) || state->test.step == state->step ||
           evaluate(session, &state->test, SPLIT_TEST, between);
}
