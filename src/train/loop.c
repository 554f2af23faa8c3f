/* The training loop, with its validations and the requests of keys and signals. What is due is
 * always worked out from the plan, the state and the result, so a run that was stopped or killed at
 * any point picks up the work that is left. The parts return false once there is an `ending`. */
#include "trainer.h"

#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/infer/completion.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double PAUSE_POLL_SECONDS = 0.02;

/* What lasts only as long as this start of the run. */
typedef struct {
    Trainer trainer;
    Error *error; /* for ENDING_FAILED */
    int64_t first_step;
    StepScore latest; /* validation, scheduled or requested */
    bool is_paused;
    bool is_score_wanted;  /* the evaluation under way was asked for, and ignores a pause */
    bool is_scoring_other; /* it is of the result's weights, so the run's own cannot be used */
    uint64_t samples;      /* drawn on request */
} Loop;

static bool end(Trainer *trainer, Ending ending) {
    if (trainer->ending == ENDING_NONE)
        trainer->ending = ending;
    return false;
}

/* Scores */

static bool serve_requests(Loop *loop);

/* An evaluation may be long, so requests are served between its batches too. */
static bool between_batches(void *context, Phase phase, double fraction) {
    Loop *loop = context;
    bool goes_on = serve_requests(loop);
    reporter_phase(loop->trainer.spec.reporter, phase, fraction);
    return goes_on;
}

static bool evaluate(Loop *loop, StepScore *score, Scoring scoring) {
    Trainer *trainer = &loop->trainer;
    trainer->is_scoring = true;
    loop->is_scoring_other = scoring.other != NULL;
    bool is_whole = learner_score(&trainer->learner, score, scoring,
                                  &(Progress){.advance = between_batches, .context = loop});
    trainer->is_scoring = loop->is_score_wanted = loop->is_scoring_other = false;
    trainer->saving.is_stale |= is_whole;
    return is_whole && (isfinite(score->score.loss) || end(trainer, ENDING_DIVERGED));
}

/* A validation chooses a search's stack anew, on an eighth of the tokens that were trained on since
 * the one before: about a fortieth of the time. */
static Scoring validation_at(const Trainer *trainer, int64_t step, Choice *choice,
                             PointerSource pointer) {
    double steps = (double)MIN(step, plan_validation_period(&trainer->plan));
    double tokens = steps * (double)learner_step_tokens(&trainer->learner) / 8;
    return (Scoring){SPLIT_VALID, pointer, .choosing = {choice, tokens}};
}

/* For a score of the result: its weights, unless they are the learner's. */
static Scoring of_result(const Trainer *trainer, Scoring scoring) {
    Model *model = trainer->result.model;
    if (memcmp(model->weights, engine_scored_model(trainer->learner.engine)->weights,
               model->size * sizeof(float)) != 0)
        scoring.other = model;
    return scoring;
}

static bool validation_is_due(const Trainer *trainer) {
    int64_t step = trainer->state.step;
    return step > 0 && trainer->state.valid.step != step &&
           (step == plan_last_step(&trainer->plan) ||
            step % plan_validation_period(&trainer->plan) == 0);
}

/* A scheduled validation, whose weights may become the result. */
static bool validate(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    TrainingState *state = &trainer->state;
    double began = budget_spent(&trainer->budget);
    StepScore valid = {.step = state->step};
    if (!evaluate(loop, &valid,
                  validation_at(trainer, state->step, &state->choice, POINTER_FIT_AND_KEEP)))
        return false;
    bool is_last = state->step == plan_last_step(&trainer->plan);
    bool is_result = result_prefers(&trainer->result, &valid, is_last);
    HealthReading reading = {state->step, valid.score.loss,
                             .blind_loss = baseline_blind_loss(&trainer->plan.settings)};
    if (!health_validation(&state->health, reading, is_last))
        return end(trainer, ENDING_DIVERGED);
    if (is_result)
        health_set_best(&state->health, valid.step, valid.score.loss);
    state->valid = loop->latest = valid;
    reporting_score(&trainer->reporting, SCORED_VALID, &valid.score);
    budget_note_validation(&trainer->budget, budget_spent(&trainer->budget) - began);
    if (is_result)
        saving_new_result(trainer);
    reporting_health(&trainer->reporting, false);
    return trainer->ending == ENDING_NONE;
}

/* It is logged, but never becomes the result: that would make the files depend on the keys. */
static void validate_on_request(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    StepScore valid = {.step = trainer->state.step};
    if (loop->latest.step == valid.step) {
        bool shows_loss = objective_traits(&trainer->plan.settings)->shows_loss;
        reporter_event(trainer->spec.reporter, NOTICE_INFO, "validation %s %s, as before",
                       headline_name(shows_loss),
                       headline_text(shows_loss, loop->latest.score.loss).text);
        return;
    }
    loop->is_score_wanted = true;
    if (trainer->is_scoring ||
        !evaluate(loop, &valid, (Scoring){SPLIT_VALID, .pointer = POINTER_FIT_FOR_SCORE}))
        return;
    loop->latest = valid;
    reporting_score(&trainer->reporting, SCORED_ON_REQUEST, &valid.score);
}

/* So that it stays unless it is beaten on the text, and in the way, that the run validates now. */
static bool rescore_result(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    Result *result = &trainer->result;
    StepScore valid = {.step = result->valid.step};
    Scoring scoring = validation_at(trainer, valid.step, &result->choice, POINTER_AS_STORED);
    if (!evaluate(loop, &valid, of_result(trainer, scoring)))
        return false;
    result->valid = valid;
    result->test.step = NO_STEP;
    result_keep_stack(result, &trainer->plan.settings);
    result->fingerprint = trainer->learner.fingerprint;
    result->is_saved = false;
    if (valid.step <= trainer->state.step)
        health_set_best(&trainer->state.health, valid.step, valid.score.loss);
    bool shows_loss = objective_traits(&trainer->plan.settings)->shows_loss;
    reporter_event(trainer->spec.reporter, NOTICE_INFO,
                   "the best model, of step %s, is scored again: validation %s %s",
                   format_count(valid.step).text, headline_name(shows_loss),
                   headline_text(shows_loss, valid.score.loss).text);
    return true;
}

static bool test_result(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    Result *result = &trainer->result;
    StepScore test = {.step = result->valid.step};
    if (!corpus_split(trainer->corpus, SPLIT_TEST) || trainer->state.test.step == test.step)
        return true;
    Scoring scoring = {SPLIT_TEST, POINTER_AS_STORED, .choosing = {&result->choice, 0}};
    if (!evaluate(loop, &test, of_result(trainer, scoring)))
        return false;
    trainer->state.test = result->test = test;
    result->is_saved = false;
    reporting_score(&trainer->reporting, SCORED_TEST, &test.score);
    reporting_health(&trainer->reporting, false);
    return true;
}

/* Changes of the plan */

/* Whether the validation at this step has ended the run, whatever its length. */
static bool is_out_of_patience(const Trainer *trainer) {
    const TrainingState *state = &trainer->state;
    return state->valid.step == state->step &&
           health_is_out_of_patience(&state->health, trainer->plan.settings.patience);
}

/* A change is announced and saved before the next step. */
static bool change_plan(Loop *loop, PlanEvent event, const char *reason) {
    Trainer *trainer = &loop->trainer;
    Plan *plan = &trainer->plan, before = *plan;
    Error refusal;
    if (!plan_apply(plan, event, &refusal) ||
        (event.kind == PLAN_PACE && plan_last_step(plan) == plan_last_step(&before)))
        return true;
    reporter_event(trainer->spec.reporter, NOTICE_INFO, "%s",
                   event.kind == PLAN_PACE && plan_has_spare_time(plan)
                       ? "planned anew; the text is too small to use all of the budget"
                       : reason);
    reporting_changes(&trainer->reporting, &before);
    if (plan_reheats(&before, plan, event.step))
        health_reheat(&trainer->state.health, event.step);
    trainer->budget.planned_at = budget_spent(&trainer->budget);
    saving_note_new_plan(trainer);
    saving_checkpoint(trainer);
    return trainer->ending == ENDING_NONE &&
           (learner_renew_settings(&trainer->learner, loop->error) || end(trainer, ENDING_FAILED));
}

static PlanEvent event_of_key(const Trainer *trainer, Request key) {
    return (PlanEvent){key == REQUEST_FINISH ? PLAN_FINISH : PLAN_EXTEND,
                       .step = trainer->state.step};
}

/* Declines the key if it cannot be met, and else leaves it posted. */
static bool is_key_waiting(Trainer *trainer, Request key) {
    if (!requests_has(trainer->spec.requests, key))
        return false;
    const char *obstacle =
        trainer->spec.is_stage ? "a trial keeps its length, so that the scores compare"
        : is_out_of_patience(trainer)
            ? "the run is out of patience; a rerun with a larger --patience goes on"
            : plan_obstacle(&trainer->plan, event_of_key(trainer, key));
    if (obstacle && requests_take(trainer->spec.requests, key))
        reporter_event(trainer->spec.reporter, NOTICE_WARNING, "%s", obstacle);
    return !obstacle;
}

static bool serve_key(Loop *loop, Request key, const char *reason) {
    Trainer *trainer = &loop->trainer;
    return !is_key_waiting(trainer, key) || !requests_take(trainer->spec.requests, key) ||
           change_plan(loop, event_of_key(trainer, key), reason);
}

/* Only between steps, and outside an evaluation. */
static bool update_plan(Loop *loop) {
    PlanEvent pace;
    return serve_key(loop, REQUEST_FINISH, "finishing on request; + takes that back") &&
           serve_key(loop, REQUEST_EXTEND, "extended on request") &&
           (!budget_pace(&pace, &loop->trainer.budget, loop->trainer.state.step) ||
            change_plan(loop, pace, "planned anew, to keep to the budget"));
}

/* Requests */

static bool write_sample(Buffer *text, const Trainer *trainer, const Model *model,
                         const char *prompt, uint64_t seed, Error *error) {
    return sample_preview(text, model, corpus_tokenizer(trainer->corpus), prompt,
                          trainer->plan.settings.tokenizer == TOKENIZER_BYTE, seed, error);
}

static void show_sample(Loop *loop, const char *prompt) {
    Trainer *trainer = &loop->trainer;
    Reporter *reporter = trainer->spec.reporter;
    if (!objective_traits(&trainer->plan.settings)->writes_text) {
        reporter_event(reporter, NOTICE_INFO, "an encoder writes no text");
        return;
    }
    reporter_phase(reporter, PHASE_SAMPLING, NAN);
    Buffer text = {0};
    Error error;
    if (write_sample(&text, trainer, engine_scored_model(trainer->learner.engine), prompt,
                     ++loop->samples, &error))
        reporter_sample(reporter, buffer_text(&text));
    else
        reporter_event(reporter, NOTICE_WARNING, "%s", error.message);
    buffer_free(&text);
}

/* Every start makes a step before its time is up, so that slices of any length add up. */
static bool is_out_of_time(const Loop *loop) {
    const Trainer *trainer = &loop->trainer;
    double limit = 60 * trainer->plan.settings.max_minutes;
    return limit > 0 && trainer->state.step > loop->first_step &&
           clock_seconds() - trainer->budget.start_time >= limit;
}

static bool serve_once(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    Requests *requests = trainer->spec.requests;
    char prompt[REQUEST_PROMPT_SIZE];
    if (!loop->is_scoring_other && requests_take(requests, REQUEST_CHECKPOINT))
        saving_keep_checkpoint(trainer);
    if (requests_take(requests, REQUEST_PLOTS))
        reporter_plot(trainer->spec.reporter);
    if (requests_take_sample(requests, prompt))
        show_sample(loop, prompt);
    if (requests_has(requests, REQUEST_STOP))
        return end(trainer, ENDING_REQUESTED);
    if (is_out_of_time(loop))
        return end(trainer, ENDING_OUT_OF_TIME);
    if (!loop->is_scoring_other && requests_take(requests, REQUEST_EVALUATE))
        validate_on_request(loop);
    return trainer->ending == ENDING_NONE;
}

/* A pause lets an evaluation run to its end if a request waits for that. */
static bool is_evaluation_awaited(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    return loop->is_score_wanted ||
           (trainer->is_scoring &&
            (is_key_waiting(trainer, REQUEST_FINISH) || is_key_waiting(trainer, REQUEST_EXTEND))) ||
           (loop->is_scoring_other && requests_has(trainer->spec.requests, REQUEST_CHECKPOINT));
}

/* Returns at once, unless the run is paused. */
static bool serve_requests(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    while (serve_once(loop)) {
        bool is_paused = requests_has(trainer->spec.requests, REQUEST_PAUSE);
        if (is_paused != loop->is_paused)
            reporter_set_state(trainer->spec.reporter, is_paused ? RUN_PAUSED : RUN_RUNNING);
        loop->is_paused = is_paused;
        if (!is_paused || is_evaluation_awaited(loop))
            return true;
        reporter_phase(trainer->spec.reporter, PHASE_TRAINING, NAN);
        /* A pause may last long, and the disk may have been mended. */
        if (!trainer->is_scoring && saving_is_due(trainer))
            saving_checkpoint(trainer);
        if (!trainer->is_scoring && !update_plan(loop))
            return false;
        double began = clock_seconds();
        clock_sleep(PAUSE_POLL_SECONDS);
        trainer->budget.paused += clock_seconds() - began;
    }
    return false;
}

/* Steps */

/* False once the run has blown up. */
static bool judge_step(Trainer *trainer, const StepResult *result) {
    const Learner *learner = &trainer->learner;
    const Settings *s = learner->settings;
    Health *health = &trainer->state.health;
    HealthReading reading = baseline_reading(learner, result);
    reading.step = trainer->state.step;
    reading.may_forget = learner->model->is_supernet && (s->cost_weight > 0 || s->target_cost > 0);
    bool was_troubled = health_is_troubled(health), is_alive = health_step(health, reading);
    if (health_is_troubled(health) != was_troubled)
        reporting_health(&trainer->reporting, false);
    return is_alive;
}

static bool make_step(Trainer *trainer) {
    TrainingState *state = &trainer->state;
    reporter_phase(trainer->spec.reporter, PHASE_TRAINING, NAN);
    double began = clock_seconds();
    StepPlan update = plan_update(&trainer->plan, state->step);
    StepResult result;
    bool is_finite = learner_step(&trainer->learner, &update, &result);
    state->step++;
    if (!is_finite)
        return end(trainer, ENDING_DIVERGED);

    state->tau = result.tau;
    state->test.step = NO_STEP;
    trainer->saving.is_stale = true;
    reporting_step(&trainer->reporting, &update, &result, clock_seconds() - began);
    if (!judge_step(trainer, &result))
        return end(trainer, ENDING_DIVERGED);
    budget_note_step(&trainer->budget);
    reporting_probe(&trainer->reporting);
    return true;
}

static bool is_trained(const Trainer *trainer) {
    return trainer->state.step == plan_last_step(&trainer->plan) || is_out_of_patience(trainer);
}

/* A run that begins at this step has logged the score already. */
static bool stop_at_share(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    StepScore valid = {.step = trainer->state.step};
    if (trainer->spec.stop_share > 0 && loop->latest.step != valid.step) {
        if (!evaluate(loop, &valid, (Scoring){SPLIT_VALID, .pointer = POINTER_FIT_FOR_SCORE}))
            return false;
        loop->latest = valid;
        if (valid.step > loop->first_step)
            reporting_score(&trainer->reporting, SCORED_ON_REQUEST, &valid.score);
    }
    return end(trainer, ENDING_AT_STEP);
}

static bool has_made_its_share(const Trainer *trainer) {
    double steps = trainer->spec.stop_share * (double)plan_last_step(&trainer->plan);
    return trainer->spec.stops_early &&
           trainer->state.step >= MAX((int64_t)(steps + 1e-3), steps > 0);
}

static bool advance(Loop *loop) {
    Trainer *trainer = &loop->trainer;
    int64_t stop_at = trainer->plan.settings.stop_at_step;
    if ((validation_is_due(trainer) && !validate(loop)) || !update_plan(loop))
        return false;
    /* + may come while the test text is scored. */
    if (is_trained(trainer) && (!test_result(loop) || !update_plan(loop)))
        return false;
    if (is_trained(trainer))
        return end(trainer, ENDING_FINISHED);
    if (has_made_its_share(trainer))
        return stop_at_share(loop);
    if (stop_at && trainer->state.step >= stop_at)
        return end(trainer, ENDING_AT_STEP);
    if (saving_is_due(trainer))
        saving_checkpoint(trainer);
    return serve_requests(loop) && make_step(trainer);
}

/* The whole run */

static bool train(Loop *loop, Buffer *sample, Error *error) {
    Trainer *trainer = &loop->trainer;
    const Settings *settings = &trainer->plan.settings;
    loop->first_step = trainer->state.step;
    if (!result_needs_rescoring(&trainer->result, trainer->learner.fingerprint) ||
        rescore_result(loop))
        while (advance(loop))
            continue;
    bool is_finished = trainer->ending == ENDING_FINISHED;
    if (is_finished && objective_traits(settings)->writes_text) {
        if (!write_sample(sample, trainer, trainer->result.model, "", (uint64_t)settings->seed,
                          error))
            buffer_printf(sample, "%s", error->message);
        reporter_sample(trainer->spec.reporter, buffer_text(sample));
    }
    if (is_finished && trainer->state.step < plan_last_step(&trainer->plan))
        reporter_plot(trainer->spec.reporter);
    return trainer->ending != ENDING_FAILED && saving_conclude(trainer, error);
}

static void hand_over(RunOutcome *outcome, const Loop *loop) {
    const Trainer *trainer = &loop->trainer;
    outcome->ending = trainer->ending;
    memcpy(outcome->run_dir, trainer->run_dir, sizeof outcome->run_dir);
    outcome->plan = trainer->plan;
    outcome->result = trainer->result;
    outcome->state = trainer->state;
    outcome->latest = loop->latest;
    outcome->folder = trainer->folder;
    if (!trainer->corpus)
        return;
    const Tokenizer *tokenizer = corpus_tokenizer(trainer->corpus);
    const Confusions *confusions = &trainer->result.valid.confusions;
    for (const struct Confusion *at = confusions->items; at < confusions->items + confusions->count;
         at++)
        if (MAX(at->label, at->taken_for) < tokenizer_label_count(tokenizer))
            buffer_printf(&outcome->confusions, "%s x %s taken for %s\n",
                          format_count(at->rows).text, tokenizer_label(tokenizer, at->label),
                          tokenizer_label(tokenizer, at->taken_for));
    buffer_printf(&outcome->cautions, "%s", corpus_warnings(trainer->corpus));
    outcome->knows_text = tokenizer_knows_text(tokenizer);
}

static bool end_early(Reporter *reporter, const Error *error) {
    bool is_stopped = error->kind == ERROR_INTERRUPTED;
    if (!is_stopped) {
        /* For the log alone: the caller tells the user. */
        reporter_set_headless(reporter, false);
        reporter_notice(reporter, NOTICE_WARNING, "%s", error->message);
    }
    reporter_set_state(reporter, is_stopped ? RUN_STOPPED : RUN_FAILED);
    return is_stopped;
}

bool run_train(RunOutcome *outcome, const RunSpec *spec, Error *error) {
    memset(outcome, 0, sizeof *outcome);
    Loop *loop = memory_array(1, sizeof *loop);
    if (!loop)
        return error_out_of_memory(error, "the run") || end_early(spec->reporter, error);
    Trainer *trainer = &loop->trainer;
    loop->error = error;
    trainer->spec = *spec;
    trainer->progress = reporter_progress(spec->reporter);
    trainer->budget = (Budget){&trainer->plan, .start_time = clock_seconds()};
    trainer->reporting = (Reporting){spec->reporter, &trainer->plan, &trainer->learner,
                                     &trainer->state, .result = &trainer->result};
    bool ok = trainer_start(trainer, error);
    loop->latest = trainer->state.valid;
    if (!ok || trainer->ending == ENDING_ALREADY_FINISHED)
        run_folder_undo(&trainer->folder);
    if (ok && trainer->ending == ENDING_ALREADY_FINISHED)
        reporter_set_state(spec->reporter, RUN_FINISHED);
    else
        ok = (ok && train(loop, &outcome->sample, error)) || end_early(spec->reporter, error);
    hand_over(outcome, loop);
    learner_free(&trainer->learner);
    model_file_free(trainer->teacher);
    corpus_free(trainer->corpus);
    free(loop);
    return ok;
}

void run_outcome_free(RunOutcome *outcome) {
    result_free(&outcome->result);
    buffer_free(&outcome->sample);
    buffer_free(&outcome->cautions);
    buffer_free(&outcome->confusions);
    run_folder_close(&outcome->folder);
}
