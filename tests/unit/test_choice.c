/* The choice of a stack against trying every stack. */
#include "support_model.h"

#include "parxl/base/random.h"
#include "parxl/model/choice.h"
#include "parxl/model/cost.h"

#include <math.h>

enum { DEPTH = 5, STACKS = 3 * 3 * 3 * 3 * 3 };

/* Each branch of each block has a gain of its own. */
static bool measure(void *seed, const char *stack, double *loss, Error *error) {
    (void)error;
    *loss = 3;
    for (int block = 0; stack[block]; block++)
        if (stack[block] != '-')
            *loss -= random_uniform(*(uint64_t *)seed, 2 * block + (stack[block] == 's')) / 10;
    return true;
}

static double objective(const Model *model, uint64_t seed, const char *stack) {
    double loss, cost = model_architecture_cost(&model->shape, stack);
    measure(&seed, stack, &loss, NULL);
    return loss + settings_of(model)->cost_weight * cost /
                      model_architecture_cost(&model->shape, "sfsfsfsfsf");
}

static double least_objective(const Model *model, uint64_t seed, double target) {
    double least = INFINITY;
    for (int number = 0; number < STACKS; number++) {
        char stack[DEPTH + 1] = "";
        for (int block = 0, rest = number; block < DEPTH; block++, rest /= 3)
            stack[block] = "sf-"[rest % 3];
        if (!target || model_relative_cost(&model->shape, stack, DEPTH) <= target)
            least = fmin(least, objective(model, seed, stack));
    }
    return least;
}

static void test_the_choice_is_the_best_of_all_stacks_or_near_it(void **state) {
    (void)state;
    static const double TARGETS[] = {0, 0.7, 0.3, 0.001};
    for (uint64_t seed = 0; seed < 40; seed++) {
        double target = TARGETS[seed % 4];
        Model *model = tiny_model("num_layers=%d target_cost=%g cost_weight=%g", DEPTH, target,
                                  0.2 * (double)(seed % 3));
        Choice choice;
        Error error;
        assert_ok(
            choice_make(&choice, model, settings_of(model), (StackScorer){measure, &seed}, &error),
            error);
        /* Under a target this is a knapsack, and may miss by less than one branch's gain. */
        assert_true(objective(model, seed, choice.stacks[0]) <=
                    least_objective(model, seed, target) + (target ? 0.05 : 1e-12));
        for (int i = 0; i < choice.count; i++) {
            assert_true(!target ||
                        model_relative_cost(&model->shape, choice.stacks[i], DEPTH) <= target);
            assert_true(objective(model, seed, choice.stacks[i]) >=
                        objective(model, seed, choice.stacks[0]) - 1e-12);
        }
        model_free(model);
    }
}

static void test_a_better_stack_within_the_target_takes_the_first_place(void **state) {
    (void)state;
    Model *model = tiny_model("num_layers=4 target_cost=0.6");
    Choice choice = {.count = 2, .stacks = {"s---", "-sf-"}, .loss = 2};
    choice_challenge(&choice, model, settings_of(model), "sfsf", 1);
    choice_challenge(&choice, model, settings_of(model), "f---", 2.1);
    assert_string_equal(choice.stacks[0], "s---");
    choice_challenge(&choice, model, settings_of(model), "sf--", 1.5);
    assert_true(choice.count == 2 && choice.loss == 1.5 && fabs(choice.cost - 0.5) < 1e-12);
    assert_string_equal(choice.stacks[0], "sf--");
    assert_string_equal(choice.stacks[1], "s---");
    model_free(model);
}

static void test_a_deep_stack_meets_its_target_after_the_trials_are_spent(void **state) {
    (void)state;
    Model *model = tiny_model("num_layers=200 d_model=2 d_ffn=2 target_cost=0.25");
    Choice choice;
    Error error;
    assert_ok(choice_make(&choice, model, settings_of(model),
                          (StackScorer){measure, &(uint64_t){1}}, &error),
              error);
    assert_true(choice.cost > 0.2 && choice.cost <= 0.25);
    model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_choice_is_the_best_of_all_stacks_or_near_it),
        cmocka_unit_test(test_a_better_stack_within_the_target_takes_the_first_place),
        cmocka_unit_test(test_a_deep_stack_meets_its_target_after_the_trials_are_spent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
