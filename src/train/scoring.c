#include "scoring.h"

#include "parxl/engine/schedule.h"
#include "saving.h"

#include <math.h>

/* Records a score only if it is whole. */
static bool evaluate(Session *session, Score *score, SplitRole role, const Progress *between) {
    ScoreReport report;
    Error interruption;
    session->is_scoring = true;
    bool is_whole = evaluator_score(&session->evaluator, &report,
                                    corpus_split(session->corpus, role), between, &interruption);
    session->is_scoring = session->is_score_wanted = false;
    if (!is_whole)
        return false;
    if (!isfinite(report.loss))
        return session_end(session, ENDING_DIVERGED);
    *score = (Score){session->position.step, report};
    session->saving.is_stale = true;
    ScoredSplit validation = score == &session->latest ? SCORED_ON_REQUEST : SCORED_VALID;
    reporter_score(session->reporter, role == SPLIT_TEST ? SCORED_TEST : validation, &report);
    return true;
}

bool scoring_validation_is_due(const Session *session) {
    int64_t step = session->position.step;
    int64_t period = schedule_validation_period(&session->settings, session->steps_per_epoch);
    return step > 0 && session->position.valid.step != step &&
           (step == session->total_steps || step % period == 0);
}

bool scoring_validate(Session *session, const Progress *between) {
    if (!evaluate(session, &session->position.valid, SPLIT_VALID, between))
        return false;
    session->latest = session->position.valid;
    saving_offer_best(session);
    return session->ending == ENDING_NONE;
}

void scoring_validate_on_request(Session *session, const Progress *between) {
    if (session->latest.step == session->position.step) {
        reporter_event(session->reporter, NOTICE_INFO, "validation perplexity %.2f, as before",
                       exp(session->latest.report.loss));
        return;
    }
    session->is_score_wanted = true;
    if (!session->is_scoring)
        evaluate(session, &session->latest, SPLIT_VALID, between);
}

bool scoring_test(Session *session, const Progress *between) {
    Position *position = &session->position;
    return !corpus_split(session->corpus, SPLIT_TEST) || position->test.step == position->step ||
           evaluate(session, &position->test, SPLIT_TEST, between);
}
