/* The check at each start on a GPU: a step and a score at the run's shapes, on a few rows, against
 * the CPU's. Everything is drawn at random, since a fault can hide behind a zero. */
#include "engine_parts.h"

#include "parxl/base/random.h"
#include "parxl/engine/schedule.h"
#include "parxl/gpu/gpu.h"

#include <math.h>
#include <string.h>

enum { ROWS = 2, TRIES = 2 };

/* Rounding now and then takes a ReLU to its other side, which moves a gradient on so few tokens by
 * up to a percent: hence the second try too. In bfloat16 that happens often, so its check only
 * tells a rounded result from a wrong one. */
static const double TOLERANCE = 0.02, ROUNDED_TOLERANCE = 0.5;
/* A tensor is allowed this share of its array's usual size as well, for one that is nearly 0. */
static const double FLOOR = 0.05;

/* One engine, with the models that it owns. */
typedef struct {
    Settings settings;
    Model *model, *teacher;
    Engine *engine;
    float figures[2]; /* the losses of the score and of the step */
} Trial;

static float drawn(uint64_t key, size_t index) {
    return (float)(2 * random_uniform(key, index) - 1);
}

static float drawn_weight(const Model *model, const Tensor *t, uint64_t key, size_t index) {
    /* ELECTRA's generator is made sure of one token, or rounding would change what it draws. */
    if (model->shape.objective == OBJECTIVE_ELECTRA && index == model->layout->clusters[0].bias)
        return 30;
    float spread = tensor_is_matrix(t) ? 1.2F / sqrtf((float)t->columns) : 0.4F;
    return t->role == ROLE_FITTED ? 0 : (float)(t->role == ROLE_GAIN) + spread * drawn(key, index);
}

static Model *drawn_like(const Model *like, uint64_t key, Error *error) {
    ModelShape shape = like->shape;
    shape.ngram_buckets = 0; /* they are the host's */
    Model *model = model_create(shape, error);
    for (int i = 0; model && i < model->tensor_count; i++) {
        const Tensor *t = &model->tensors[i];
        for (size_t at = t->offset; at < t->offset + tensor_size(t); at++)
            model->weights[at] = drawn_weight(model, t, key, at);
    }
    return model;
}

static void draw_state(Engine *engine, uint64_t key) {
    Workers *teams[] = {&engine->scorer, &engine->learner, &engine->teacher};
    for (size_t i = 0; i < COUNT_OF(teams) && teams[i]->model; i++) {
        teams[i]->remembered = teams[i]->shape.memory;
        for (size_t at = 0;
             at < (i ? engine->settings.batch_size : 1) * workers_row_memory(teams[i]); at++)
            teams[i]->memory[at] = drawn(key, at);
    }
    OptimizerTraits traits = optimizer_traits(engine->settings.opt_name, ROLE_BIAS);
    for (int i = 0; i < OPTIMIZER_SLOTS && engine->updater.slots[i]; i++) {
        float centre = strcmp(traits.slots[i], "m") == 0 ? 0 : 2;
        for (size_t at = 0; at < engine->model->size; at++)
            engine->updater.slots[i][at] = 1e-3F * (centre + drawn(key + 1 + i, at));
    }
}

static void draw_batch(Batch *batch, const Settings *s, uint64_t key) {
    const bool is_masked = objective_traits(s)->reads_rows;
    for (size_t i = 0; i < (size_t)batch->rows * batch->length; i++) {
        batch->inputs[i] = (int32_t)(random_at(key, i) % s->vocab_size);
        batch->targets[i] =
            is_masked && i % 3 ? BATCH_NO_TARGET : (int32_t)(random_at(key + 1, i) % s->vocab_size);
        batch->segments[i] = (int32_t)(i / 2 % 2);
    }
    for (int row = 0; row < batch->rows; row++) {
        batch->lengths[row] = CEIL_DIV(batch->length, row + 1);
        batch->labels[row] = row % MAX(s->num_labels, 1);
    }
}

static void trial_free(Trial *trial) {
    engine_do_free(trial->engine);
    model_free(trial->teacher);
    model_free(trial->model);
}

/* Leaves the changes of the weights in their place. */
static bool trial_run(Trial *trial, const EngineSpec *spec, Batch batch, uint64_t key,
                      Error *error) {
    trial->model = drawn_like(spec->model, key, error);
    if (!trial->model ||
        (spec->teacher && !(trial->teacher = drawn_like(spec->teacher, ~key, error))))
        return false;
    Engine *engine = trial->engine = engine_do_create(
        &(EngineSpec){&trial->settings, trial->model, trial->teacher, spec->trains}, error);
    if (!engine)
        return false;
    const Model *model = trial->model;
    const int rows = batch.rows;
    draw_state(engine, random_at(key, 1));
    batch.rows = 1;
    engine_do_score(engine, &batch, NULL);
    trial->figures[0] =
        (float)objective_score(objective_of(&trial->settings), engine->scorer.rows, 1).loss;
    engine->ops->fetch(engine->scorer.passes->trunk.hidden,
                       (size_t)batch.length * model->shape.d_model * sizeof(float));
    engine->ops->wait();
    if (spec->trains) {
        StepResult result;
        batch.rows = rows;
        engine_do_step(engine, &batch, &(StepPlan){.lr = 1, .tau = 1}, &result);
        trial->figures[1] = (float)result.loss;
        engine_fetch_tensors(engine, engine->updater.gradients[0]);
        engine_do_fetch(engine, FETCHED_WEIGHTS);
        for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
            for (size_t at = t->offset; at < t->offset + tensor_size(t); at++)
                model->weights[at] -= drawn_weight(model, t, key, at);
    }
    return gpu_is_sound(error);
}

static bool is_near(const float *actual, const float *expected, size_t count, double floor,
                    double tolerance) {
    double wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += ((double)actual[i] - expected[i]) * ((double)actual[i] - expected[i]);
    return sqrt(wrong) <= tolerance * (sqrt(kernels->dot(expected, expected, count)) +
                                       floor * sqrt((double)count));
}

/* Of two arrays that are laid out like the weights. */
static bool tensors_agree(const float *actual, const float *expected, const Model *model,
                          const char *what, bool rounds, Error *error) {
    const double usual = sqrt(kernels->dot(expected, expected, model->size) / (double)model->size);
    for (const Tensor *t = model->tensors; !rounds && t < model->tensors + model->tensor_count; t++)
        if (!is_near(actual + t->offset, expected + t->offset, tensor_size(t), FLOOR * usual,
                     TOLERANCE))
            return error_set(error, "the %s of %s", what, t->name);
    return is_near(actual, expected, model->size, 0, ROUNDED_TOLERANCE) ||
           error_set(error, "the %s", what);
}

/* If not, the error names what differs. */
static bool trials_agree(const Trial *trial, const Trial *cpu, bool rounds, Error *error) {
    const Engine *a = trial->engine, *b = cpu->engine;
    const double tolerance = rounds ? ROUNDED_TOLERANCE : TOLERANCE;
    if (!is_near(a->scorer.passes->trunk.hidden, b->scorer.passes->trunk.hidden,
                 (size_t)b->settings.seq_len * b->model->shape.d_model, 0, tolerance / 4))
        return error_set(error, "the hidden states");
    if (!is_near(trial->figures, cpu->figures, COUNT_OF(cpu->figures), 0, tolerance / 10))
        return error_set(error, "the loss");
    return !b->learner.model ||
           (tensors_agree(a->updater.gradients[0], b->updater.gradients[0], b->model, "gradient",
                          rounds, error) &&
            tensors_agree(a->model->weights, b->model->weights, b->model, "update", rounds, error));
}

static Settings settings_for(const EngineSpec *spec, DeviceKind device, bool rounds) {
    Settings s = *spec->settings;
    s.device = device;
    s.precision = rounds ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
    s.origins[OPTION_precision] = ORIGIN_FLAG;
    s.batch_size = MIN(s.batch_size, ROWS);
    s.eval_batch_size = s.gradient_accumulation_steps = 1;
    s.skip_threshold = 0;
    s.muon_lr = schedule_peak(&s);
    return s;
}

/* False if it could not be made; *agrees says how it came out. */
static bool try_once(bool *agrees, const EngineSpec *spec, bool rounds, uint64_t key,
                     Error *error) {
    Trial cpu = {.settings = settings_for(spec, DEVICE_CPU, false)};
    Batch batch = {0};
    bool ok = batch_create(&batch, cpu.settings.batch_size, cpu.settings.seq_len, error);
    if (ok)
        draw_batch(&batch, &cpu.settings, random_at(key, 2));
    ok = *agrees = ok && trial_run(&cpu, spec, batch, key, error);
    for (int is_rounded = 0; ok && *agrees && is_rounded <= rounds; is_rounded++) {
        Trial trial = {.settings = settings_for(spec, spec->settings->device, is_rounded)};
        ok = trial_run(&trial, spec, batch, key, error);
        *agrees = ok && trials_agree(&trial, &cpu, is_rounded, error);
        trial_free(&trial);
    }
    trial_free(&cpu);
    batch_free(&batch);
    return ok;
}

bool device_check(const EngineSpec *spec, bool rounds, Error *error) {
    bool agrees = false;
    for (int i = 0; i < TRIES && !agrees; i++)
        if (!try_once(&agrees, spec, rounds, random_at(0, i), error))
            return false;
    return agrees ||
           error_set(
               error,
               "%s computes wrongly: in a trial step it and the CPU disagree on %s. Update its "
               "driver, or use --device=cpu.",
               gpu_facts()->name, error->message);
}
