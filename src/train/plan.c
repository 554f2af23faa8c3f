#include "parxl/train/plan.h"

#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/engine/schedule.h"
#include "recipe.h"

#include <math.h>
#include <string.h>

static const double EXTENSION = 1.5;
static const double REHEATING = 0.25; /* of the peak rate */

int64_t plan_full_steps(const Plan *plan) {
    return schedule_total_steps(&plan->settings, plan->steps_per_epoch);
}

int64_t plan_last_step(const Plan *plan) {
    return schedule_last_step(&plan->settings, plan_full_steps(plan));
}

int64_t plan_most_steps(const Plan *plan) {
    return recipe_most_epochs(&plan->settings) * plan->steps_per_epoch;
}

int64_t plan_validation_period(const Plan *plan) {
    return schedule_validation_period(&plan->settings, plan->steps_per_epoch);
}

StepPlan plan_update(const Plan *plan, int64_t step) {
    return schedule_plan(&plan->settings, step, plan_full_steps(plan));
}

bool plan_has_given_length(const Plan *plan) {
    const Settings *asked = &plan->asked;
    return (settings_is_given(asked, OPTION_total_steps) && asked->total_steps) ||
           (settings_is_given(asked, OPTION_epochs) && asked->epochs);
}

static bool has_length_of_budget(const Plan *plan) {
    return plan->settings.budget_minutes > 0 && !plan_has_given_length(plan);
}

bool plan_follows_budget(const Plan *plan) {
    return has_length_of_budget(plan) && !plan->settings.finish_from;
}

bool plan_has_spare_time(const Plan *plan) {
    return plan_follows_budget(plan) && plan_last_step(plan) >= plan_most_steps(plan);
}

/* Where a path matters, the content has been compared. */
static bool is_change(const Settings *before, const Settings *after, OptionId id) {
    if (OPTIONS[id].resume == RESUME_INVOCATION || !OPTIONS[id].commands ||
        option_equal(before, after, id))
        return false;
    return OPTIONS[id].type != TYPE_PATH ||
           (id != OPTION_text && id != OPTION_train_directory && id != OPTION_sp_model_prefix &&
            id != OPTION_teacher &&
            strcmp(path_name(option_field(before, id)), path_name(option_field(after, id))) != 0);
}

void plan_list_changes(Buffer *list, const Settings *before, const Settings *after) {
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (is_change(before, after, id))
            buffer_printf(list, "%s%s %s -> %s", list->size ? ", " : "", OPTIONS[id].name,
                          option_shown(before, id).text, option_shown(after, id).text);
}

bool plan_differs(const Settings *before, const Settings *after) {
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].group != GROUP_RECORDS && is_change(before, after, id))
            return true;
    return false;
}

/* Where a run ends, how it is scored and what it records leave the steps so far as they were. */
static bool changes_recipe(const Settings *before, const Settings *after) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        OptionGroup group = OPTIONS[id].group;
        bool is_aside = group == GROUP_DATA || group == GROUP_EVALUATION ||
                        group == GROUP_RECORDS || id == OPTION_patience || id == OPTION_finish_from;
        if (!is_aside && is_change(before, after, id))
            return true;
    }
    return false;
}

bool plan_reheats(const Plan *before, const Plan *after, int64_t step) {
    return plan_update(after, step).lr / schedule_peak(&after->settings) -
               plan_update(before, step).lr / schedule_peak(&before->settings) >
           REHEATING;
}

/* Else + only takes a finish back. At the plan's last step that would add nothing. */
static bool must_lengthen(const Plan *plan, int64_t step) {
    return !plan->settings.finish_from || step >= plan_full_steps(plan);
}

const char *plan_obstacle(const Plan *plan, PlanEvent event) {
    int64_t finish_from = plan->settings.finish_from;
    if (event.kind == PLAN_FINISH &&
        (event.step == plan_last_step(plan) || (finish_from && finish_from <= event.step)))
        return "the run is finishing already";
    if (event.kind == PLAN_EXTEND && must_lengthen(plan, event.step) &&
        has_length_of_budget(plan) && plan_last_step(plan) >= plan_most_steps(plan))
        return "the text is too small to use more time; --total_steps overrules that";
    return NULL;
}

static void extend(Plan *plan, int64_t step) {
    Settings *settings = &plan->settings;
    if (must_lengthen(plan, step)) {
        double steps = fmin(ceil(EXTENSION * (double)plan_last_step(plan)), MAX_STEPS);
        if (has_length_of_budget(plan)) {
            settings->budget_minutes = fmin(EXTENSION * settings->budget_minutes, MAX_MINUTES);
            steps = fmin(steps, (double)plan_most_steps(plan));
        }
        settings->total_steps = (int64_t)steps;
    }
    settings->finish_from = 0;
}

static void follow_time(Plan *plan, PlanEvent event) {
    bool reopens = event.kind == PLAN_MORE_TIME;
    double left = (double)(plan_last_step(plan) - event.step);
    double most = fmax((double)(plan_most_steps(plan) - event.step), reopens ? 0 : left);
    if (!plan_follows_budget(plan) || (reopens ? most : left) == 0)
        return;
    double fewest = reopens ? PLAN_FEWEST_STEPS : fmin(PLAN_FEWEST_STEPS, left);
    double steps = floor(fmin(fmax(event.affordable_steps, fewest), most));
    if (fabs(steps - left) > (steps == most ? 0 : event.tolerated_steps))
        plan->settings.total_steps = event.step + (int64_t)steps;
}

static void remember_flags(Plan *plan, const Plan *before, const Settings *flags) {
    Settings *asked = &plan->asked;
    /* A larger budget overrules a length that only an earlier command gave. */
    if (plan->settings.budget_minutes > before->settings.budget_minutes) {
        settings_withdraw(asked, OPTION_epochs);
        settings_withdraw(asked, OPTION_total_steps);
    }
    /* It may have moved with max_lr. */
    if (plan->settings.muon_lr != before->settings.muon_lr)
        settings_withdraw(asked, OPTION_muon_lr);
    settings_overlay(asked, flags);
    /* What cannot change keeps the words that first gave it, so the first command stays valid. */
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].resume == RESUME_REFUSED && settings_is_given(&before->asked, id))
            option_copy(asked, &before->asked, id);
}

static void take_flags(Plan *plan, const Plan *before, PlanEvent event) {
    const Settings *old = &before->settings;
    Settings *now = &plan->settings;
    *now = *event.wanted;
    /* A length that a key or the budget has set outlasts a repeated --epochs. */
    if (settings_is_given(&before->asked, OPTION_epochs) && now->epochs == old->epochs &&
        !settings_is_given(&before->asked, OPTION_total_steps) &&
        !settings_is_given(event.flags, OPTION_total_steps))
        now->total_steps = old->total_steps;
    /* Another length takes back a finish that has begun. */
    bool has_other_length = now->epochs != old->epochs || now->total_steps != old->total_steps ||
                            now->budget_minutes != old->budget_minutes;
    if (has_other_length && now->finish_from == old->finish_from && now->finish_from <= event.step)
        now->finish_from = 0;
    remember_flags(plan, before, event.flags);
}

/* The settings that follow from the length are chosen anew, but for those that the user gave. */
static void suit_length(Plan *plan) {
    static const OptionId FOLLOWERS[] = {
        OPTION_dropout_rate, OPTION_embedding_dropout, OPTION_token_dropout,    OPTION_weight_decay,
        OPTION_warmup_steps, OPTION_arch_freeze_steps, OPTION_arch_settle_steps};
    for (size_t i = 0; i < COUNT_OF(FOLLOWERS); i++)
        plan->settings.origins[FOLLOWERS[i]] =
            settings_is_given(&plan->asked, FOLLOWERS[i]) ? ORIGIN_STORED : ORIGIN_FITTED;
    recipe_fit_to_length(&plan->settings, plan->steps_per_epoch);
}

/* A run may end at the step that it is at only if its rate has been annealed to there. */
static bool check_room_to_anneal(const Plan *plan, const Plan *before, int64_t step, Error *error) {
    int64_t last = plan_last_step(plan);
    if (last > step || (last == step && plan_last_step(before) == step))
        return true;
    if (plan_full_steps(plan) > step)
        return error_usage(error,
                           "the run is at step %s, too late to finish from step %s. Give "
                           "--finish_from=%lld to finish now.",
                           format_count(step).text, format_count(plan->settings.finish_from).text,
                           (long long)step);
    return error_usage(
        error,
        "the run is at step %s, and these flags would end it at step %s. Give more "
        "--epochs or --total_steps, or --finish_from=%lld to finish now. Or " WAYS_TO_A_NEW_RUN,
        format_count(step).text, format_count(last).text, (long long)step);
}

bool plan_apply(Plan *plan, PlanEvent event, Error *error) {
    const char *obstacle = plan_obstacle(plan, event);
    if (obstacle)
        return error_usage(error, "%s", obstacle);
    Plan next = *plan;
    if (event.kind == PLAN_FINISH)
        next.settings.finish_from = MAX(event.step, 1);
    else if (event.kind == PLAN_EXTEND)
        extend(&next, event.step);
    else if (event.kind == PLAN_FLAGS)
        take_flags(&next, plan, event);
    else
        follow_time(&next, event);
    if (!check_room_to_anneal(&next, plan, event.step, error))
        return false;
    if (plan_full_steps(&next) != plan_full_steps(plan))
        suit_length(&next);
    if (event.kind != PLAN_PACE && changes_recipe(&plan->settings, &next.settings))
        next.changed_at = event.step;
    next.is_revised |= event.kind != PLAN_PACE && plan_differs(&plan->settings, &next.settings);
    *plan = next;
    return true;
}
