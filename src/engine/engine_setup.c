/* Sizes and allocates an engine, and names the state that a checkpoint must hold. */
#include "engine_parts.h"

#include "parxl/base/format.h"
#include "parxl/base/machine.h"
#include "parxl/engine/ranks.h"
#include "parxl/gpu/gpu.h"
#include "pointer_pass.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fewer tokens than this are not worth a worker's private gradients. */
enum { WORKER_TOKENS = 64, OTHER_STATE = 5 };
/* The copies of the weights that the host holds in device_check(). In training, each of its two
 * engines has the weights, a gradient and two moments, and so has the run when it changes its plan.
 */
enum { CHECKED_TRAINING = 12, CHECKED_SCORING = 3 };

static int threads_for(const Settings *settings) {
    return settings->threads > 0 ? settings->threads : ranks_cores();
}

static void lay_out_training(Engine *engine, const EngineSpec *spec) {
    const Settings *s = &engine->settings;
    int64_t rows = MAX(1, ranks_share(s->batch_size).count);
    int workers = (int)MIN(MIN(engine->threads, rows), MAX(1, rows * s->seq_len / WORKER_TOKENS));
    PassShape shape = {s->batch_size, s->seq_len, s->mem_len, .trains = true};
    Staffing staffing = {engine->ops, engine->rounds, workers, s->gradient_accumulation_steps};
    workers_lay_out(&engine->learner, &engine->arena, spec->model, s, shape, staffing);
    if (spec->teacher) {
        shape = (PassShape){s->batch_size, s->seq_len, s->mem_len, .teaches = true};
        workers_lay_out(&engine->teacher, &engine->arena, spec->teacher, s, shape, staffing);
    }
    updater_lay_out(&engine->updater, &engine->arena, spec->model, s, engine->ops, engine->rounds,
                    engine->learner.lanes, engine->threads);
    engine->state = arena_take(&engine->arena,
                               (size_t)spec->model->tensor_count * OPTIMIZER_SLOTS + OTHER_STATE,
                               sizeof(StateTensor));
}

static void lay_out(Engine *engine, const EngineSpec *spec) {
    engine->settings = *spec->settings;
    const Settings *s = &engine->settings;
    PassShape scored = {s->eval_batch_size, s->seq_len, s->eval_mem_len, .trains = false};
    size_t received = ranks_own() ? (size_t)MAX(s->batch_size, scored.rows) * s->seq_len : 0;
    engine->model = spec->model;
    engine->threads = threads_for(s);
    engine->ops = s->device == DEVICE_CPU ? &cpu_ops : &gpu_ops;
    engine->arena.note = engine->ops->is_remote ? gpu_adopt : NULL;
    engine->rounds = (spec->trains ? precision_rounds(s) : precision_rounds_if_asked(s)) &&
                     (!engine->ops->is_remote || gpu_facts()->has_bfloat16);
    workers_lay_out(&engine->scorer, &engine->arena, spec->model, s, scored,
                    (Staffing){engine->ops, !spec->trains && engine->rounds,
                               MIN(engine->threads, scored.rows), 1});
    if (spec->trains)
        lay_out_training(engine, spec);
    engine->received.inputs = arena_take(&engine->arena, received, sizeof(int32_t));
    engine->received.targets = arena_take(&engine->arena, received, sizeof(int32_t));
    engine->received.segments = arena_take(&engine->arena, received, sizeof(int32_t));
    engine->received.lengths = arena_take(&engine->arena, received / s->seq_len, sizeof(int32_t));
    engine->received.labels = arena_take(&engine->arena, received / s->seq_len, sizeof(int32_t));
}

size_t engine_memory_needed(const EngineSpec *spec) {
    Engine engine = {0};
    lay_out(&engine, spec);
    arena_take(&engine.arena, spec->model->size, sizeof(float));
    arena_take(&engine.arena, spec->teacher ? spec->teacher->size : 0, sizeof(float));
    if (spec->model->layout->has_pointer)
        arena_take(&engine.arena, pointer_pass_memory_needed(spec->settings, engine.threads), 1);
    /* The host's side of a GPU's activations is never touched, so the check may have its room. */
    double checking = engine.ops->is_remote
                          ? (double)spec->model->size * sizeof(float) *
                                (spec->trains ? CHECKED_TRAINING : CHECKED_SCORING)
                          : 0;
    return checking > (double)engine.arena.used ? (size_t)checking : engine.arena.used;
}

static const char *how_to_shrink(const EngineSpec *spec) {
    return spec->trains
               ? "Lower --d_model, --d_ffn, --num_layers, --vocab_size, --seq_len, "
                 "--mem_len, --pointer_len or --threads, or raise --gradient_accumulation_steps."
               : "Lower --eval_mem_len, --eval_batch_size, --pointer_len or --threads.";
}

bool engine_check(const EngineSpec *spec, Error *error) {
    if (spec->settings->device != DEVICE_CPU && ranks_count() > 1)
        return error_usage(error, "--device cannot be used by several MPI ranks. Start parxl "
                                  "without mpirun, or leave the flag out.");
    if (spec->trains && ranks_count() > spec->settings->batch_size)
        return error_usage(error,
                           "%d ranks cannot share a batch of %d rows. Start fewer ranks, or raise "
                           "--batch_size.",
                           ranks_count(), spec->settings->batch_size);
    size_t needed = engine_memory_needed(spec), there = machine_memory();
    if (needed <= there / (size_t)ranks_neighbours())
        return true;
    return error_set(error,
                     "this model (%s parameters) needs about %s of memory, and there is %s. %s",
                     format_short((double)spec->model->parameters).text,
                     format_bytes((double)needed * ranks_neighbours()).text,
                     format_bytes((double)there).text, how_to_shrink(spec));
}

bool engine_check_training(const Settings *settings, const Model *teacher, Error *error) {
    Model *outline = model_describe(model_shape(settings), error);
    bool fits = outline && engine_check(&(EngineSpec){settings, outline, teacher, true}, error);
    model_free(outline);
    return fits;
}

static StateTensor *add_state(Engine *engine, void *data, const char *stem, const char *name,
                              const char *ending) {
    StateTensor *state = &engine->state[engine->state_count++];
    snprintf(state->name, sizeof state->name, "%s.%s%s", stem, name, ending);
    state->data = data;
    return state;
}

static void add_memory(Engine *engine, Workers *team, const char *name, int rows) {
    StateTensor *state = add_state(engine, team->memory, "state", name, "");
    int64_t shape[] = {rows, team->model->blocks, team->shape.memory, team->model->shape.d_model};
    memcpy(state->shape, shape, sizeof shape);
    state->rank = COUNT_OF(shape);
    add_state(engine, &team->remembered, "state", name, "_length")->is_int64 = true;
}

static void list_state(Engine *engine) {
    const Model *model = engine->model;
    Updater *updater = &engine->updater;
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        OptimizerTraits traits = optimizer_traits(engine->settings.opt_name, t->role);
        for (int i = 0; t->role != ROLE_FITTED && i < OPTIMIZER_SLOTS && traits.slots[i]; i++) {
            char ending[16];
            snprintf(ending, sizeof ending, ".%s", traits.slots[i]);
            StateTensor *state =
                add_state(engine, updater->slots[i] + t->offset, "optimizer", t->name, ending);
            state->rank = t->rank;
            state->shape[0] = t->rows;
            state->shape[t->rank - 1] = t->columns;
        }
    }
    add_state(engine, &updater->arch_updates, "optimizer", "arch_updates", "")->is_int64 = true;
    add_memory(engine, &engine->learner, "memory", engine->settings.batch_size);
    if (engine->teacher.model)
        add_memory(engine, &engine->teacher, "teacher_memory", engine->settings.batch_size);
}

/* The arena's slices have been adopted, and nothing is allocated on the device yet. */
static bool settle_on_gpu(Engine *engine, const EngineSpec *spec, size_t before, Error *error) {
    const GpuFacts *facts = gpu_facts();
    size_t largest;
    gpu_adopt(spec->model->weights, spec->model->size * sizeof(float));
    if (spec->teacher)
        gpu_adopt(spec->teacher->weights, spec->teacher->size * sizeof(float));
    size_t needed = gpu_memory_needed(&largest) - before;
    needed += needed / 8; /* a step's lists and partial sums */
    snprintf(engine->device, sizeof engine->device, "%.90s, %.12s of %.12s", facts->name,
             format_bytes((double)needed).text, format_bytes((double)facts->memory).text);
    if (needed <= facts->memory && largest <= facts->largest_array)
        return gpu_is_sound(error);
    const bool is_all = needed > facts->memory;
    return error_set(
        error,
        "this model (%s parameters) needs about %s of the device's memory%s, and %s has %s. %s",
        format_short((double)spec->model->parameters).text,
        format_bytes((double)(is_all ? needed : largest)).text, is_all ? "" : " in one piece",
        facts->name, format_bytes((double)(is_all ? facts->memory : facts->largest_array)).text,
        spec->trains ? "Lower --d_model, --d_ffn, --num_layers, --vocab_size, --seq_len, --mem_len "
                       "or --eval_batch_size, or raise --gradient_accumulation_steps."
                     : "Lower --eval_mem_len or --eval_batch_size.");
}

Engine *engine_do_create(const EngineSpec *spec, Error *error) {
    if (!engine_check(spec, error) || !gpu_open(spec->settings->device, error))
        return NULL;
    Engine *engine = memory_array(1, sizeof *engine);
    if (engine)
        lay_out(engine, spec);
    if (!engine || !arena_commit(&engine->arena)) {
        free(engine);
        error_out_of_memory(error, "the activations and the optimizer");
        return NULL;
    }
    const size_t adopted = gpu_memory_needed(&(size_t){0});
    lay_out(engine, spec);
    if (spec->trains)
        list_state(engine);
    engine->fetched = FETCHED_STATE;
    if (!engine->ops->is_remote || settle_on_gpu(engine, spec, adopted, error))
        engine->pool = pool_create(engine->threads, error);
    if (!engine->pool) {
        engine_do_free(engine);
        return NULL;
    }
    return engine;
}

void engine_do_free(Engine *engine) {
    if (engine && engine->ops->is_remote) {
        engine_do_fetch(engine, FETCHED_WEIGHTS);
        gpu_forget(engine->arena.base, engine->arena.used + ARENA_ALIGNMENT);
        gpu_forget(engine->model->weights, 1);
        gpu_forget(engine->teacher.view.weights, 1);
    }
    if (engine) {
        pool_free(engine->pool);
        free(engine->arena.base);
    }
    free(engine);
}

const Model *engine_scored_model(Engine *engine) {
    engine_do_fetch(engine, FETCHED_WEIGHTS);
    return engine->scorer.model;
}

int engine_threads(const Engine *engine) {
    return engine->threads;
}

const char *engine_device(const Engine *engine) {
    return engine->device;
}

bool engine_rounds(const Engine *engine) {
    return engine->rounds;
}

bool engine_is_sound(Error *error) {
    return gpu_is_sound(error);
}
