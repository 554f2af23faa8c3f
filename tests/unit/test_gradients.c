/* Every tensor's gradient against finite differences of the loss, with memory, noise and dropout
 * held fixed. */
#include "support_model.h"

#include <math.h>
#include <stdlib.h>

/* A float32 loss has about 2e-7 of rounding, which the difference divides by STEP. */
static const double STEP = 0.02, SHARE_ALLOWED = 0.003, ROUNDING = 1e-5;

typedef struct {
    Model *model;
    Engine *engine;
    float *memory, *saved_memory;
    int64_t *remembered, saved_remembered;
    size_t memory_size;
} Probe;

/* Of the second segment, after the same first one. */
static double loss_now(const Probe *probe) {
    memcpy(probe->memory, probe->saved_memory, probe->memory_size * sizeof(float));
    *probe->remembered = probe->saved_remembered;
    engine_state_changed(probe->engine);
    return step_on_drawn_batch(probe->engine, probe->model, 1, 0).loss;
}

static double length_of(const float *vector, size_t size) {
    return sqrt(kernels->dot(vector, vector, size));
}

static void check_direction(const Probe *probe, const Tensor *t, const float *gradient,
                            const float *direction) {
    size_t size = tensor_size(t);
    float *weights = probe->model->weights + t->offset, *start = zero_floats(size);
    double length = length_of(direction, size), slope = 0;
    memcpy(start, weights, size * sizeof(float));
    for (int sign = -1; sign <= 1; sign += 2) {
        kernels->combine(weights, 1, start, (float)(sign * STEP / length), direction, size);
        slope += sign * loss_now(probe) / (2 * STEP);
    }
    memcpy(weights, start, size * sizeof(float));
    free(start);
    double claimed = kernels->dot(gradient, direction, size) / length;
    if (!(fabs(slope - claimed) <= SHARE_ALLOWED * length_of(gradient, size) + ROUNDING))
        fail_msg("%s: the loss has a slope of %g, and the gradient says %g", t->name, slope,
                 claimed);
}

/* A difference across a ReLU's corner is no derivative, so each unit is put well on or well off. */
static Model *without_corners(Model *model) {
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
        for (int i = 0; strstr(t->name, "ffn.up.bias") && i < t->columns; i++)
            model->weights[t->offset + i] += i % 3 ? 5 : -5;
    return model;
}

static void test_gradients(void **state) {
    Model *model = without_corners(draw_weights(tiny_model("%s", (const char *)*state), 1));
    const Settings *s = settings_of(model);
    Probe probe = {.model = model, .engine = engine_for(model, NULL)};
    step_on_drawn_batch(probe.engine, model, 0, 0);
    probe.memory = engine_state_named(probe.engine, "state.memory")->data;
    probe.remembered = engine_state_named(probe.engine, "state.memory_length")->data;
    probe.memory_size = (size_t)s->batch_size * model->blocks * s->mem_len * s->d_model;
    probe.saved_memory = zero_floats(probe.memory_size);
    probe.saved_remembered = *probe.remembered;
    memcpy(probe.saved_memory, probe.memory, probe.memory_size * sizeof(float));

    float *gradient = zero_floats(model->size), *drawn = drawn_floats(model->size, 1, 2);
    loss_now(&probe);
    memcpy(gradient, engine_gradient(probe.engine), model->size * sizeof(float));
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        /* Along itself a wrong scale shows, and along a drawn direction a missing part. */
        check_direction(&probe, t, gradient + t->offset, gradient + t->offset);
        check_direction(&probe, t, gradient + t->offset, drawn + t->offset);
    }
    free(gradient), free(drawn), free(probe.saved_memory);
    engine_free(probe.engine);
    model_free(model);
}

#define VARIANT(flags)                                                                             \
    { flags, test_gradients, NULL, NULL, flags }

int main(void) {
    const struct CMUnitTest tests[] = {
        VARIANT("norm=pre cutoffs=5,12 proj_dims=7,3"),
        VARIANT("norm=post tau_is_trainable=true"),
        VARIANT("norm=pre dropout_rate=0.3 tau_is_trainable=true tie_embeddings=true cutoffs=9"),
        VARIANT("norm=post dropout_rate=0.3 mem_len=2"),
        VARIANT("architecture=sfs norm=pre dropout_rate=0.2 seq_len=19 mem_len=23"),
        VARIANT("architecture=fs norm=post dropout_rate=0.2 mem_len=0"),
        VARIANT("num_layers=1 d_model=52 d_ffn=67 seq_len=17 mem_len=17 dropout_rate=0.1"),
        VARIANT("architecture=f d_model=4 vocab_size=1500 cutoffs=700 proj_dims=3 seq_len=90"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
