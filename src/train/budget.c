#include "budget.h"

#include "learner.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/engine/schedule.h"
#include "parxl/model/cost.h"
#include "recipe.h"

#include <math.h>

enum { TIMED_STEPS = 3, MOST_VALIDATIONS = 12 };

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
static const double POINTER_PRICE = 1.3; /* of scoring with one against without */

static double whole_seconds(const Budget *budget) {
    return 60 * budget->plan->settings.budget_minutes;
}

double budget_spent(const Budget *budget) {
    return budget->spent_before + clock_seconds() - budget->start_time - budget->paused;
}

static double scored_batches(const Budget *budget, const Settings *settings, SplitRole role) {
    const Split *split = corpus_split(budget->corpus, role);
    int64_t all = split ? objective_of(settings)->evaluation_steps(split, settings) : 0;
    return (double)(settings->num_eval_steps ? MIN(all, settings->num_eval_steps) : all);
}

/* What is left for steps and for the validations before the last. */
static double seconds_to_train(const Budget *budget, const Settings *settings) {
    double last_scores = 1 + scored_batches(budget, settings, SPLIT_TEST) /
                                 scored_batches(budget, settings, SPLIT_VALID);
    return whole_seconds(budget) - budget_spent(budget) - last_scores * budget->validation_seconds -
           CLOSING_STEPS * budget->step_seconds;
}

static bool time_steps(Budget *budget, Learner *learner, const Progress *progress, Error *error) {
    double enough = fmin(TIMING_SHARE * whole_seconds(budget), LONGEST_TIMING_SECONDS), began = 0;
    /* The first step touches the memory, and is not timed. */
    for (int64_t step = 0; step <= TIMED_STEPS || clock_seconds() - began < enough; step++) {
        StepResult unused;
        learner_step(learner, &(StepPlan){step, learner->settings->max_lr / 100, .tau = 1},
                     &unused);
        if (step == 0)
            began = clock_seconds();
        else
            budget->step_seconds = (clock_seconds() - began) / (double)step;
        if (!progress_advance(progress, PHASE_STARTING, NAN, error))
            return false;
    }
    return true;
}

/* A search soon skips most branches, or settles, so it is timed as a stack. */
static bool time_model(Budget *budget, Settings settings, const Progress *progress, Error *error) {
    bool searches = !settings.architecture[0] && settings.num_layers > 0;
    if (!engine_check_training(&settings, budget->teacher, error))
        return false;
    if (searches && (settings.skip_threshold > 0 || settings.arch_settle_steps))
        model_alternating_stack(settings.architecture, settings.num_layers);
    Learner learner;
    bool ok = learner_create(&learner, &settings, budget->corpus, budget->teacher, error);
    if (ok)
        model_initialize(learner.model, &settings, corpus_token_counts(budget->corpus));
    ok = ok && learner_start(&learner, error) && time_steps(budget, &learner, progress, error);
    learner_free(&learner);
    /* Until it settles, a search scores its mixture, which has every branch, and a stack or two. */
    bool stays_mixed = searches && !settings.arch_settle_steps;
    budget->validation_seconds = scored_batches(budget, &settings, SPLIT_VALID) *
                                 settings.eval_batch_size / settings.batch_size * SCORING_PRICE *
                                 (settings.pointer_len ? POINTER_PRICE : 1) *
                                 (stays_mixed ? 3 : 1) * budget->step_seconds;
    budget->step_seconds *= searches ? SEARCH_PRICE : 1;
    return ok;
}

/* A model that the run may have, and what it would come to. */
typedef struct {
    Settings settings; /* without the recipe's fitting, which follows from the length */
    Budget budget;
    double tokens; /* trained on */
} Draft;

static void shorten_validation(Draft *draft) {
    Budget *budget = &draft->budget;
    double batches = scored_batches(budget, &draft->settings, SPLIT_VALID);
    double each = budget->validation_seconds / batches;
    double affordable = ceil(LONGEST_VALIDATION_SHARE * whole_seconds(budget) / each);
    if (affordable >= batches || settings_is_given(&budget->plan->asked, OPTION_num_eval_steps))
        return;
    draft->settings.num_eval_steps = (int64_t)affordable;
    budget->validation_seconds = affordable * each;
}

static int64_t fit_length(Draft *draft, int64_t steps_per_epoch) {
    Settings *settings = &draft->settings;
    const Budget *budget = &draft->budget;
    double extra = floor(VALIDATING_SHARE * whole_seconds(budget) / budget->validation_seconds);
    extra = fmin(extra, MOST_VALIDATIONS - 1);
    double steps = (seconds_to_train(budget, settings) - extra * budget->validation_seconds) /
                   budget->step_seconds;
    steps = fmin(fmax(steps, PLAN_FEWEST_STEPS),
                 (double)recipe_most_epochs(settings) * steps_per_epoch);
    /* With some slack, or a run that grows a little would validate just before its end. */
    if (!settings_is_given(&budget->plan->asked, OPTION_validation_frequency))
        settings->validation_frequency = (int64_t)ceil(steps / (extra + 0.8));
    return settings->total_steps = (int64_t)steps;
}

static bool make_draft(Draft *draft, const Progress *progress, Error *error) {
    Budget *budget = &draft->budget;
    if (!settings_resolve(&draft->settings, error))
        return false;
    Settings fitted = draft->settings;
    int64_t steps_per_epoch = recipe_fit(&fitted, corpus_split(budget->corpus, SPLIT_TRAIN));
    int64_t steps = schedule_total_steps(&fitted, steps_per_epoch);
    if (!time_model(budget, fitted, progress, error))
        return false;
    shorten_validation(draft);
    if (plan_follows_budget(budget->plan))
        steps = fit_length(draft, steps_per_epoch);
    else if ((double)steps * budget->step_seconds > seconds_to_train(budget, &draft->settings))
        steps = 0;
    draft->tokens = (double)steps * fitted.batch_size * fitted.seq_len;
    return true;
}

/* Times each size in turn, up to the first that would see too few tokens. One that does not fit
 * the memory or the ranks is passed over. */
bool budget_choose_size(Settings *settings, Budget *budget, const Progress *progress,
                        Error *error) {
    const Split *training = corpus_split(budget->corpus, SPLIT_TRAIN);
    Draft chosen = {*settings, *budget, 0};
    recipe_take_size(&chosen.settings, 0, training);
    if (!make_draft(&chosen, progress, error))
        return false;
    for (int size = 1; chosen.tokens >= recipe_size_tokens(size); size++) {
        Draft larger = {*settings, *budget, 0};
        if (!recipe_take_size(&larger.settings, size, training))
            break;
        bool is_made = make_draft(&larger, progress, error);
        if (!is_made && error->kind == ERROR_INTERRUPTED)
            return false;
        if (!is_made)
            continue;
        if (larger.tokens < recipe_size_tokens(size))
            break;
        chosen = larger;
    }
    *settings = chosen.settings;
    *budget = chosen.budget;
    return true;
}

void budget_announce(const Budget *budget, int64_t step, const Progress *progress) {
    const Plan *plan = budget->plan;
    const Settings *s = &plan->settings;
    if (!(s->budget_minutes > 0))
        return;
    double left = fmax(whole_seconds(budget) - budget_spent(budget), 0);
    double needed = (double)(plan_last_step(plan) - step) * budget->step_seconds;
    progress_notice(
        progress, NOTICE_INFO, "budget: %s of %s left; width %d, %.3g epochs, dropout %g",
        format_duration(left).text, format_duration(whole_seconds(budget)).text, s->d_model,
        (double)plan_last_step(plan) / (double)plan->steps_per_epoch, s->dropout_rate);
    if (plan_has_given_length(plan))
        progress_notice(progress, needed > left ? NOTICE_WARNING : NOTICE_INFO,
                        "--epochs or --total_steps sets this run's length, not --budget_minutes%s",
                        needed > left ? ", and it will take longer" : "");
    else if (s->finish_from)
        progress_notice(progress, NOTICE_INFO,
                        "the run ends early, by --finish_from or the key f; --finish_from=0 gives "
                        "it all of the budget");
    else if (plan_has_spare_time(plan))
        progress_notice(progress, NOTICE_INFO,
                        "the text is too small to use all of the budget: more than %d epochs "
                        "would only teach it by heart. The run ends in about %s",
                        recipe_most_epochs(s), format_duration(needed).text);
    else if (budget->is_short || (needed > left && step == 0))
        progress_notice(progress, NOTICE_WARNING,
                        "too little of the budget is left after reading the text and timing the "
                        "machine. Give more --budget_minutes");
    if (s->num_eval_steps && !settings_is_given(&plan->asked, OPTION_num_eval_steps))
        progress_notice(progress, NOTICE_INFO,
                        "to fit the budget, scores are of %s batches; `parxl eval` scores it all",
                        format_count(s->num_eval_steps).text);
}

void budget_note_step(Budget *budget) {
    if (!(whole_seconds(budget) > 0))
        return;
    double now = budget_spent(budget), seconds = now - budget->noted_at;
    budget->noted_at = now;
    /* A step that spans a suspension, or a score on request, says nothing of the speed. */
    if (budget->step_seconds > 0)
        seconds = fmin(seconds, 10 * budget->step_seconds);
    budget->steps = budget->steps * exp(-seconds / (PACE_SHARE * whole_seconds(budget))) + 1;
    budget->step_seconds += (seconds - budget->step_seconds) / budget->steps;
    budget->timed_steps++;
}

void budget_note_validation(Budget *budget, double seconds) {
    budget->validation_seconds = seconds;
    budget->noted_at = budget_spent(budget);
}

/* The steps that fit the time that is left, with their validations. */
static double affordable_steps(const Budget *budget, int64_t step) {
    double left = seconds_to_train(budget, &budget->plan->settings);
    int64_t period = plan_validation_period(budget->plan);
    double each = budget->step_seconds + budget->validation_seconds / (double)period;
    double reach = (double)(step % period) + fmax(left, 0) / each;
    return (left - floor(reach / (double)period) * budget->validation_seconds) /
           budget->step_seconds;
}

/* Each start times the machine anew. The wait for that must not outlast a slice of --max_minutes,
 * nor a plan that is far too short for the budget. */
static bool is_pace_known(const Budget *budget, int64_t step) {
    double rest = (double)(plan_last_step(budget->plan) - step) * budget->step_seconds;
    double wait = fmin(PACE_SHARE * whole_seconds(budget), rest / 2);
    double slice = 60 * budget->plan->settings.max_minutes;
    return budget->timed_steps >= TIMED_STEPS &&
           budget->noted_at - budget->planned_at >= (slice > 0 ? fmin(wait, slice) : wait) / 2;
}

bool budget_pace(PlanEvent *event, const Budget *budget, int64_t step) {
    if (!plan_follows_budget(budget->plan) || !is_pace_known(budget, step))
        return false;
    double tolerated =
        fmax(TOLERATED_SHARE * whole_seconds(budget),
             TOLERATED_SHARE_OF_REST * seconds_to_train(budget, &budget->plan->settings));
    *event = (PlanEvent){PLAN_PACE, step, .affordable_steps = affordable_steps(budget, step),
                         .tolerated_steps = tolerated / budget->step_seconds};
    return true;
}

bool budget_more_time(PlanEvent *event, Budget *budget, int64_t step, double old_minutes,
                      const Progress *progress, Error *error) {
    const Plan *plan = budget->plan;
    *event = (PlanEvent){.kind = PLAN_MORE_TIME, .step = step};
    /* A run of a given length may have overrun the old budget, and still gets the added time. */
    if (!plan_has_given_length(plan))
        budget->spent_before = fmin(budget->spent_before, 60 * old_minutes);
    if (!plan_follows_budget(plan) || step >= plan_most_steps(plan))
        return true;
    if (!(budget->step_seconds > 0) && !time_model(budget, plan->settings, progress, error))
        return false;
    event->affordable_steps = affordable_steps(budget, step);
    budget->is_short = event->affordable_steps < PLAN_FEWEST_STEPS;
    return true;
}
