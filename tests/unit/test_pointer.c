/* The pointer in scores and in the sampler, and the fit of its numbers. test_reference.c compares
 * its scores with PyTorch's. */
#include "support_model.h"

#include "parxl/base/random.h"
#include "src/engine/pointer_fit.h"
#include "src/engine/pointer_pass.h"
#include "src/infer/sampler.h"

#include <math.h>
#include <stdlib.h>

enum { VOCABULARY = 23, LENGTH = 5, MOST_ROWS = 4, TEXT = 1800 };

static const PointerNumbers NUMBERS = {4, 0.3F, 0.5F};

static Model *pointing_model(const char *flags, int window) {
    Model *model = draw_weights(
        tiny_model("%s pointer_len=%d eval_batch_size=%d", flags, window, MOST_ROWS), 1);
    pointer_store(model, NUMBERS);
    return model;
}

/* The summed loss of the first `count` targets of a text that is cut into rows of `columns`. */
static double text_loss(Model *model, const int32_t *text, int count, int columns) {
    Engine *engine = engine_for(model, NULL);
    Error error;
    PointerPass *pass = pointer_pass_create(engine, settings_of(model), &error);
    assert_ok(pass, error);
    Totals parts[SCORE_PARTS] = {0};
    int32_t inputs[MOST_ROWS * LENGTH], targets[MOST_ROWS * LENGTH];
    pointer_pass_begin(pass, pointer_of(model, model->shape.pointer_len), false, parts);
    for (int column = 0; column < columns; column += LENGTH) {
        Batch batch = {CEIL_DIV(count, columns), LENGTH, inputs, targets, .starts_rows = !column};
        for (int i = 0; i < batch.rows * LENGTH; i++) {
            int at = i / LENGTH * columns + column + i % LENGTH;
            inputs[i] = text[at];
            targets[i] = at < count ? text[at + 1] : BATCH_NO_TARGET;
        }
        engine_score(engine, &batch, NULL, parts);
        pointer_pass_add(pass, &batch, 0);
    }
    pointer_pass_end(pass);
    pointer_pass_free(pass);
    engine_free(engine);
    return parts[0].loss + parts[1].loss + parts[2].loss + parts[3].loss;
}

/* The loss of a target is what it adds to that of the text before it. Were a score to depend on a
 * later token, or on its own target, these would be no probabilities. */
static void test_a_targets_probabilities_sum_to_one_whatever_follows(void **state) {
    (void)state;
    Model *model = pointing_model("cutoffs=5,12", 9);
    int32_t text[64];
    static const int PLACES[] = {0, 1, 14, 15, 16, 31, 43};
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        int place = PLACES[i];
        draw_text(text, COUNT_OF(text), model);
        double before = place ? text_loss(model, text, place, 15) : 0, total = 0;
        for (int32_t id = 0; id < VOCABULARY; id++) {
            for (int later = place + 1; later < (int)COUNT_OF(text); later++)
                text[later] = id;
            total += exp(before - text_loss(model, text, place + 1, 15));
        }
        assert_close(total, 1, "the sum of a target's probabilities");
    }
    model_free(model);
}

/* Without attention a state is the same in any row. Rows of 450 and more outgrow their room. */
static void test_rows_and_threads_do_not_change_a_score(void **state) {
    (void)state;
    static const int WINDOWS[] = {1, 30, 200, 700}, COLUMNS[] = {450, 600, 905};
    int32_t text[TEXT + 100];
    for (size_t i = 0; i < COUNT_OF(WINDOWS); i++) {
        Model *model = pointing_model("architecture=f", WINDOWS[i]);
        draw_text(text, COUNT_OF(text), model);
        double in_one_row = text_loss(model, text, TEXT - 1, TEXT);
        for (size_t j = 0; j < COUNT_OF(COLUMNS); j++) {
            settings_of(model)->threads = 1 + (int)j;
            assert_true(fabs(text_loss(model, text, TEXT - 1, COLUMNS[j]) - in_one_row) < 1e-3);
        }
        model_free(model);
    }
}

static Sampler *prompted(const Model *model, const int32_t *text, int count) {
    Error error;
    Sampler *sampler = sampler_create(model, 100, &error);
    assert_ok(sampler, error);
    sampler_feed(sampler, text, 1);
    sampler_feed_prompt(sampler, text + 1, count - 1);
    return sampler;
}

static void check_sampler(const char *flags, int window, int count) {
    Model *model = pointing_model(flags, window);
    int32_t text[101];
    draw_text(text, COUNT_OF(text), model);
    Sampler *sampler = prompted(model, text, count);
    double before = count > 1 ? text_loss(model, text, count - 1, 100) : 0, total = 0;
    assert_true(fabs(text_loss(model, text, count, 100) - before +
                     sampler_log_probability(sampler, text[count])) < TOLERANCE);
    sampler_feed(sampler, text, 3);
    for (int32_t id = 0; id < VOCABULARY; id++)
        total += exp((double)sampler_log_probability(sampler, id));
    assert_close(total, 1, "the sum of the sampler's probabilities");
    sampler_free(sampler);
    model_free(model);
}

static void test_the_sampler_continues_a_prompt_as_it_is_scored(void **state) {
    (void)state;
    EACH_PATH(check_sampler("mem_len=100 cutoffs=5,12", 9, 1),
              check_sampler("mem_len=100 cutoffs=5,12", 9, 2),
              check_sampler("mem_len=100 cutoffs=5,12", 9, 40),
              check_sampler("mem_len=100 norm=post", 70, 99),
              check_sampler("mem_len=100 architecture=sf cutoffs=9", 500, 90))
}

/* Without blocks, only the pointer could make the chances after a token depend on what it wrote. */
static void test_the_sampler_does_not_point_at_its_own_tokens(void **state) {
    (void)state;
    Model *model = pointing_model("num_layers=0", 4);
    Sampler *sampler = prompted(model, (int32_t[]){0, 3, 4, 9, 3}, 5);
    float pointed_at = sampler_log_probability(sampler, 4);
    float written = sampler_log_probability(sampler, 8);
    sampler_feed(sampler, (int32_t[]){8, 3, 8, 3, 8, 3}, 6);
    assert_close(sampler_log_probability(sampler, 4), pointed_at, "the prompt's token");
    assert_close(sampler_log_probability(sampler, 8), written, "the sample's token");
    sampler_restart(sampler);
    sampler_feed(sampler, &(int32_t){3}, 1);
    assert_true(sampler_log_probability(sampler, 4) < pointed_at - 1);
    sampler_free(sampler);
    model_free(model);
}

/* Made-up targets, on which the softmax and the pointer each stake all on one token. At the
 * sharpness number `right_try`, the pointer is right as often as `truth` gives it a share. */
static PointerNumbers refit_made_up(int groups, PointerNumbers truth, int right_try,
                                    PointerNumbers held) {
    FitGroup *made = memory_array(groups, sizeof *made);
    float *losses = zero_floats((size_t)groups * POINTER_PLACES);
    assert_non_null(made);
    for (int i = 0; i < groups * POINTER_PLACES; i++) {
        FitGroup *group = &made[i / POINTER_PLACES];
        float total = expf(3 - 9 * (float)random_uniform(1, i));
        bool is_right = random_uniform(2, i) < pointer_share(truth, (PointerSums){.total = total});
        losses[i] = is_right ? 30 : 0;
        group->losses = group->losses ? group->losses : losses + i;
        for (int try = 0; try < FIT_TRIES; try++)
            group->sums[try][group->count] =
                (PointerSums){total, is_right && try == right_try ? total : 0, 0};
        group->count++;
    }
    Error error;
    Pool *pool = pool_create(2, &error);
    assert_ok(pool, error);
    PointerNumbers found = pointer_fit(made, groups, held, pool);
    pool_free(pool);
    free(losses);
    free(made);
    return found;
}

static PointerNumbers fit_made_up(int groups, PointerNumbers truth, int right_try) {
    return refit_made_up(groups, truth, right_try, (PointerNumbers){0});
}

static void test_a_fitted_pointer_stays_unless_it_does_harm(void **state) {
    (void)state;
    const PointerNumbers held = {FIT_SHARPNESSES[7], -1, 0.3F};
    PointerNumbers kept = refit_made_up(3, held, 7, held);
    assert_memory_equal(&kept, &held, sizeof held);
    assert_true(refit_made_up(0, held, 7, held).sharpness == held.sharpness);
    assert_true(refit_made_up(3, held, -1, held).sharpness == 0);
    assert_true(refit_made_up(FIT_GROUPS, held, -1, held).sharpness == 0);
    assert_true(refit_made_up(FIT_GROUPS, held, 2, held).sharpness == FIT_SHARPNESSES[2]);
}

static void test_the_fit_finds_the_numbers_behind_the_targets(void **state) {
    (void)state;
    static const PointerNumbers TRUTHS[] = {{1, -3, 0.3F}, {1, 2, 0.9F}, {1, -0.5F, 0.5F}};
    for (int i = 0; i < (int)COUNT_OF(TRUTHS); i++) {
        PointerNumbers found = fit_made_up(FIT_GROUPS, TRUTHS[i], 4 * i + 1);
        assert_true(found.sharpness == FIT_SHARPNESSES[4 * i + 1]);
        assert_true(fabsf(found.bias - TRUTHS[i].bias) < 0.2);
        assert_true(fabsf(found.slope - TRUTHS[i].slope) < 0.08);
    }
    assert_true(fit_made_up(FIT_GROUPS, (PointerNumbers){1, -1, -0.5F}, 3).slope > 0);
}

static void test_a_pointer_that_does_not_gain_is_turned_off(void **state) {
    (void)state;
    assert_true(fit_made_up(FIT_GROUPS, NUMBERS, -1).sharpness == 0);
    assert_true(fit_made_up(1, NUMBERS, -1).sharpness == 0);
    assert_true(fit_made_up(0, NUMBERS, -1).sharpness == 0);
}

static void test_few_targets_fit_few_numbers(void **state) {
    (void)state;
    for (int numbers = 0; numbers <= 3; numbers++) {
        int groups = 5 + 10 * numbers, usual_try = 4;
        PointerNumbers one = fit_made_up(groups, (PointerNumbers){1, -1, 0.3F}, usual_try);
        PointerNumbers other = fit_made_up(groups, (PointerNumbers){1, 2, 0.9F}, usual_try);
        assert_true(one.sharpness > 0);
        assert_int_equal(one.bias != other.bias, numbers >= 1);
        assert_int_equal(fit_made_up(groups, NUMBERS, 7).sharpness > 0, numbers >= 2);
        assert_int_equal(one.slope != other.slope, numbers >= 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_targets_probabilities_sum_to_one_whatever_follows),
        cmocka_unit_test(test_rows_and_threads_do_not_change_a_score),
        cmocka_unit_test(test_the_sampler_continues_a_prompt_as_it_is_scored),
        cmocka_unit_test(test_the_sampler_does_not_point_at_its_own_tokens),
        cmocka_unit_test(test_a_fitted_pointer_stays_unless_it_does_harm),
        cmocka_unit_test(test_the_fit_finds_the_numbers_behind_the_targets),
        cmocka_unit_test(test_a_pointer_that_does_not_gain_is_turned_off),
        cmocka_unit_test(test_few_targets_fit_few_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
