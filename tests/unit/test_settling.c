/* Blocks that settle on one branch, against the fixed stack of those branches. */
#include "support_model.h"

#include "parxl/engine/schedule.h"
#include "parxl/model/cost.h"
#include "parxl/model/layout.h"
#include "parxl/model/route.h"

#include <math.h>

static void set_mixture(Model *model, int block, double attention, double feed_forward) {
    float *logits = model->weights + model->layout->blocks[block].arch_logits;
    logits[BRANCH_ATTENTION] = (float)log(attention);
    logits[BRANCH_FEED_FORWARD] = (float)log(feed_forward);
    logits[BRANCH_IDENTITY] = (float)log(1 - attention - feed_forward);
}

static void assert_letters(const Model *model, const char *expected, int open) {
    Setting_PATTERN letters;
    model_architecture(letters, model);
    assert_string_equal(letters, expected);
    assert_int_equal(model_open_blocks(model), open);
}

static void test_the_surest_blocks_settle_first_and_get_the_room(void **state) {
    (void)state;
    Model *model = tiny_model("num_layers=4 target_cost=0.5");
    set_mixture(model, 0, 0.1, 0.5);
    set_mixture(model, 1, 0.9, 0.05);
    set_mixture(model, 2, 0.6, 0.3);
    set_mixture(model, 3, 0.2, 0.7);
    route_settle(model, settings_of(model), 0.89);
    assert_letters(model, "fssf", 3);
    route_settle(model, settings_of(model), 0.4);
    assert_letters(model, "-s-f", 0);
    model_free(model);
}

static void test_identity_needs_a_cost_as_its_reason(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"target_cost=0", "fs"}, {"target_cost=9", "fs"}, {"cost_weight=0.1", "--"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Model *model = tiny_model("num_layers=2 %s", CASES[i][0]);
        set_mixture(model, 0, 0.1, 0.2);
        set_mixture(model, 1, 0.2, 0.1);
        route_settle(model, settings_of(model), 0.5);
        assert_letters(model, CASES[i][1], 0);
        model_free(model);
    }
}

static void test_the_block_that_is_least_against_attention_keeps_it(void **state) {
    (void)state;
    static const char *const CASES[][2] = {{"target_cost=0", "fsff"},
                                           {"target_cost=0.55", "-s-f"},
                                           {"target_cost=0.01", "----"},
                                           {"cost_weight=0.1", "ffff"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Model *model = tiny_model("num_layers=4 %s", CASES[i][0]);
        for (int block = 0; block < 4; block++)
            set_mixture(model, block, block == 1 ? 0.1 : 0.01, block == 3 ? 0.9 : 0.6);
        route_settle(model, settings_of(model), 0);
        assert_letters(model, CASES[i][1], 0);
        model_free(model);
    }
}

static void test_the_ends_are_pulled_and_the_blocks_between_are_not(void **state) {
    (void)state;
    Model *model = tiny_model("num_layers=4 arch_lr=1");
    for (int block = 0; block < 4; block++)
        set_mixture(model, block, block < 2 ? 0.4 : 0.5, block < 2 ? 0.5 : 0.4);
    route_settle(model, settings_of(model), 1);
    assert_letters(model, "sfsf", 4);
    model_free(model);
}

static void test_every_block_has_settled_within_the_target_when_it_is_due(void **state) {
    (void)state;
    for (int seed = 0; seed < 12; seed++) {
        double target = 0.1 * seed;
        Model *model = draw_weights(
            tiny_model("num_layers=5 arch_freeze_steps=2 arch_settle_steps=4 target_cost=%g "
                       "tau_is_trainable=%s opt_name=%s",
                       target, seed % 2 ? "true" : "false", seed % 3 ? "adam" : "ftrl"),
            (uint64_t)seed);
        Engine *engine = engine_for(model, NULL);
        Setting_PATTERN letters;
        for (int step = 0; step < 9; step++) {
            Batch batch = drawn_batch(model, step);
            StepPlan plan = schedule_plan(settings_of(model), step, 9);
            assert_true(engine_step(engine, &batch, &plan, &(StepResult){0}));
            batch_free(&batch);
            if (step < 2)
                assert_int_equal(model_open_blocks(model), 5);
            if (step == 5)
                model_architecture(letters, model);
            if (step >= 5)
                assert_letters(model, letters, 0);
        }
        assert_true(!target || model_relative_cost(&model->shape, letters, 5) <= target + 1e-9);
        assert_int_equal(strchr(letters, 's') != NULL,
                         model_cost_meets(model_relative_cost(&model->shape, "s", 5), target));
        engine_free(engine);
        model_free(model);
    }
}

static void test_a_settled_supernet_learns_as_its_stack_and_leaves_the_rest_alone(void **state) {
    (void)state;
    for (int variant = 0; variant < 2; variant++) {
        const char *flags = variant ? "norm=pre opt_name=muon" : "norm=post opt_name=adam";
        Model *supernet =
            draw_weights(tiny_model("%s num_layers=4 weight_decay=0.5 gumbel_scale=100", flags), 1);
        Model *before = draw_weights(tiny_model("%s num_layers=4", flags), 1);
        Model *stack = tiny_model("%s architecture=fss weight_decay=0.5", flags);
        Error error;
        route_settle_on(supernet, "f-ss");
        route_settle_on(before, "f-ss");
        assert_ok(model_inherit(stack, supernet, "f-ss", false, &error), error);
        Engine *engines[] = {engine_for(supernet, NULL), engine_for(stack, NULL)};
        for (int step = 0; step < 3; step++)
            assert_close(step_on_drawn_batch(engines[0], supernet, step, 1e-4).loss,
                         step_on_drawn_batch(engines[1], stack, step, 1e-4).loss, "the loss");

        Model *view = model_view_stack(supernet, "f-ss", &error);
        assert_ok(view, error);
        for (int i = 0; i < view->tensor_count; i++) {
            const Tensor *t = &view->tensors[i];
            assert_floats_close(view->weights + t->offset,
                                stack->weights + model_find(stack, t->name)->offset, tensor_size(t),
                                t->name);
            memcpy(before->weights + t->offset, view->weights + t->offset,
                   tensor_size(t) * sizeof(float));
        }
        assert_memory_equal(before->weights, supernet->weights, supernet->size * sizeof(float));
        engine_free(engines[0]);
        engine_free(engines[1]);
        Model *models[] = {view, stack, before, supernet};
        for (size_t i = 0; i < COUNT_OF(models); i++)
            model_free(models[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_surest_blocks_settle_first_and_get_the_room),
        cmocka_unit_test(test_identity_needs_a_cost_as_its_reason),
        cmocka_unit_test(test_the_block_that_is_least_against_attention_keeps_it),
        cmocka_unit_test(test_the_ends_are_pulled_and_the_blocks_between_are_not),
        cmocka_unit_test(test_every_block_has_settled_within_the_target_when_it_is_due),
        cmocka_unit_test(test_a_settled_supernet_learns_as_its_stack_and_leaves_the_rest_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
