/* A model in bfloat16 against the same in float32, on the emulated path where need be. */
#include "support_model.h"

#include "parxl/model/precision.h"
#include "parxl/model/softmax.h"
#include "src/engine/optimizer.h"

#include <math.h>
#include <stdlib.h>

/* Every matrix is wide enough for bfloat16, and none is whole panels. */
#define WIDE                                                                                       \
    "d_model=66 num_heads=3 d_ffn=70 num_layers=1 vocab_size=400 cutoffs=70 proj_dims=65 "         \
    "batch_size=4 seq_len=65 "

/* Far above float32's rounding, and what a few products of eight bits come to. */
static const double LEAST_ERROR = 1e-4, MOST_ERROR = 0.08;

typedef struct {
    Model *model;
    Engine *engine;
} Trainer;

static Trainer trainer(const char *flags, const char *precision) {
    Model *model = draw_weights(tiny_model(WIDE "%s precision=%s", flags, precision), 1);
    return (Trainer){model, engine_for(model, NULL)};
}

static void trainer_free(Trainer t) {
    engine_free(t.engine);
    model_free(t.model);
}

static void assert_rounded(const float *actual, const float *exact, size_t count, double most,
                           const char *what) {
    double error = relative_error(actual, exact, count);
    if (!(error > LEAST_ERROR && error < most))
        fail_msg("%s has a relative error of %.2g", what, error);
}

/* The weights are drawn anew before the second step, so a stale copy would be far out. */
static void check_gradients(const char *flags) {
    Trainer both[] = {trainer(flags, "bfloat16"), trainer(flags, "float32")};
    const Model *model = both[0].model;
    for (int step = 0; step < 2; step++) {
        for (int i = 0; i < 2; i++)
            step_on_drawn_batch(both[i].engine, draw_weights(both[i].model, step), step, 0.1);
        for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
            if (tensor_is_matrix(t) && (model->blocks || precision_suits(t->rows, t->columns)))
                assert_rounded(engine_gradient(both[0].engine) + t->offset,
                               engine_gradient(both[1].engine) + t->offset, tensor_size(t),
                               MOST_ERROR, t->name);
    }
    trainer_free(both[0]), trainer_free(both[1]);
}

static void test_gradients_are_float32s_but_for_rounding(void **state) {
    (void)state;
    check_gradients("threads=2 mem_len=3");
    check_gradients("architecture=s num_heads=2 mem_len=70"); /* heads large enough to round */
    check_gradients("objective=mlm architecture=s num_heads=2");
    check_gradients("num_layers=0 tie_embeddings=true"); /* the softmax alone */
    check_gradients("architecture=f tie_embeddings=true norm=post");
    check_gradients("objective=mlm architecture=s tie_embeddings=true num_labels=2");
    check_gradients("objective=electra architecture=f generator_architecture=f");
    check_gradients("objective=classify architecture=f num_labels=65");
}

/* Each row's products are the same, and only the sum over the rows is rounded otherwise. */
static void test_any_division_has_the_same_gradient(void **state) {
    (void)state;
    Trainer one = trainer("architecture=f", "bfloat16");
    Trainer many = trainer("architecture=f threads=2 gradient_accumulation_steps=2", "bfloat16");
    assert_close(step_on_drawn_batch(many.engine, many.model, 0, 0.1).loss,
                 step_on_drawn_batch(one.engine, one.model, 0, 0.1).loss, "the loss");
    assert_floats_close(engine_gradient(many.engine), engine_gradient(one.engine), one.model->size,
                        "the gradient");
    trainer_free(one), trainer_free(many);
}

static double scored_loss(Model *model, bool trains) {
    Error error;
    int32_t text[9];
    draw_text(text, COUNT_OF(text), model);
    Engine *engine = engine_create(&(EngineSpec){settings_of(model), model, NULL, trains}, &error);
    assert_ok(engine, error);
    double loss = loss_between(engine, model, text, 0, 8);
    engine_free(engine);
    return loss;
}

static void test_scoring_is_in_float32_unless_asked(void **state) {
    (void)state;
    Model *model = draw_weights(tiny_model(WIDE "seq_len=8"), 1);
    Settings *settings = settings_of(model);
    const double exact = scored_loss(model, false);
    settings->precision = PRECISION_BFLOAT16;
    settings->origins[OPTION_precision] = ORIGIN_STORED;
    assert_true(scored_loss(model, false) == exact);
    settings->origins[OPTION_precision] = ORIGIN_FLAG;
    assert_true(scored_loss(model, true) == exact);
    const double rounded = scored_loss(model, false);
    assert_true(rounded != exact && fabs(rounded / exact - 1) < 2e-3);
    model_free(model);
}

static void test_a_model_without_an_engine(void **state) {
    (void)state;
    enum { HEAD = 71, WIDTH = 66 };
    Error error;
    Model *model = draw_weights(tiny_model(WIDE "precision=bfloat16"), 1);
    float *hidden = drawn_floats(WIDTH, 1, 2), exact[HEAD], rounded[HEAD];
    softmax_cluster_log_probabilities(exact, NULL, model, 0, hidden);
    assert_ok(model_pack_if_asked(model, settings_of(model), NULL, &error), error);
    softmax_cluster_log_probabilities(rounded, NULL, model, 0, hidden);
    assert_rounded(rounded, exact, HEAD, 2e-3, "the head");
    free(hidden);
    model_free(model);
}

static void test_muon_moves_the_weights_as_in_float32(void **state) {
    (void)state;
    const Tensor tensor = {.rank = 2, .rows = 160, .columns = 70, .role = ROLE_BLOCK_MATRIX};
    Model *model = tiny_model("opt_name=muon");
    Update update = optimizer_update(settings_of(model), &tensor, 0.1, 1);
    update.count = tensor_size(&tensor);
    float *gradient = drawn_floats(update.count, 1, 1), *moved[2];
    float *scratch = zero_floats(cpu_ops.update_scratch(1, tensor.columns, tensor.rows));
    for (int i = 0; i < 2; i++) {
        update.gradient = gradient;
        update.weights = moved[i] = zero_floats(update.count);
        update.first = zero_floats(update.count);
        update.rounds = i == 0;
        cpu_ops.update(&update, 1, scratch);
        free(update.first);
    }
    assert_rounded(moved[0], moved[1], update.count, MOST_ERROR, "the update");
    free(gradient), free(scratch), free(moved[0]), free(moved[1]);
    model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_gradients_are_float32s_but_for_rounding),
        cmocka_unit_test(test_any_division_has_the_same_gradient),
        cmocka_unit_test(test_scoring_is_in_float32_unless_asked),
        cmocka_unit_test(test_a_model_without_an_engine),
        cmocka_unit_test(test_muon_moves_the_weights_as_in_float32),
    };
    if (!kernels_bfloat16())
        kernels = &kernels_emulated;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
