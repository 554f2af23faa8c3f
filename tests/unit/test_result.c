/* Which model a run stands for, on made-up validations. */
#include "support.h"

#include "parxl/train/result.h"

#include <math.h>

static uint64_t draws;

/* Of mean 0 and variance 1. */
static double noise(void) {
    double sum = -6;
    for (int i = 0; i < 12; i++) {
        draws = draws * 6364136223846793005U + 1442695040888963407U;
        sum += ldexp((double)(draws >> 11), -53);
    }
    return sum;
}

/* Some parts are harder than others for every model, which must not count as noise. */
static StepScore validation(int64_t step, int parts, double true_loss, double spread) {
    StepScore valid = {step, .part_count = parts};
    for (int i = 0; i < parts; i++) {
        valid.parts[i] = true_loss + i % 3 + spread * noise();
        valid.score.loss += valid.parts[i] / parts;
    }
    return valid;
}

static int earlier_wins(int parts, double true_lead) {
    int wins = 0;
    for (int trial = 0; trial < 2000; trial++) {
        Result result = {.valid = validation(10, parts, 3 - true_lead, 0.1)};
        StepScore last = validation(20, parts, 3, 0.1);
        wins += !result_prefers(&result, &last, true);
    }
    return wins;
}

static void test_the_annealed_model_loses_to_a_lead_and_seldom_to_chance(void **state) {
    (void)state;
    assert_in_range(earlier_wins(SCORE_PARTS, 0), 0, 70);
    assert_in_range(earlier_wins(7, 0), 0, 70);
    assert_in_range(earlier_wins(SCORE_PARTS, 0.15), 1990, 2000);
    assert_int_equal(earlier_wins(3, 2), 2000);
}

/* A kill may leave the result of any later step on disk. */
static void test_a_replay_comes_to_the_same_result(void **state) {
    (void)state;
    enum { STEPS = 8 };
    for (int trial = 0; trial < 500; trial++) {
        StepScore scores[STEPS];
        Result after[STEPS], result = {.valid.step = NO_STEP};
        for (int i = 0; i < STEPS; i++) {
            scores[i] = validation(i, 8, 3 + 0.05 * noise(), 0.1);
            if (result_prefers(&result, &scores[i], i == STEPS - 1))
                result.valid = scores[i];
            after[i] = result;
        }
        for (int killed = 0; killed < STEPS; killed++)
            for (int from = 0; from <= killed; from++) {
                Result again = after[killed];
                for (int i = from; i < STEPS; i++)
                    if (result_prefers(&again, &scores[i], i == STEPS - 1))
                        again.valid = scores[i];
                assert_int_equal(again.valid.step, result.valid.step);
            }
    }
}

static void test_a_run_has_overfitted_only_beyond_the_noise(void **state) {
    (void)state;
    Health health = {.stale = 2, .best_loss = 3, .last_loss = 3.1, .best_training_loss = 1};
    Result result = {.valid = validation(10, 8, 3, 0)};
    StepScore worse = validation(20, 8, 3.1, 0), unlucky = result.valid;
    unlucky.parts[0] += 0.8;
    assert_int_equal(result_trend(&result, &health, &worse), TREND_OVERFITTED);
    assert_int_equal(result_trend(&result, &health, &unlucky), TREND_SOUND);
}

static bool is_at_chance(int rows, double accuracy, double commonest) {
    Result result = {.valid.score.tokens = rows, .test.step = NO_STEP};
    metrics_set(&result.valid.score.metrics, ACCURACY, accuracy);
    metrics_set(&result.valid.score.metrics, COMMONEST_ACCURACY, commonest);
    return result_score_at_chance(&result) != NULL;
}

static void test_chance_is_judged_on_enough_rows_of_several_labels(void **state) {
    (void)state;
    assert_true(is_at_chance(100, 0.9, 0.9));
    assert_false(is_at_chance(100, 0.91, 0.9));
    assert_false(is_at_chance(100, 1, 1));
    assert_false(is_at_chance(10, 0.5, 0.5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_annealed_model_loses_to_a_lead_and_seldom_to_chance),
        cmocka_unit_test(test_a_run_has_overfitted_only_beyond_the_noise),
        cmocka_unit_test(test_chance_is_judged_on_enough_rows_of_several_labels),
        cmocka_unit_test(test_a_replay_comes_to_the_same_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
