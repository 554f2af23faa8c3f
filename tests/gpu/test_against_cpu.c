/* The device that PARXL_TEST_DEVICE names against the CPU, at sizes that the PyTorch fixtures are
 * too small for: several tiles of each kernel, and none of them whole. An argument picks the cases
 * whose names match it. */
#include "tests/unit/support_model.h"

#include "parxl/gpu/gpu.h"

#include <math.h>
#include <stdlib.h>

#define SMALL                                                                                      \
    "d_model=6 num_heads=1 d_ffn=5 vocab_size=9 batch_size=2 seq_len=3 architecture=sf mem_len=2 "

typedef struct {
    const char *name, *flags;
    int steps;
    int waits; /* in a step */
} Case;

static const Case CASES[] = {
    {"wide",
     "d_model=70 num_heads=2 d_ffn=261 architecture=sf vocab_size=700 cutoffs=70 proj_dims=19 "
     "seq_len=37 mem_len=45 dropout_rate=0.1 opt_name=muon",
     3, 1},
    {"wider", "d_model=258 num_heads=3 architecture=s seq_len=18 mem_len=3 tie_embeddings=true", 2,
     1},
    {"accumulated", "gradient_accumulation_steps=2 batch_size=5 embedding_dropout=0.2 norm=post", 3,
     2},
    {"masked",
     "objective=mlm d_model=34 num_heads=1 seq_len=70 num_labels=2 vocab_size=700 cutoffs=9,90", 2,
     1},
    {"electra", "objective=electra generator_architecture=f seq_len=19 cutoffs=9", 2, 2},
    {"labels", "objective=classify num_labels=530 batch_size=19 label_smoothing=0.1", 2, 1},
    {"sgd", SMALL "opt_name=sgd", 3, 1},
    {"adamax", SMALL "opt_name=adamax", 3, 1},
    {"nadam", SMALL "opt_name=nadam weight_decay=0.1", 3, 1},
    {"adagrad", SMALL "opt_name=adagrad", 3, 1},
    {"adadelta", SMALL "opt_name=adadelta", 3, 1},
    {"rmsprop", SMALL "opt_name=rmsprop", 3, 1},
    {"ftrl", SMALL "opt_name=ftrl", 3, 1},
    /* Small enough for Oclgrind. Together they launch every kernel. */
    {"slow_text",
     "d_model=6 d_ffn=5 vocab_size=9 mem_len=2 num_layers=1 seq_len=17 batch_size=1 cutoffs=4 "
     "opt_name=muon dropout_rate=0.1",
     2, 1},
    {"slow_rows",
     "objective=mlm d_model=6 d_ffn=5 vocab_size=9 seq_len=5 architecture=s num_labels=2 cutoffs=4",
     1, 1},
};

static void compare_step(Engine *const engines[2], Model *const models[2], int step, int waits) {
    const size_t size = models[0]->size;
    float *changes[2];
    StepResult results[2];
    for (int i = 0; i < 2; i++) {
        /* The weights start each step alike, so that rounding does not pile up. */
        engine_state(engines[i], &(int){0});
        draw_weights(models[i], step);
        engine_state_changed(engines[i]);
        changes[i] = memcpy(zero_floats(size), models[i]->weights, size * sizeof(float));
        const int64_t before = gpu_facts()->waits;
        results[i] = step_on_drawn_batch(engines[i], models[i], step, 0.1);
        assert_int_equal(gpu_facts()->waits - before, i ? 0 : waits);
        kernels->combine(changes[i], -1, changes[i], 1, engine_scored_model(engines[i])->weights,
                         size);
    }
    assert_close(results[0].loss, results[1].loss, "the loss");
    assert_close(results[0].grad_norm, results[1].grad_norm, "the gradient's norm");
    for (int i = 0; i < results[1].metrics.count; i++)
        if (!isnan(results[1].metrics.items[i].value))
            assert_close(results[0].metrics.items[i].value, results[1].metrics.items[i].value,
                         results[1].metrics.items[i].name);
    const float *actual = engine_gradient(engines[0]), *expected = engine_gradient(engines[1]);
    for (const Tensor *t = models[0]->tensors; t < models[0]->tensors + models[0]->tensor_count;
         t++)
        assert_floats_close(actual + t->offset, expected + t->offset, tensor_size(t), t->name);
    /* Adam's kin blow the rounding of a gradient that is nearly 0 up to a full step. */
    assert_true(relative_error(changes[0], changes[1], size) < 0.02);
    free(changes[0]), free(changes[1]);
}

static void test_case(void **state) {
    const Case *c = *state;
    Model *models[] = {tiny_model("%s precision=float32", c->flags),
                       tiny_model("%s precision=float32 device=cpu", c->flags)};
    assert_int_not_equal(settings_of(models[0])->device, DEVICE_CPU);
    Engine *engines[] = {engine_unchecked(models[0]), engine_unchecked(models[1])};
    for (int step = 0; step < c->steps; step++)
        compare_step(engines, models, step, c->waits);
    for (int i = 0; i < 2; i++) {
        engine_free(engines[i]);
        model_free(models[i]);
    }
}

int main(int count, char **words) {
    struct CMUnitTest tests[COUNT_OF(CASES)];
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        tests[i] = (struct CMUnitTest){CASES[i].name, test_case, NULL, NULL, (void *)&CASES[i]};
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
