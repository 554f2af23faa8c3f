/* Made-up courses of a loss, and what they are judged to be. */
#include "support.h"

#include "parxl/train/health.h"

static const double BLIND = 5.5, FREQUENCIES = 3;

typedef struct {
    Health health;
    int64_t step;
    bool may_forget;
} Course;

/* Returns how many of the steps it survived. */
static int hold(Course *course, int steps, double loss, double frequency_loss) {
    int done = 0;
    while (done < steps &&
           health_step(&course->health, (HealthReading){++course->step, loss, frequency_loss, BLIND,
                                                        course->may_forget}))
        done++;
    return done;
}

static Course learned(void) {
    Course course = {.health = health_start(0)};
    for (int i = 0; i < 200; i++)
        hold(&course, 1, FREQUENCIES - i / 100.0, FREQUENCIES);
    return course;
}

static void validate(Course *course, double training_loss, double loss) {
    assert_int_equal(hold(course, 10, training_loss, FREQUENCIES), 10);
    assert_true(health_validation(&course->health,
                                  (HealthReading){course->step, loss, .blind_loss = BLIND}, false));
}

static void test_lone_spikes_never_add_up(void **state) {
    (void)state;
    Course course = learned();
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(hold(&course, 1 + i % 2, 1e6, FREQUENCIES), 1 + i % 2);
        assert_false(health_is_troubled(&course.health));
        hold(&course, 3, 1, FREQUENCIES);
    }
    assert_true(course.health.sound_step == course.step - 1);
}

static void test_a_loss_that_stays_up_ends_the_run(void **state) {
    (void)state;
    const double losses[] = {FREQUENCIES, BLIND, 100};
    for (int i = 0; i < 3; i++) {
        Course course = learned();
        hold(&course, 1, BLIND, FREQUENCIES);
        assert_int_equal(hold(&course, 100, losses[i], FREQUENCIES), 48);
        /* Step 201 showed that the weights of step 200 are bad. */
        assert_true(course.health.trouble_step == 201 && course.health.sound_step == 199);
    }
}

static void test_what_only_looks_like_it_does_not(void **state) {
    (void)state;
    Course harder_text = learned(), under_a_cost = learned(),
           inherited = {.health = health_start(0)};
    assert_int_equal(hold(&harder_text, 500, 6, 7), 500);
    Course patternless_text = learned();
    assert_int_equal(hold(&patternless_text, 500, 2.3, 2.3), 500);
    under_a_cost.may_forget = true;
    assert_int_equal(hold(&under_a_cost, 500, FREQUENCIES, FREQUENCIES), 500);
    assert_int_equal(hold(&inherited, 500, 2 * BLIND, FREQUENCIES), 500);
}

static void test_trends(void **state) {
    (void)state;
    Course course = learned();
    validate(&course, 1, 1.5);
    validate(&course, 1, 1.4);
    validate(&course, 0.9, 1.43);
    assert_int_equal(health_trend(&course.health), TREND_SOUND);
    assert_false(health_is_out_of_patience(&course.health, 2));
    validate(&course, 0.8, 1.43);
    assert_int_equal(health_trend(&course.health), TREND_OVERFITTED);
    assert_true(course.health.best_step == 220 && health_is_out_of_patience(&course.health, 2));
    validate(&course, 1.3, 1.7);
    assert_int_equal(health_trend(&course.health), TREND_WORSENED);
    validate(&course, 0.7, 1.39);
    assert_int_equal(health_trend(&course.health), TREND_SOUND);
}

static void test_a_reheated_run_may_recover_but_answers_to_its_best_at_the_end(void **state) {
    (void)state;
    Course course = learned();
    validate(&course, 1, 1.5);
    validate(&course, 1, 1.4);
    health_reheat(&course.health, course.step);
    validate(&course, 1.3, 1.7);
    validate(&course, 1.2, 1.6);
    assert_false(health_is_out_of_patience(&course.health, 1));
    validate(&course, 1.2, 1.61);
    assert_int_equal(health_trend(&course.health), TREND_SOUND);
    assert_true(health_is_out_of_patience(&course.health, 1));

    Course overfitted = course, ended = course, recovered = course;
    validate(&ended, 1.1, 1.5);
    validate(&overfitted, 0.5, 1.8);
    assert_int_equal(health_trend(&overfitted.health), TREND_OVERFITTED);
    assert_true(overfitted.health.best_step == 220);
    HealthReading last = {ended.step + 1, 1.43, .blind_loss = BLIND};
    assert_true(health_validation(&ended.health, last, true));
    assert_int_equal(health_trend(&ended.health), TREND_WORSENED);
    assert_false(health_is_out_of_patience(&ended.health, 2));
    validate(&ended, 1.1, 1.42);
    assert_true(health_is_out_of_patience(&ended.health, 2));
    validate(&recovered, 0.9, 1.3);
    validate(&recovered, 0.8, 1.5);
    assert_int_equal(health_trend(&recovered.health), TREND_OVERFITTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lone_spikes_never_add_up),
        cmocka_unit_test(test_a_loss_that_stays_up_ends_the_run),
        cmocka_unit_test(test_what_only_looks_like_it_does_not),
        cmocka_unit_test(test_trends),
        cmocka_unit_test(test_a_reheated_run_may_recover_but_answers_to_its_best_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
