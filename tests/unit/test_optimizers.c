/* The optimizers against updates recorded from Keras, and Muon against plain loops in double. */
#include "support_model.h"

#include "src/engine/optimizer.h"

#include <cJSON.h>
#include <math.h>
#include <stdlib.h>

enum { ELEMENTS = 6, UPDATES = 5 };

static void read_floats(float out[ELEMENTS], const cJSON *list) {
    assert_int_equal(cJSON_GetArraySize(list), ELEMENTS);
    for (int i = 0; i < ELEMENTS; i++)
        out[i] = (float)cJSON_GetNumberValue(cJSON_GetArrayItem(list, i));
}

static void check_keras(const cJSON *record, const char *name) {
    const Tensor tensor = {.rank = 2, .rows = 2, .columns = 3, .role = ROLE_BLOCK_MATRIX};
    const cJSON *after = cJSON_GetObjectItem(cJSON_GetObjectItem(record, "optimizers"), name);
    double lr = cJSON_GetNumberValue(cJSON_GetObjectItem(record, "learning_rate"));
    Model *model = tiny_model("opt_name=%s", name);
    float weights[KERNEL_LANES] = {0}, gradient[KERNEL_LANES] = {0}, expected[ELEMENTS];
    float first[KERNEL_LANES], second[KERNEL_LANES] = {0};
    for (int i = 0; i < KERNEL_LANES; i++)
        first[i] = optimizer_traits(settings_of(model)->opt_name, tensor.role).first_start;
    read_floats(weights, cJSON_GetObjectItem(record, "start"));
    for (int t = 1; t <= UPDATES; t++) {
        read_floats(gradient, cJSON_GetArrayItem(cJSON_GetObjectItem(record, "gradients"), t - 1));
        read_floats(expected, cJSON_GetArrayItem(after, t - 1));
        Update update = optimizer_update(settings_of(model), &tensor, lr, t);
        update.weights = weights, update.first = first, update.second = second;
        update.gradient = gradient, update.count = KERNEL_LANES;
        kernels->update(&update);
        /* Keras's own float32 results are up to 4e-7 from the exact ones. */
        for (int i = 0; i < KERNEL_LANES; i++)
            if (!(fabsf(weights[i] - (i < ELEMENTS ? expected[i] : 0)) <= 5e-7))
                fail_msg("%s path, %s: weight %d is %.9g after update %d", kernels->name, name, i,
                         weights[i], t);
    }
    model_free(model);
}

static void test_all_nine_match_keras(void **state) {
    (void)state;
    static const char *const NAMES[] = {"sgd",     "adam",     "adamw",   "adamax", "nadam",
                                        "adagrad", "adadelta", "rmsprop", "ftrl"};
    Error error;
    Buffer text = {0};
    assert_ok(file_read(&text, "tests/reference/keras_optimizers.json", 1 << 20, &error), error);
    cJSON *record = cJSON_Parse(buffer_text(&text));
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        EACH_PATH(check_keras(record, NAMES[i]))
    cJSON_Delete(record);
    buffer_free(&text);
}

/* The product of the momenta is cut short in a long run, and must come out the same. */
static void test_nadam_in_a_long_run(void **state) {
    (void)state;
    static const double BETAS[] = {0.9, 0.9999};
    for (size_t i = 0; i < COUNT_OF(BETAS); i++) {
        Model *model = tiny_model("opt_name=nadam beta1=%g", BETAS[i]);
        double product = 1;
        for (int t = 1; t <= 1500; t++) {
            double now = BETAS[i] * (1 - pow(0.96, t) / 2);
            double next = BETAS[i] * (1 - pow(0.96, t + 1) / 2);
            product *= now;
            Update update = optimizer_update(settings_of(model), model->tensors, 1, t);
            assert_close(update.rate, next / (1 - product * next), "the momentum's rate");
            assert_close(update.rate_of_gradient, (1 - now) / (1 - product), "the gradient's rate");
        }
        model_free(model);
    }
}

enum { SHORT_SIDE = 70, LONG_SIDE = 83, SIZE = SHORT_SIDE * LONG_SIDE };

static void newton_schulz(double x[SHORT_SIDE][LONG_SIDE]) {
    static double gram[SHORT_SIDE][SHORT_SIDE], factor[SHORT_SIDE][SHORT_SIDE];
    static double next[SHORT_SIDE][LONG_SIDE];
    for (int i = 0; i < SHORT_SIDE; i++)
        for (int j = 0; j < SHORT_SIDE; j++) {
            gram[i][j] = 0;
            for (int k = 0; k < LONG_SIDE; k++)
                gram[i][j] += x[i][k] * x[j][k];
        }
    for (int i = 0; i < SHORT_SIDE; i++)
        for (int j = 0; j < SHORT_SIDE; j++) {
            factor[i][j] = -4.775 * gram[i][j];
            for (int k = 0; k < SHORT_SIDE; k++)
                factor[i][j] += 2.0315 * gram[i][k] * gram[k][j];
        }
    for (int i = 0; i < SHORT_SIDE; i++)
        for (int j = 0; j < LONG_SIDE; j++) {
            next[i][j] = 3.4445 * x[i][j];
            for (int k = 0; k < SHORT_SIDE; k++)
                next[i][j] += factor[i][k] * x[k][j];
        }
    memcpy(x, next, sizeof next);
}

/* The first update of zero weights, at the peak rate. */
static void check_muon(const float *wide_gradient, double direction[SHORT_SIDE][LONG_SIDE],
                       bool is_tall) {
    Model *model = tiny_model("opt_name=muon muon_lr=0.02 max_lr=0.1");
    const Tensor tensor = {.rank = 2,
                           .rows = is_tall ? LONG_SIDE : SHORT_SIDE,
                           .columns = is_tall ? SHORT_SIDE : LONG_SIDE,
                           .role = ROLE_BLOCK_MATRIX};
    Update update = optimizer_update(settings_of(model), &tensor, 0.1, 1);
    update.count = ROUND_UP(SIZE, KERNEL_LANES);
    float *gradient = zero_floats(update.count), *expected = zero_floats(SIZE);
    float *scratch = zero_floats(cpu_ops.update_scratch(1, SHORT_SIDE, LONG_SIDE));
    double rate = 0.02 * (is_tall ? sqrt((double)LONG_SIDE / SHORT_SIDE) : 1);
    for (int i = 0; i < SIZE; i++) {
        int row = i / LONG_SIDE, column = i % LONG_SIDE;
        int at = is_tall ? column * SHORT_SIDE + row : i;
        gradient[at] = wide_gradient[i];
        expected[at] = (float)(-rate * direction[row][column]);
    }
    update.weights = zero_floats(update.count), update.first = zero_floats(update.count);
    update.gradient = gradient;
    cpu_ops.update(&update, 1, scratch);
    assert_floats_close(update.weights, expected, SIZE, is_tall ? "a tall matrix" : "a wide one");
    free(gradient), free(expected), free(scratch), free(update.weights), free(update.first);
    model_free(model);
}

/* Frees the gradient. */
static void check_muon_on(float *gradient) {
    static double x[SHORT_SIDE][LONG_SIDE];
    double norm = sqrt(kernels->dot(gradient, gradient, SIZE));
    for (int i = 0; i < SIZE; i++)
        x[i / LONG_SIDE][i % LONG_SIDE] = gradient[i] / norm;
    for (int round = 0; round < 5; round++)
        newton_schulz(x);
    EACH_PATH(check_muon(gradient, x, false), check_muon(gradient, x, true))
    free(gradient);
}

static void test_muon_on_matrices_of_several_bands(void **state) {
    (void)state;
    check_muon_on(drawn_floats(SIZE, 1e-3, 1));
}

/* The rounds magnify what rounding leaves in the directions that such a gradient lacks. */
static void test_muon_on_a_gradient_of_low_rank(void **state) {
    (void)state;
    float *gradient = zero_floats(SIZE);
    for (int rank = 0; rank < 6; rank++) {
        float *sides = drawn_floats(SHORT_SIDE + LONG_SIDE, 1, rank);
        for (int i = 0; i < SIZE; i++)
            gradient[i] += sides[LONG_SIDE + i / LONG_SIDE] * sides[i % LONG_SIDE];
        free(sides);
    }
    check_muon_on(gradient);
}

/* A warm-up may start at a rate of 0, by which ftrl divides; straight-through hands Muon gradients
 * that are all zero. */
static void test_zero_rates_and_zero_gradients_are_harmless(void **state) {
    (void)state;
    static const char *const FLAGS[] = {"opt_name=ftrl", "opt_name=muon straight_through=true"};
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        Model *model = draw_weights(tiny_model("%s", FLAGS[i]), 1);
        Engine *engine = engine_for(model, NULL);
        for (int step = 0; step < 3; step++)
            step_on_drawn_batch(engine, model, step, 0.01 * step);
        assert_true(model_is_finite(model));
        engine_free(engine);
        model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_nine_match_keras),
        cmocka_unit_test(test_nadam_in_a_long_run),
        cmocka_unit_test(test_muon_on_matrices_of_several_bands),
        cmocka_unit_test(test_muon_on_a_gradient_of_low_rank),
        cmocka_unit_test(test_zero_rates_and_zero_gradients_are_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
