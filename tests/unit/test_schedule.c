#include "support.h"

#include "parxl/engine/schedule.h"

#include <math.h>

static Settings settings;

static void start_with(ScheduleKind schedule) {
    settings_default(&settings);
    settings.schedule = schedule;
    settings.max_lr = 0.01;
    settings.warmup_steps = 10;
}

#define assert_near(actual, expected) assert_true(fabs((actual) - (expected)) < 1e-12)

static double lr_at(int64_t step) {
    return schedule_plan(&settings, step, 110).lr;
}

static void test_warm_up_starts_above_zero_and_reaches_the_peak(void **state) {
    (void)state;
    start_with(SCHEDULE_COSINE);
    assert_near(lr_at(0), 0.001);
    assert_near(lr_at(4), 0.005);
    assert_near(lr_at(9), 0.01);
    assert_near(lr_at(10), 0.01);
}

static void test_each_decay_a_quarter_half_and_three_quarters_on(void **state) {
    (void)state;
    static const struct {
        ScheduleKind schedule;
        double lr[3];
    } CASES[] = {
        {SCHEDULE_COSINE, {0.008535533905933, 0.005, 0.001464466094067}},
        {SCHEDULE_LINEAR, {0.0075, 0.005, 0.0025}},
        {SCHEDULE_TRAPEZOID, {0.01, 0.01, 0.005}},
        {SCHEDULE_CONSTANT, {0.01, 0.01, 0.01}},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        start_with(CASES[i].schedule);
        for (int quarter = 0; quarter < 3; quarter++)
            assert_near(lr_at(35 + 25 * quarter), CASES[i].lr[quarter]);
        assert_true(lr_at(109) > 0);
    }
}

static void test_transformer_schedule_ignores_max_lr(void **state) {
    (void)state;
    start_with(SCHEDULE_TRANSFORMER);
    settings.d_model = 64;
    settings.warmup_steps = 16;
    assert_near(lr_at(0), 1.0 / 8 / 64);
    assert_near(lr_at(15), 1.0 / 8 / 4);
    assert_near(lr_at(99), 1.0 / 8 / 10);
}

static void test_any_warm_up_gives_a_usable_rate(void **state) {
    (void)state;
    static const int WARMUPS[] = {0, 1, 109, 110, 111, 5000};
    for (ScheduleKind schedule = 0; schedule < SCHEDULE_COUNT; schedule++) {
        for (size_t i = 0; i < sizeof WARMUPS / sizeof *WARMUPS; i++) {
            start_with(schedule);
            settings.warmup_steps = WARMUPS[i];
            for (int step = 0; step < 110; step++)
                assert_true(lr_at(step) > 0 && lr_at(step) < 0.07);
            assert_true(isfinite(lr_at(110)));
        }
    }
}

static void test_tau_falls_geometrically_and_the_search_starts_on_time(void **state) {
    (void)state;
    start_with(SCHEDULE_COSINE);
    settings.tau_start = 4;
    settings.tau_end = 0.25;
    settings.arch_freeze_steps = 25;
    assert_near(schedule_plan(&settings, 0, 100).tau, 4);
    assert_near(schedule_plan(&settings, 25, 100).tau, 2);
    assert_near(schedule_plan(&settings, 100, 100).tau, 0.25);
    assert_false(schedule_plan(&settings, 24, 100).searches);
    assert_true(schedule_plan(&settings, 25, 100).searches);
}

static void test_total_steps_replaces_epochs(void **state) {
    (void)state;
    start_with(SCHEDULE_COSINE);
    settings.epochs = 1000000;
    assert_int_equal(schedule_total_steps(&settings, 5000), 5000000000);
    settings.total_steps = 7;
    assert_int_equal(schedule_total_steps(&settings, 5000), 7);
}

static void test_an_early_finish_anneals_from_where_the_run_was(void **state) {
    (void)state;
    settings_default(&settings);
    settings.schedule = SCHEDULE_LINEAR;
    settings.warmup_steps = 0;
    settings.max_lr = 1;
    settings.tau_start = 16;
    settings.tau_end = 1;
    settings.finish_from = 500;
    assert_int_equal(schedule_last_step(&settings, 1000), 600);
    assert_near(schedule_plan(&settings, 250, 1000).lr, 0.75);
    assert_near(schedule_plan(&settings, 550, 1000).lr, 0.25);
    assert_near(schedule_plan(&settings, 550, 1000).tau, 2);
    assert_int_equal(schedule_last_step(&settings, 520), 520);
    assert_int_equal(schedule_last_step(&settings, 400), 400);
    settings.finish_from = 1000000;
    assert_int_equal(schedule_last_step(&settings, 9000000), 1001000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_warm_up_starts_above_zero_and_reaches_the_peak),
        cmocka_unit_test(test_each_decay_a_quarter_half_and_three_quarters_on),
        cmocka_unit_test(test_transformer_schedule_ignores_max_lr),
        cmocka_unit_test(test_any_warm_up_gives_a_usable_rate),
        cmocka_unit_test(test_tau_falls_geometrically_and_the_search_starts_on_time),
        cmocka_unit_test(test_total_steps_replaces_epochs),
        cmocka_unit_test(test_an_early_finish_anneals_from_where_the_run_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
