/* The training loop, with its validations and the requests of keys and signals. What is due is
 * always worked out from session->state, so a run that was stopped or killed at any point picks up
 * the work that is left, and a request changes what the model learns only through the settings. The
 * parts return false once there is an `ending`. */
#include "loop.h"

#include "amend.h"
#include "baseline.h"
#include "budget.h"
#include "parxl/base/clock.h"
#include "parxl/engine/schedule.h"
#include "parxl/infer/sample_text.h"
#include "reporting.h"
#include "saving.h"

#include <math.h>

static bool serve_requests(Session *session);

/* An evaluation may be long, so requests are served between its batches too. */
static bool between_batches(void *context, Phase phase, double fraction) {
    Session *session = context;
    bool goes_on = serve_requests(session);
    reporter_phase(session->reporter, phase, fraction);
    return goes_on;
}

/* A scheduled validation chooses a search's stack anew, on an eighth of the tokens that were
 * trained on since the one before: about a fortieth of the time. The test text only scores that
 * stack. */
static Choosing choosing_for(Session *session, const StepScore *score) {
    const Settings *s = &session->settings;
    TrainingState *state = &session->state;
    int64_t steps = MIN(state->step, schedule_validation_period(s, session->steps_per_epoch));
    if (score == &state->valid)
        return (Choosing){&state->choice, (double)steps * (double)session->step_tokens / 8};
    return (Choosing){score == &state->test ? &state->choice : NULL, 0};
}

/* Records a score only if it is whole. */
static bool evaluate(Session *session, StepScore *score, SplitRole role) {
    Score report;
    Error interruption;
    Progress between = {.advance = between_batches, .context = session};
    session->is_scoring = true;
    bool is_whole =
        evaluator_score_choice(&session->evaluator, &report, corpus_split(session->corpus, role),
                               choosing_for(session, score), &between, &interruption);
    session->is_scoring = session->is_score_wanted = false;
    if (!is_whole)
        return false;
    TrainingState *state = &session->state;
    HealthReading reading = {state->step, report.loss,
                             .blind_loss = baseline_blind_loss(&session->settings)};
    if (!isfinite(report.loss) ||
        (score == &state->valid &&
         !health_validation(&state->health, reading, state->step == session->total_steps)))
        return session_end(session, ENDING_DIVERGED);
    *score = (StepScore){session->state.step, report};
    session->saving.is_stale = true;
    ScoredSplit validation = score == &session->latest ? SCORED_ON_REQUEST : SCORED_VALID;
    reporter_score_choice(session->reporter, role == SPLIT_TEST ? SCORED_TEST : validation, &report,
                          score == &state->valid ? state->choice.stacks[0] : NULL);
    return true;
}

static bool validation_is_due(const Session *session) {
    int64_t step = session->state.step;
    int64_t period = schedule_validation_period(&session->settings, session->steps_per_epoch);
    return step > 0 && session->state.valid.step != step &&
           (step == session->total_steps || step % period == 0);
}

/* A scheduled validation, which competes for the best model. */
static bool validate(Session *session) {
    double began = budget_spent(session);
    if (!evaluate(session, &session->state.valid, SPLIT_VALID))
        return false;
    budget_note_validation(session, budget_spent(session) - began);
    session->latest = session->state.valid;
    saving_offer_best(session);
    reporting_health(session);
    return session->ending == ENDING_NONE;
}

/* It is logged, but competes for no best model: that would make the files depend on the keys. */
static void validate_on_request(Session *session) {
    if (session->latest.step == session->state.step) {
        bool is_encoder = objective_is_encoder(session->settings.objective);
        reporter_event(session->reporter, NOTICE_INFO, "validation %s %s, as before",
                       headline_name(is_encoder),
                       headline_text(is_encoder, session->latest.report.loss).text);
        return;
    }
    session->is_score_wanted = true;
    if (!session->is_scoring)
        evaluate(session, &session->latest, SPLIT_VALID);
}

static bool score_test_text(Session *session) {
    TrainingState *state = &session->state;
    return !corpus_split(session->corpus, SPLIT_TEST) || state->test.step == state->step ||
           evaluate(session, &state->test, SPLIT_TEST);
}

static const double PAUSE_POLL_SECONDS = 0.02;

static void show_sample(Session *session, const char *prompt) {
    if (objective_is_encoder(session->settings.objective)) {
        reporter_event(session->reporter, NOTICE_INFO, "an encoder writes no text");
        return;
    }
    reporter_phase(session->reporter, PHASE_SAMPLING, NAN);
    Buffer text = {0};
    Error error;
    if (sample_preview(&text, engine_scored_model(session->engine),
                       corpus_tokenizer(session->corpus), prompt,
                       session->settings.tokenizer == TOKENIZER_BYTE, ++session->samples, &error))
        reporter_sample(session->reporter, buffer_text(&text));
    else
        reporter_event(session->reporter, NOTICE_WARNING, "%s", error.message);
    buffer_free(&text);
}

/* Every invocation makes a step before its time is up, so that slices of any length add up. */
static bool is_out_of_time(const Session *session) {
    double limit = 60 * session->settings.max_minutes;
    return limit > 0 && session->state.step > session->first_step &&
           clock_seconds() - session->start_time >= limit;
}

static bool serve_once(Session *session) {
    Requests *requests = session->requests;
    if (requests_take(requests, REQUEST_CHECKPOINT))
        saving_keep_checkpoint(session);
    if (requests_take(requests, REQUEST_PLOTS))
        reporter_plot(session->reporter);
    char prompt[REQUEST_PROMPT_SIZE];
    if (requests_take_sample(requests, prompt))
        show_sample(session, prompt);
    if (requests_has(requests, REQUEST_STOP))
        return session_end(session, ENDING_REQUESTED);
    if (is_out_of_time(session))
        return session_end(session, ENDING_OUT_OF_TIME);
    if (requests_take(requests, REQUEST_EVALUATE))
        validate_on_request(session);
    return session->ending == ENDING_NONE;
}

/* A pause lets an evaluation run to its end if a request waits for that. */
static bool is_evaluation_awaited(Session *session) {
    return session->is_score_wanted || (session->is_scoring && amend_is_waiting(session));
}

/* Returns at once, unless the run is paused. */
static bool serve_requests(Session *session) {
    while (serve_once(session)) {
        bool is_paused = requests_has(session->requests, REQUEST_PAUSE);
        if (is_paused != session->is_paused)
            reporter_set_state(session->reporter, is_paused ? RUN_PAUSED : RUN_RUNNING);
        session->is_paused = is_paused;
        if (!is_paused || is_evaluation_awaited(session))
            return true;
        reporter_phase(session->reporter, PHASE_TRAINING, NAN);
        /* A pause may last long, and the disk may have been mended. */
        if (!session->is_scoring && saving_is_due(session))
            saving_checkpoint(session);
        if (!session->is_scoring)
            amend_serve(session);
        double began = clock_seconds();
        clock_sleep(PAUSE_POLL_SECONDS);
        session->pace.paused += clock_seconds() - began;
    }
    return false;
}

/* False once the run has blown up. */
static bool judge_step(Session *session, const StepResult *result) {
    Health *health = &session->state.health;
    bool was_troubled = health_is_troubled(health);
    bool is_alive = health_step(health, baseline_step_reading(session, result));
    if (health_is_troubled(health) != was_troubled)
        reporting_health(session);
    return is_alive;
}

static bool update(Session *session) {
    const Settings *settings = &session->settings;
    TrainingState *state = &session->state;
    reporter_phase(session->reporter, PHASE_TRAINING, NAN);
    double began = clock_seconds();

    StepPlan plan = schedule_plan(settings, state->step, session->planned_steps);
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
    if (!judge_step(session, &result))
        return session_end(session, ENDING_DIVERGED);
    budget_note_step(session);
    reporting_probe(session);
    return true;
}

static bool is_trained(const Session *session) {
    return session->state.step == session->total_steps || amend_is_out_of_patience(session);
}

static bool advance(Session *session) {
    int64_t step = session->state.step, stop_at = session->settings.stop_at_step;

    if (validation_is_due(session) && !validate(session))
        return false;
    amend_serve(session);
    if (is_trained(session)) {
        if (!score_test_text(session))
            return false;
        amend_serve(session); /* + may have come meanwhile */
        if (is_trained(session))
            return session_end(session, ENDING_FINISHED);
    }
    if (stop_at && step >= stop_at) {
        if (session->spec.validates_at_stop)
            validate_on_request(session);
        return session_end(session, ENDING_AT_STEP);
    }
    if (saving_is_due(session))
        saving_checkpoint(session);
    return serve_requests(session) && update(session);
}

void session_train(Session *session) {
    while (advance(session))
        continue;
}
