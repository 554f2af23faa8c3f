#include "budget.h"

#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/engine/schedule.h"
#include "parxl/model/cost.h"
#include "recipe.h"

#include <math.h>

enum { FEWEST_STEPS = 10, TIMED_STEPS = 3, MOST_VALIDATIONS = 12 };

/* Shares of the budget. */
static const double TIMING_SHARE = 0.004, PACE_SHARE = 0.04, TOLERATED_SHARE = 0.02;
static const double VALIDATING_SHARE = 0.04, LONGEST_VALIDATION_SHARE = 0.1;

/* Early errors are cheap to mend later, when more is known. */
static const double TOLERATED_SHARE_OF_REST = 0.2;
static const double LONGEST_TIMING_SECONDS = 2;
/* The last plots, sample and files take about as long as so many steps. */
static const double CLOSING_STEPS = 10;
/* Against a step of `sf` repeated: a search's on average, and scoring a token against learning. */
static const double SEARCH_PRICE = 1.1, SCORING_PRICE = 0.5;

static double budget_of(const Session *session) {
    return 60 * session->settings.budget_minutes;
}

static bool is_length_asked(const Settings *asked) {
    return (settings_is_given(asked, OPTION_total_steps) && asked->total_steps) ||
           (settings_is_given(asked, OPTION_epochs) && asked->epochs);
}

bool budget_sets_length(const Session *session) {
    return budget_of(session) > 0 && !is_length_asked(&session->asked);
}

bool budget_steers(const Session *session) {
    return budget_sets_length(session) && !session->settings.finish_from;
}

double budget_spent(const Session *session) {
    return session->pace.spent_before + clock_seconds() - session->start_time -
           session->pace.paused;
}

int64_t budget_most_steps(const Session *session) {
    return recipe_most_epochs(&session->settings) * session->steps_per_epoch;
}

static const Split *split_of(const Session *session, SplitRole role) {
    return corpus_split(session->corpus, role);
}

static double scored_batches(const Session *session, const Settings *settings, SplitRole role) {
    if (!split_of(session, role))
        return 0;
    int64_t all = objective_of(settings)->evaluation_steps(split_of(session, role), settings);
    return (double)(settings->num_eval_steps ? MIN(all, settings->num_eval_steps) : all);
}

/* What is left for steps and for the validations before the last. */
static double seconds_to_train(const Session *session, const Settings *settings, const Pace *pace) {
    double last_scores = 1 + scored_batches(session, settings, SPLIT_TEST) /
                                 scored_batches(session, settings, SPLIT_VALID);
    return budget_of(session) - budget_spent(session) - last_scores * pace->validation_seconds -
           CLOSING_STEPS * pace->step_seconds;
}

/* A model that the run may have, and what it would come to. */
typedef struct {
    Settings settings; /* without the recipe's fitting, which follows from the length */
    Pace pace;
    double tokens; /* trained on */
} Draft;

static bool time_steps(double *seconds, const Session *session, Engine *engine,
                       const Settings *settings, Error *error) {
    Batch batch;
    if (!batch_create(&batch, settings->batch_size, settings->seq_len, error))
        return false;
    double enough = fmin(TIMING_SHARE * budget_of(session), LONGEST_TIMING_SECONDS), began = 0;
    bool ok = true;
    /* The first step touches the memory, and is not timed. */
    for (int64_t step = 0; ok && (step <= TIMED_STEPS || clock_seconds() - began < enough);
         step++) {
        StepResult unused;
        objective_of(settings)->training_batch(split_of(session, SPLIT_TRAIN), settings, step,
                                               &batch);
        engine_step(engine, &batch, &(StepPlan){step, settings->max_lr / 100, 1, false}, &unused);
        if (step == 0)
            began = clock_seconds();
        else
            *seconds = (clock_seconds() - began) / (double)step;
        ok = progress_advance(&session->progress, PHASE_STARTING, NAN, error);
    }
    batch_free(&batch);
    return ok;
}

/* A search soon skips most branches, so it is timed as the stack that it leans to. */
static bool time_model(Pace *pace, const Session *session, Settings settings, Error *error) {
    const Model *teacher = session->teacher ? session->teacher->model : NULL;
    bool searches = !settings.architecture[0] && settings.num_layers > 0;
    if (!engine_check_training(&settings, teacher, error))
        return false;
    if (searches && settings.skip_threshold > 0)
        model_alternating_stack(settings.architecture, settings.num_layers);
    Model *model = model_create(model_shape(&settings), error);
    if (!model)
        return false;
    model_initialize(model, &settings, corpus_token_counts(session->corpus));
    Engine *engine = engine_create(&(EngineSpec){&settings, model, teacher, true}, error);
    bool ok = engine && time_steps(&pace->step_seconds, session, engine, &settings, error);
    engine_free(engine);
    model_free(model);
    /* A search scores its mixture, which has every branch, and one stack or two. */
    pace->validation_seconds = scored_batches(session, &settings, SPLIT_VALID) *
                               settings.eval_batch_size / settings.batch_size * SCORING_PRICE *
                               (searches ? 3 : 1) * pace->step_seconds;
    pace->step_seconds *= searches ? SEARCH_PRICE : 1;
    return ok;
}

static void shorten_validation(Draft *draft, const Session *session) {
    Settings *settings = &draft->settings;
    double batches = scored_batches(session, settings, SPLIT_VALID);
    double each = draft->pace.validation_seconds / batches;
    double affordable = ceil(LONGEST_VALIDATION_SHARE * budget_of(session) / each);
    if (affordable >= batches || settings_is_given(&session->asked, OPTION_num_eval_steps))
        return;
    settings->num_eval_steps = (int64_t)affordable;
    draft->pace.validation_seconds = affordable * each;
}

static void fit_length(Draft *draft, const Session *session, int64_t steps_per_epoch) {
    Settings *settings = &draft->settings;
    const Pace *pace = &draft->pace;
    double extra = floor(VALIDATING_SHARE * budget_of(session) / pace->validation_seconds);
    extra = fmin(extra, MOST_VALIDATIONS - 1);
    double steps = (seconds_to_train(session, settings, pace) - extra * pace->validation_seconds) /
                   pace->step_seconds;
    steps = fmin(fmax(steps, FEWEST_STEPS), (double)recipe_most_epochs(settings) * steps_per_epoch);
    settings->total_steps = (int64_t)steps;
    /* With some slack, or a run that grows a little would validate just before its end. */
    if (!settings_is_given(&session->asked, OPTION_validation_frequency))
        settings->validation_frequency = (int64_t)ceil(steps / (extra + 0.8));
}

static bool make_draft(Draft *draft, const Session *session, Error *error) {
    const Split *training = split_of(session, SPLIT_TRAIN);
    if (!settings_resolve(&draft->settings, error))
        return false;
    Settings fitted = draft->settings;
    recipe_fit(&fitted, training);
    if (!time_model(&draft->pace, session, fitted, error))
        return false;
    int64_t steps_per_epoch = objective_of(&fitted)->epoch_steps(training, &fitted);
    int64_t steps = schedule_total_steps(&fitted, steps_per_epoch);
    shorten_validation(draft, session);
    if (budget_steers(session)) {
        fit_length(draft, session, steps_per_epoch);
        steps = draft->settings.total_steps;
    } else if ((double)steps * draft->pace.step_seconds >
               seconds_to_train(session, &draft->settings, &draft->pace)) {
        steps = 0;
    }
    draft->tokens = (double)steps * fitted.batch_size * fitted.seq_len;
    return true;
}

/* Times each size in turn, up to the first that would see too few tokens. One that does not fit
 * the memory or the ranks is passed over. */
bool budget_plan(Session *session, Error *error) {
    const Split *training = split_of(session, SPLIT_TRAIN);
    Draft chosen = {session->settings, .tokens = 0};
    recipe_take_size(&chosen.settings, 0, training);
    if (!make_draft(&chosen, session, error))
        return false;
    for (int size = 1; chosen.tokens >= recipe_size_tokens(size); size++) {
        Draft larger = {session->settings, .tokens = 0};
        if (!recipe_take_size(&larger.settings, size, training))
            break;
        bool is_made = make_draft(&larger, session, error);
        if (!is_made && error->kind == ERROR_INTERRUPTED)
            return false;
        if (!is_made)
            continue;
        if (larger.tokens < recipe_size_tokens(size))
            break;
        chosen = larger;
    }
    session->settings = chosen.settings;
    session->pace = chosen.pace;
    return true;
}

void budget_announce(const Session *session) {
    const Settings *s = &session->settings;
    if (!(budget_of(session) > 0))
        return;
    Reporter *reporter = session->reporter;
    double left = fmax(budget_of(session) - budget_spent(session), 0);
    double needed =
        (double)(session->total_steps - session->state.step) * session->pace.step_seconds;
    reporter_notice(
        reporter, NOTICE_INFO, "budget: %s of %s left; width %d, %.3g epochs, dropout %g",
        format_duration(left).text, format_duration(budget_of(session)).text, s->d_model,
        (double)session->total_steps / (double)session->steps_per_epoch, s->dropout_rate);
    if (is_length_asked(&session->asked))
        reporter_notice(reporter, needed > left ? NOTICE_WARNING : NOTICE_INFO,
                        "--epochs or --total_steps sets this run's length, not --budget_minutes%s",
                        needed > left ? ", and it will take longer" : "");
    else if (s->finish_from)
        reporter_notice(reporter, NOTICE_INFO,
                        "the run ends early, by --finish_from or the key f; --finish_from=0 gives "
                        "it all of the budget");
    else if (session->total_steps >= budget_most_steps(session))
        reporter_notice(reporter, NOTICE_INFO,
                        "the text is too small to use all of the budget: more than %d epochs "
                        "would only teach it by heart. The run ends in about %s",
                        recipe_most_epochs(s), format_duration(needed).text);
    else if (session->pace.is_short || (needed > left && session->state.step == 0))
        reporter_notice(reporter, NOTICE_WARNING,
                        "too little of the budget is left after reading the text and timing the "
                        "machine. Give more --budget_minutes");
    if (s->num_eval_steps && !settings_is_given(&session->asked, OPTION_num_eval_steps))
        reporter_notice(reporter, NOTICE_INFO,
                        "to fit the budget, scores are of %s batches; `parxl eval` scores it all",
                        format_count(s->num_eval_steps).text);
}

static double pace_seconds(const Session *session) {
    return PACE_SHARE * budget_of(session);
}

void budget_note_step(Session *session) {
    Pace *pace = &session->pace;
    if (!(budget_of(session) > 0))
        return;
    double now = budget_spent(session), seconds = now - pace->noted_at;
    pace->noted_at = now;
    /* A step that spans a suspension, or a score on request, says nothing of the speed. */
    if (pace->step_seconds > 0)
        seconds = fmin(seconds, 10 * pace->step_seconds);
    pace->steps = pace->steps * exp(-seconds / pace_seconds(session)) + 1;
    pace->step_seconds += (seconds - pace->step_seconds) / pace->steps;
}

void budget_note_validation(Session *session, double seconds) {
    session->pace.validation_seconds = seconds;
    session->pace.noted_at = budget_spent(session);
}

/* Each start times the machine anew. The wait for that must not outlast a slice of --max_minutes,
 * nor a plan that is far too short for the budget. */
static bool is_pace_known(const Session *session) {
    double rest = (double)(session->total_steps - session->state.step) * session->pace.step_seconds;
    double wait = fmin(pace_seconds(session), rest / 2), slice = 60 * session->settings.max_minutes;
    return session->state.step >= session->first_step + TIMED_STEPS &&
           session->pace.noted_at - session->pace.planned_at >=
               (slice > 0 ? fmin(wait, slice) : wait) / 2;
}

/* The steps that fit the time that is left, with their validations. */
static double affordable_steps(const Session *session) {
    const Pace *pace = &session->pace;
    double left = seconds_to_train(session, &session->settings, pace);
    int64_t period = schedule_validation_period(&session->settings, session->steps_per_epoch);
    double each = pace->step_seconds + pace->validation_seconds / (double)period;
    double reach = (double)(session->state.step % period) + fmax(left, 0) / each;
    return (left - floor(reach / (double)period) * pace->validation_seconds) / pace->step_seconds;
}

int64_t budget_due_steps(const Session *session) {
    const Pace *pace = &session->pace;
    int64_t step = session->state.step, planned = session->total_steps - step;
    if (!budget_steers(session) || planned == 0 || !is_pace_known(session))
        return session->total_steps;

    double steps = fmax(affordable_steps(session), (double)MIN(planned, FEWEST_STEPS));
    int64_t most = MAX(budget_most_steps(session), session->total_steps);
    if (steps >= (double)(most - step))
        return most;
    double left = seconds_to_train(session, &session->settings, pace);
    double tolerated = fmax(TOLERATED_SHARE * budget_of(session), TOLERATED_SHARE_OF_REST * left);
    bool is_near = fabs(steps - (double)planned) * pace->step_seconds <= tolerated;
    return is_near ? session->total_steps : step + (int64_t)steps;
}

bool budget_plan_more(Session *session, double old_minutes, Error *error) {
    Pace *pace = &session->pace;
    int64_t step = session->state.step, most = budget_most_steps(session);
    if (!budget_sets_length(session))
        return true;
    /* A run of a given length may have overrun the old budget, and still gets the added time. */
    pace->spent_before = fmin(pace->spent_before, 60 * old_minutes);
    if (!budget_steers(session) || step >= most)
        return true;
    if (!(pace->step_seconds > 0) && !time_model(pace, session, session->settings, error))
        return false;
    double steps = affordable_steps(session);
    pace->is_short = steps < FEWEST_STEPS;
    session->settings.total_steps =
        step + (int64_t)fmin(fmax(steps, FEWEST_STEPS), (double)(most - step));
    return true;
}
