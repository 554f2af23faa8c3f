/* The training loop, and the requests that it serves on the way.
 *
 * What is due is always worked out from session->position, so a run that was stopped or killed at
 * any point picks up the work that is left. The functions here return false once there is an
 * `ending`. */
#include "parxl/train/session.h"

#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/store/checkpoints.h"
#include "parxl/train/sample.h"
#include "parxl/train/saving.h"
#include "parxl/train/schedule.h"

#include <math.h>

static const double PAUSE_POLL_SECONDS = 0.02;
static const double ESTIMATE_AFTER_SECONDS = 3;
static const double LONG_RUN_SECONDS = 3600;

static bool serve_requests(Session *session);

static bool end(Session *session, Ending ending) {
    if (session->ending == ENDING_NONE)
        session->ending = ending;
    return false;
}

static bool between_batches(void *context, Phase phase, double fraction) {
    Session *session = context;
    bool goes_on = serve_requests(session);
    reporter_phase(session->reporter, phase, fraction);
    return goes_on;
}

/* Records a score only if it is whole. */
static bool evaluate(Session *session, Score *score, SplitRole role) {
    Progress progress = {.advance = between_batches, .context = session};
    ScoreReport report;
    Error interruption;
    session->is_scoring = true;
    bool is_whole = evaluator_score(&session->evaluator, &report,
                                    corpus_split(session->corpus, role), &progress, &interruption);
    session->is_scoring = session->is_score_wanted = false;
    if (!is_whole)
        return false;
    if (!isfinite(report.loss))
        return end(session, ENDING_DIVERGED);
    *score = (Score){session->position.step, report};
    session->saving.is_stale = true;
    ScoredSplit validation = score == &session->latest ? SCORED_ON_REQUEST : SCORED_VALID;
    reporter_score(session->reporter, role == SPLIT_TEST ? SCORED_TEST : validation, &report);
    return true;
}

/* It is logged, but competes for no best model: that would make the files depend on the keys. */
static void evaluate_on_request(Session *session) {
    if (session->latest.step == session->position.step) {
        reporter_event(session->reporter, NOTICE_INFO, "validation perplexity %.2f, as before",
                       exp(session->latest.report.loss));
        return;
    }
    session->is_score_wanted = true;
    if (!session->is_scoring)
        evaluate(session, &session->latest, SPLIT_VALID);
}

static void show_sample(Session *session) {
    reporter_phase(session->reporter, PHASE_SAMPLING, NAN);
    Buffer text = {0};
    Error error;
    if (sample_preview(&text, session->model, corpus_tokenizer(session->corpus), ++session->samples,
                       &error))
        reporter_sample(session->reporter, buffer_text(&text));
    else
        reporter_event(session->reporter, NOTICE_WARNING, "%s", error.message);
    buffer_free(&text);
}

/* Every invocation makes a step before its time is up, so that slices of any length add up. */
static bool is_out_of_time(const Session *session) {
    double limit = 60 * session->settings.max_minutes;
    return limit > 0 && session->position.step > session->first_step &&
           clock_seconds() - session->start_time >= limit;
}

static bool serve_once(Session *session) {
    Requests *requests = session->requests;
    if (requests_take(requests, REQUEST_CHECKPOINT))
        saving_keep_checkpoint(session);
    if (requests_take(requests, REQUEST_PLOTS))
        reporter_plot(session->reporter);
    if (requests_take(requests, REQUEST_SAMPLE))
        show_sample(session);
    if (requests_has(requests, REQUEST_STOP))
        return end(session, ENDING_REQUESTED);
    if (is_out_of_time(session))
        return end(session, ENDING_OUT_OF_TIME);
    if (requests_take(requests, REQUEST_EVALUATE))
        evaluate_on_request(session);
    return session->ending == ENDING_NONE;
}

/* Returns at once, unless the run is paused. */
static bool serve_requests(Session *session) {
    while (serve_once(session)) {
        bool is_paused = requests_has(session->requests, REQUEST_PAUSE);
        if (is_paused != session->is_paused)
            reporter_set_state(session->reporter, is_paused ? RUN_PAUSED : RUN_RUNNING);
        session->is_paused = is_paused;
        if (!is_paused || session->is_score_wanted)
            return true;
        reporter_phase(session->reporter, PHASE_TRAINING, NAN);
        /* A pause may last long, and the disk may have been mended. */
        if (!session->is_scoring && saving_is_due(session))
            saving_checkpoint(session);
        clock_sleep(PAUSE_POLL_SECONDS);
    }
    return false;
}

static void announce_time(Session *session) {
    int64_t step = session->position.step;
    double seconds = session->step_seconds / (double)(step - session->first_step) *
                     (double)(session->total_steps - step);
    bool is_long = seconds > LONG_RUN_SECONDS;
    reporter_event(session->reporter, is_long ? NOTICE_WARNING : NOTICE_INFO,
                   "at this speed the other %s steps take about %s%s",
                   format_count(session->total_steps - step).text, format_duration(seconds).text,
                   is_long ? "; --total_steps plans a shorter run, and a stop loses nothing" : "");
}

static bool take_step(Session *session) {
    Position *position = &session->position;
    reporter_phase(session->reporter, PHASE_TRAINING, NAN);
    double began = clock_seconds();
    StepPlan plan = schedule_plan(&session->settings, position->step, session->total_steps);
    split_training_batch(corpus_split(session->corpus, SPLIT_TRAIN), &session->settings,
                         position->step, &session->batch);
    StepResult result;
    bool is_finite = engine_step(session->engine, &session->batch, &plan, &result);
    position->step++;
    if (!is_finite)
        return end(session, ENDING_DIVERGED);
    position->tau = result.tau;
    session->saving.is_stale = true;

    double seconds = clock_seconds() - began;
    reporter_step(session->reporter, &(StepReport){.step = position->step,
                                                   .loss = result.loss,
                                                   .lr = plan.lr,
                                                   .tau = result.tau,
                                                   .grad_norm = result.grad_norm,
                                                   .seconds = seconds,
                                                   .mixture = session_mixture(session)});
    bool is_announced = session->step_seconds >= ESTIMATE_AFTER_SECONDS;
    session->step_seconds += seconds;
    if (!is_announced && session->step_seconds >= ESTIMATE_AFTER_SECONDS &&
        position->step < session->total_steps)
        announce_time(session);
    return true;
}

static bool validation_is_due(const Session *session) {
    int64_t step = session->position.step, every = session->settings.validation_frequency;
    return step > 0 && session->position.valid.step != step &&
           (step == session->total_steps || step % (every ? every : session->steps_per_epoch) == 0);
}

static bool validate(Session *session) {
    if (!evaluate(session, &session->position.valid, SPLIT_VALID))
        return false;
    session->latest = session->position.valid;
    saving_offer_best(session);
    return session->ending == ENDING_NONE;
}

static bool finish(Session *session) {
    Position *position = &session->position;
    if (corpus_split(session->corpus, SPLIT_TEST) && position->test.step != position->step &&
        !evaluate(session, &position->test, SPLIT_TEST))
        return false;
    return end(session, ENDING_FINISHED);
}

/* One turn of the loop. */
static bool advance(Session *session) {
    int64_t step = session->position.step, stop_at = session->settings.stop_at_step;
    if (validation_is_due(session) && !validate(session))
        return false;
    if (step == session->total_steps)
        return finish(session);
    if (stop_at && step >= stop_at)
        return end(session, ENDING_AT_STEP);
    if (saving_is_due(session))
        saving_checkpoint(session);
    return serve_requests(session) && take_step(session);
}

static bool explain_divergence(const Session *session, Error *error) {
    char last_good[PATH_SIZE] = "none";
    if (session->saving.step != NO_STEP &&
        !checkpoint_path(last_good, session->folder.path, session->saving.step, error))
        return false;
    const Settings *settings = &session->settings;
    return error_set(error,
                     "training diverged at step %s: the loss, a gradient or a weight is not "
                     "finite. None of that was saved.\nLast good checkpoint: %s\n"
                     "To carry on from there, run the command again with a lower --max_lr (now "
                     "%g)%s%s. Add --skip_restore to start afresh.",
                     format_count(session->position.step).text, last_good, settings->max_lr,
                     settings->opt_name == OPTIMIZER_MUON ? " and --muon_lr" : "",
                     settings->global_clipnorm > 0 ? "" : ", or with --global_clipnorm=1");
}

/* The checkpoint that says "finished" comes last: until it is there, a rerun does the rest. */
static bool save_finished_run(Session *session) {
    if (!saving_final_model(session)) {
        Error failure = session->saving.failure;
        saving_checkpoint(session);
        session->saving.failure = failure;
        return false;
    }
    reporter_set_state(session->reporter, RUN_FINISHED);
    session->position.is_finished = true;
    if (!requests_take(session->requests, REQUEST_CHECKPOINT))
        return saving_checkpoint(session);
    saving_keep_checkpoint(session);
    return !session->saving.has_failed;
}

static bool save_stopped_run(Session *session) {
    if ((session->saving.is_stale || session->saving.has_failed) && !saving_checkpoint(session))
        return false;
    reporter_set_state(session->reporter, RUN_STOPPED);
    return true;
}

bool session_train(Session *session, Error *error) {
    while (advance(session))
        continue;
    if (session->ending == ENDING_FINISHED
            ? save_finished_run(session)
            : session->ending != ENDING_DIVERGED && save_stopped_run(session))
        return true;
    if (session->ending == ENDING_DIVERGED)
        return explain_divergence(session, error);
    return error_set(error, "the last save, at step %s, failed: %s Then run the command again.",
                     format_count(session->position.step).text, session->saving.failure.message);
}
