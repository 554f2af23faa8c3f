#include "support_model.h"

#include "parxl/base/random.h"
#include "parxl/config/option.h"
#include "src/engine/engine_parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char TINY[] = "vocab_size=23 d_model=10 num_heads=2 d_ffn=13 num_layers=2 norm=pre "
                           "batch_size=3 eval_batch_size=3 seq_len=5 dropout_rate=0 "
                           "opt_name=sgd max_lr=0.1 arch_lr=0.1 threads=1";

static void *zeroed(size_t count, size_t size) {
    void *array = memory_array(count, size);
    if (!array)
        abort();
    return array;
}

float *zero_floats(size_t count) {
    return zeroed(count, sizeof(float));
}

static float draw(uint64_t seed, size_t index, double spread) {
    return (float)(spread * (2 * random_uniform(random_at(seed, 0), index) - 1));
}

float *drawn_floats(size_t count, double spread, uint64_t seed) {
    float *values = zero_floats(count);
    for (size_t i = 0; i < count; i++)
        values[i] = draw(seed, i, spread);
    return values;
}

double relative_error(const float *actual, const float *expected, size_t count) {
    double wrong = 0, whole = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = (double)actual[i] - expected[i];
        wrong += difference * difference;
        whole += (double)expected[i] * expected[i];
    }
    return wrong == 0 ? 0 : sqrt(wrong / whole);
}

void assert_floats_close(const float *actual, const float *expected, size_t count,
                         const char *what) {
    double error = relative_error(actual, expected, count);
    if (!(error <= TOLERANCE))
        fail_msg("%s path: %s has a relative error of %.2g, and starts with %.9g for %.9g",
                 kernels->name, what, error, actual[0], expected[0]);
}

void assert_close(double actual, double expected, const char *what) {
    assert_floats_close(&(float){(float)actual}, &(float){(float)expected}, 1, what);
}

enum { REMEMBERED = 16 };
static struct {
    const Model *model;
    Settings settings;
} made[REMEMBERED];
static size_t made_count;

Settings *settings_of(const Model *model) {
    size_t age = 1;
    while (age < REMEMBERED && made[(made_count - age) % REMEMBERED].model != model)
        age++;
    assert_ptr_equal(made[(made_count - age) % REMEMBERED].model, model);
    return &made[(made_count - age) % REMEMBERED].settings;
}

Model *tiny_model(const char *flags, ...) {
    static Settings settings;
    Error error;
    char words[2048], *rest;
    size_t used = (size_t)snprintf(words, sizeof words, "%s ", TINY);
    va_list arguments;
    va_start(arguments, flags);
    vsnprintf(words + used, sizeof words - used, flags, arguments);
    va_end(arguments);
    settings_default(&settings);
    settings.mem_len = 7; /* not as a flag, which an encoder would refuse */
    for (char *name = strtok_r(words, "=", &rest); name; name = strtok_r(NULL, "=", &rest)) {
        OptionId id = option_find(name);
        assert_int_not_equal(id, OPTION_COUNT);
        assert_ok(settings_set(&settings, id, strtok_r(NULL, " ", &rest), &error), error);
        rest += strspn(rest, " ");
    }
    if (getenv("PARXL_TEST_DEVICE") && !settings_is_given(&settings, OPTION_device))
        assert_ok(settings_set(&settings, OPTION_device, getenv("PARXL_TEST_DEVICE"), &error),
                  error);
    assert_ok(settings_resolve(&settings, &error), error);
    Model *model = model_create(model_shape(&settings), &error);
    assert_ok(model, error);
    made[made_count % REMEMBERED].model = model;
    made[made_count++ % REMEMBERED].settings = settings;
    return model;
}

Model *draw_weights(Model *model, uint64_t seed) {
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        double spread = tensor_is_matrix(t) ? 1.2 / sqrt(t->columns) : 0.4;
        for (size_t i = t->offset; i < t->offset + tensor_size(t); i++)
            model->weights[i] = (float)(t->role == ROLE_GAIN) + draw(seed, i, spread);
    }
    return model;
}

Engine *engine_for(Model *model, const Model *teacher) {
    Error error;
    Engine *engine = engine_create(&(EngineSpec){settings_of(model), model, teacher, true}, &error);
    assert_ok(engine, error);
    return engine;
}

Engine *engine_unchecked(Model *model) {
    Error error;
    Engine *engine = engine_do_create(&(EngineSpec){settings_of(model), model, NULL, true}, &error);
    assert_ok(engine, error);
    return engine;
}

void draw_text(int32_t *text, int length, const Model *model) {
    for (int i = 0; i < length; i++)
        text[i] = (int32_t)(random_at(2, i) % settings_of(model)->vocab_size);
}

static void make_ragged(Batch *batch, const Settings *s, int step) {
    for (int row = 0; row < batch->rows; row++) {
        uint64_t key = random_at(random_at(3, step), row);
        batch->lengths[row] = row == 1 ? 0 : 1 + (int32_t)(random_at(key, 0) % s->seq_len);
        batch->labels[row] = (int32_t)(random_at(key, 1) % MAX(s->num_labels, 1));
        for (int i = 0, at = row * s->seq_len; i < s->seq_len; i++, at++) {
            batch->segments[at] = 2 * i > batch->lengths[row];
            if (random_at(key, 2 + i) % 3)
                batch->targets[at] = BATCH_NO_TARGET;
        }
    }
}

Batch drawn_batch(const Model *model, int step) {
    const Settings *s = settings_of(model);
    size_t tokens = (size_t)s->batch_size * s->seq_len;
    Batch batch;
    Error error;
    assert_ok(batch_create(&batch, s->batch_size, s->seq_len, &error), error);
    batch.starts_rows = step == 0;
    for (size_t i = 0; i < tokens; i++) {
        uint64_t row = random_at(1, i / s->seq_len);
        size_t place = (size_t)step * s->seq_len + i % s->seq_len;
        batch.inputs[i] = (int32_t)(random_at(row, place) % s->vocab_size);
        batch.targets[i] = (int32_t)(random_at(row, place + 1) % s->vocab_size);
    }
    if (OBJECTIVE_TRAITS[s->objective].reads_rows)
        make_ragged(&batch, s, step);
    return batch;
}

StepResult step_on_drawn_batch(Engine *engine, const Model *model, int step, double lr) {
    Batch batch = drawn_batch(model, step);
    StepResult result;
    bool is_finite =
        engine_step(engine, &batch, &(StepPlan){step, lr, 1, .searches = true}, &result);
    batch_free(&batch);
    assert_true(is_finite);
    return result;
}

double loss_between(Engine *engine, const Model *model, const int32_t *text, int first, int end) {
    enum { LONGEST = 64 };
    const int length = settings_of(model)->seq_len;
    Totals totals = {0};
    assert_in_range(length, 1, LONGEST);
    for (int start = 0; start < end; start += length) {
        int32_t inputs[LONGEST], targets[LONGEST];
        for (int i = 0, at = start; i < length; i++, at++) {
            inputs[i] = text[at];
            targets[i] = at >= first && at < end ? text[at + 1] : BATCH_NO_TARGET;
        }
        engine_score(engine, &(Batch){1, length, inputs, targets, .starts_rows = start == 0}, NULL,
                     &totals);
    }
    return totals.loss;
}

const float *engine_gradient(const Engine *engine) {
    engine_fetch_tensors(engine, engine->updater.gradients[0]);
    engine->ops->wait();
    return engine->updater.gradients[0];
}

const StateTensor *engine_state_named(Engine *engine, const char *name) {
    int count;
    const StateTensor *state = engine_state(engine, &count);
    while (count > 1 && strcmp(state->name, name) != 0)
        state++, count--;
    assert_string_equal(state->name, name);
    return state;
}
