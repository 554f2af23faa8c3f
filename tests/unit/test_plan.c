/* The plan under seeded sequences of budgets, keys, stops and changed flags. */
#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/config/settings.h"
#include "parxl/engine/schedule.h"
#include "src/train/recipe.h"
#include "src/train/run_flags.h"

#include <math.h>
#include <stdio.h>

enum { SEQUENCES = 150, MOST_EVENTS = 12, EPOCH_STEPS = 50 };

static Error error;
static uint64_t draws;

static int64_t draw_below(int64_t limit) {
    draws = draws * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(draws >> 33) % limit;
}

static void give(Settings *flags, OptionId id, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.10g", value);
    assert_ok(settings_set(flags, id, text, &error), error);
}

static void start(Plan *plan, const Settings *flags) {
    *plan = (Plan){.asked = *flags, .steps_per_epoch = EPOCH_STEPS};
    assert_ok(settings_preset(&plan->settings, PRESET_QUICK, &error), error);
    plan->settings.epochs = 4;
    settings_overlay(&plan->settings, flags);
    assert_ok(settings_resolve(&plan->settings, &error), error);
    recipe_fit_to_length(&plan->settings, EPOCH_STEPS);
}

static void to_json(Buffer *json, const Plan *plan) {
    settings_to_json(json, &plan->settings, SETTINGS_ALL);
    settings_to_json(json, &plan->asked, SETTINGS_GIVEN);
    buffer_printf(json, "%lld", (long long)plan->changed_at);
}

static void assert_same_plan(const Plan *one, const Plan *other) {
    Buffer texts[2] = {{0}};
    to_json(&texts[0], one);
    to_json(&texts[1], other);
    assert_string_equal(texts[0].data, texts[1].data);
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

/* The plan goes through a checkpoint's text, and then takes the flags. */
static bool resume(Plan *plan, const Settings *flags, int64_t step) {
    Settings *parts[] = {&plan->settings, &plan->asked}, wanted;
    for (int i = 0; i < 2; i++) {
        SettingsSelection selection = i ? SETTINGS_GIVEN : SETTINGS_ALL;
        Buffer json = {0};
        settings_to_json(&json, parts[i], selection);
        assert_ok(settings_from_json(parts[i], json.data, selection, "plan", &error), error);
        buffer_free(&json);
    }
    assert_ok(resume_settings(&wanted, plan, flags, "run", &error), error);
    return plan_apply(plan, (PlanEvent){PLAN_FLAGS, step, flags, .wanted = &wanted}, &error);
}

static void draw_flags(Settings *flags, int64_t step) {
    settings_default(flags);
    if (draw_below(4) == 0)
        give(flags, OPTION_epochs, (double)(1 + draw_below(30)));
    if (draw_below(4) == 0)
        give(flags, OPTION_total_steps,
             (double)(draw_below(3) ? 40 + draw_below(2000) : MAX(step, 40)));
    if (draw_below(3) == 0)
        give(flags, OPTION_budget_minutes, (double)draw_below(20));
    if (draw_below(6) == 0)
        give(flags, OPTION_finish_from, (double)draw_below(2 * step + 100));
    if (draw_below(6) == 0)
        give(flags, OPTION_max_lr, (double)(1 + draw_below(20)) / 1000);
}

/* `stopped` also goes through a stop and a resume with the last flags before each event. */
static void apply_random_event(Plan *plan, Plan *stopped, Settings *last_flags, int64_t step) {
    static Settings flags;
    static Plan before;
    before = *plan;
    assert_ok(resume(stopped, last_flags, step), error);
    PlanEvent event = {(PlanEventKind)draw_below(PLAN_PACE + 1), step,
                       .affordable_steps = (double)draw_below(4000) - 500,
                       .tolerated_steps = (double)draw_below(50)};
    if (event.kind == PLAN_MORE_TIME)
        event.tolerated_steps = 0;
    bool is_done;
    if (event.kind == PLAN_FLAGS) {
        draw_flags(&flags, step);
        is_done = resume(plan, &flags, step);
        assert_int_equal(resume(stopped, &flags, step), is_done);
        if (is_done)
            *last_flags = flags;
    } else {
        is_done = plan_apply(plan, event, &error);
        assert_int_equal(plan_apply(stopped, event, &error), is_done);
    }
    if (!is_done)
        assert_same_plan(plan, &before);
    if (is_done && event.kind == PLAN_EXTEND)
        assert_true(plan_full_steps(plan) > step &&
                    plan_last_step(plan) >= plan_last_step(&before));
}

static void test_any_events_end_annealed_and_a_stop_changes_nothing(void **state) {
    (void)state;
    static Plan plan, stopped, fresh;
    static Settings flags;
    for (uint64_t seed = 0; seed < SEQUENCES; seed++) {
        draws = seed;
        draw_flags(&flags, 0);
        start(&plan, &flags);
        stopped = plan;
        int64_t step = 0;
        double last_share = 1; /* of the peak rate, in the last update that was made */
        for (int64_t events = draw_below(MOST_EVENTS); events >= 0; events--) {
            int64_t left = plan_last_step(&plan) - step;
            int64_t steps = events == 0 || draw_below(4) == 0 ? left : draw_below(left + 1);
            step += steps;
            if (steps)
                last_share = plan_update(&plan, step - 1).lr / schedule_peak(&plan.settings);
            if (events)
                apply_random_event(&plan, &stopped, &flags, step);
            assert_true(plan_last_step(&plan) >= step);
            assert_same_plan(&plan, &stopped);
        }
        StepPlan end = plan_update(&plan, step);
        assert_true(last_share <= 0.25 && fabs(end.lr) < 1e-12);
        assert_true(fabs(end.tau - plan.settings.tau_end) < 1e-9);
        assert_true(fabs(plan.settings.muon_lr / plan.settings.max_lr - 2.5) < 1e-4);

        /* However it came to its length, it is regularised as a new run of that length is. */
        settings_default(&flags);
        give(&flags, OPTION_total_steps, (double)plan_full_steps(&plan));
        start(&fresh, &flags);
        assert_true(plan.settings.embedding_dropout == fresh.settings.embedding_dropout &&
                    plan.settings.dropout_rate == fresh.settings.dropout_rate &&
                    plan.settings.weight_decay == fresh.settings.weight_decay);
    }
}

static void test_what_the_user_gave_outlasts_a_new_length(void **state) {
    (void)state;
    static Plan plan;
    static Settings flags;
    settings_default(&flags);
    give(&flags, OPTION_dropout_rate, 0.07);
    give(&flags, OPTION_weight_decay, 0.5);
    start(&plan, &flags);
    settings_default(&flags);
    give(&flags, OPTION_epochs, 48);
    assert_ok(resume(&plan, &flags, 200), error);
    assert_true(plan.settings.dropout_rate == 0.07 && plan.settings.weight_decay == 0.5 &&
                plan.settings.embedding_dropout == 0);
    assert_int_equal(plan.changed_at, 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_events_end_annealed_and_a_stop_changes_nothing),
        cmocka_unit_test(test_what_the_user_gave_outlasts_a_new_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
