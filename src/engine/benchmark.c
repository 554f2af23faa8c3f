#include "parxl/engine/benchmark.h"

#include "engine_parts.h"
#include "parxl/base/clock.h"
#include "parxl/base/random.h"
#include "parxl/base/system.h"
#include "parxl/data/corpus.h"
#include "parxl/engine/ranks.h"
#include "parxl/engine/schedule.h"
#include "parxl/gpu/gpu.h"
#include "parxl/model/cost.h"
#include "parxl/model/layout.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_VOCABULARY = 12000,
    USUAL_LABELS = 10,
    WARM_UP_STEPS = 3,
    FEWEST_STEPS = 5,
    KEPT_TIMES = 4096, /* the median is that of the last so many steps */
    SGEMM_SIDE = 768,
    SGEMM_ROUNDS = 12,
};

static const double USUAL_SECONDS = 4;

/* The share of WikiText-2's tokens among the commonest part of its 12,000 pieces. */
static const struct {
    double ids, tokens;
} USAGE[] = {{0, 0}, {250 / 12000.0, 0.685}, {2500 / 12000.0, 0.903}, {1, 1}};

static int32_t draw_token(uint64_t key, uint64_t index, int vocabulary) {
    double at = random_uniform(key, index);
    size_t i = 1;
    while (at > USAGE[i].tokens)
        i++;
    double low = 1 + USAGE[i - 1].ids * vocabulary, high = 1 + USAGE[i].ids * vocabulary;
    double way = (at - USAGE[i - 1].tokens) / (USAGE[i].tokens - USAGE[i - 1].tokens);
    return MIN(vocabulary - 1, (int32_t)(low * pow(high / low, way) - 1));
}

static bool resolve(Settings *s, Error *error) {
    s->vocab_size = s->vocab_size ? s->vocab_size : USUAL_VOCABULARY;
    s->num_labels = s->objective == OBJECTIVE_CLASSIFY ? USUAL_LABELS : 0;
    if (!settings_resolve(s, error))
        return false;
    if (s->cutoffs.is_auto) {
        uint64_t *counts = memory_array(s->vocab_size, sizeof *counts);
        if (!counts)
            return error_out_of_memory(error, "the token counts");
        for (uint64_t i = 0; i < 1000000; i++)
            counts[draw_token(0, i, s->vocab_size)]++;
        s->cutoffs = cutoffs_choose(counts, s);
        free(counts);
    }
    return settings_resolve(s, error);
}

static double forward_multiply_adds(const Model *model, const Route *route, const Batch *batch) {
    const ModelShape *s = &model->shape;
    const ModelLayout *layout = model->layout;
    size_t tokens = (size_t)batch->rows * batch->length;
    double each = s->objective == OBJECTIVE_ELECTRA ? (double)s->d_model * s->d_model : 0,
           in_softmax = 0;
    for (size_t i = 0; i < tokens; i++)
        if (batch->targets[i] >= 0)
            in_softmax += (double)(layout->clusters[0].size + layout->tails) * s->d_model;
    for (int block = 0; block < model->all_blocks; block++)
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            each += route->blocks[block].runs[branch] ? model_branch_cost(s, branch) : 0;
    for (const ClusterLayout *at = layout->clusters + 1; at <= layout->clusters + layout->tails;
         at++)
        for (size_t i = 0; i < tokens; i++)
            if (batch->targets[i] >= at->first && batch->targets[i] < at->first + at->size)
                in_softmax += (double)at->width * (at->size + (at->is_projected ? s->d_model : 0));
    return each * (double)tokens + in_softmax;
}

/* Seconds so far, with the workers' averaged. */
static void read_parts(double parts[BENCH_PARTS], const Engine *engine) {
    const Workers *team = &engine->learner;
    memset(parts, 0, BENCH_PARTS * sizeof *parts);
    for (const Pass *pass = team->passes; pass < team->passes + team->workers; pass++) {
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            parts[branch] += pass->trunk.branch_seconds[branch] / team->workers;
        parts[BENCH_SOFTMAX] += pass->head_seconds / team->workers;
    }
    parts[BENCH_OTHER] = engine->times.passes;
    for (int part = 0; part <= BENCH_SOFTMAX; part++)
        parts[BENCH_OTHER] -= parts[part];
    parts[BENCH_SUM] = engine->times.sum;
    parts[BENCH_UPDATE] = engine->times.update;
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Full rows. Which token stands for the mask makes no difference to the time. */
static void make_rows(Batch *batch, const Settings *s, uint64_t key) {
    for (size_t i = 0; i < (size_t)batch->rows * batch->length; i++) {
        bool is_masked = random_uniform(key, i) < s->mask_prob;
        batch->targets[i] = is_masked ? batch->inputs[i] : BATCH_NO_TARGET;
        batch->inputs[i] = is_masked ? 0 : batch->inputs[i];
    }
    for (int row = 0; row < batch->rows; row++) {
        batch->lengths[row] = batch->length;
        batch->labels[row] = row % USUAL_LABELS;
    }
}

/* Returns the seconds it took, or a negative number. */
static double time_step(Engine *engine, Batch *batch, int64_t step, Error *error) {
    const Settings *s = &engine->settings;
    uint64_t key = random_key(s->seed, RANDOM_BENCH, step);
    for (size_t i = 0; i < (size_t)batch->rows * batch->length; i++) {
        batch->inputs[i] = draw_token(key, i, s->vocab_size);
        batch->targets[i] = draw_token(key, i + 1, s->vocab_size);
    }
    if (OBJECTIVE_TRAITS[s->objective].reads_rows)
        make_rows(batch, s, random_at(key, UINT64_MAX / 2));
    StepPlan plan = schedule_plan(s, step, (int64_t)MAX_STEPS);
    StepResult result;
    double start = clock_seconds();
    if (engine_step(engine, batch, &plan, &result))
        return clock_seconds() - start;
    if (engine_is_sound(error))
        error_set(error, "the loss is no longer finite. Lower --max_lr.");
    return -1;
}

static bool time_steps(Benchmark *result, Engine *engine, Batch *batch, Error *error) {
    const Model *model = engine->model;
    int64_t wanted = engine->settings.steps, steps = 0;
    double times[KEPT_TIMES], before[BENCH_PARTS], total = 0, work = 0;
    for (int step = 0; step < WARM_UP_STEPS; step++)
        if (time_step(engine, batch, step, error) < 0)
            return false;
    read_parts(before, engine);
    const GpuFacts earlier = *gpu_facts();
    do {
        double seconds = time_step(engine, batch, WARM_UP_STEPS + steps, error);
        if (seconds < 0)
            return false;
        total += times[steps++ % KEPT_TIMES] = seconds;
        work += forward_multiply_adds(model, &engine->learner.route, batch);
    } while (wanted ? steps < wanted : steps < FEWEST_STEPS || total < USUAL_SECONDS);
    read_parts(result->shares, engine);
    for (int part = 0; part < BENCH_PARTS; part++)
        result->shares[part] = (result->shares[part] - before[part]) / total;
    size_t kept = MIN(steps, KEPT_TIMES);
    qsort(times, kept, sizeof *times, compare_seconds);
    result->steps = steps;
    result->launches = (double)(gpu_facts()->launches - earlier.launches) / (double)steps;
    result->waits = (double)(gpu_facts()->waits - earlier.waits) / (double)steps;
    result->threads = engine->threads;
    result->rounds = engine->rounds;
    snprintf(result->device, sizeof result->device, "%s", engine->device);
    result->step_seconds = (times[kept / 2] + times[(kept - 1) / 2]) / 2;
    result->tokens_per_second = (double)batch->rows * batch->length / result->step_seconds;
    /* The backward pass costs twice the forward one, and a multiply-add is two operations. */
    result->flops = 6 * work / (double)steps / result->step_seconds;
    return true;
}

static void run_sgemm(void *matrices, int index, int thread) {
    (void)thread;
    size_t size = (size_t)SGEMM_SIDE * SGEMM_SIDE;
    const float *factor = matrices;
    blas_multiply(&(Product){.c = (float *)matrices + (index + 1) * size,
                             .a = factor,
                             .b = factor,
                             .m = SGEMM_SIDE,
                             .n = SGEMM_SIDE,
                             .k = SGEMM_SIDE,
                             .ldc = SGEMM_SIDE,
                             .lda = SGEMM_SIDE,
                             .ldb = SGEMM_SIDE});
}

static bool time_sgemm(Benchmark *result, const Engine *engine, Error *error) {
    size_t size = (size_t)SGEMM_SIDE * SGEMM_SIDE;
    float *matrices = memory_array(engine->threads + 1, size * sizeof(float));
    if (!matrices)
        return error_out_of_memory(error, "timing sgemm");
    if (!blas_has_room(engine->threads)) {
        free(matrices);
        return error_set(error, "OpenBLAS needs 128 MB of address space for each thread. Raise "
                                "ulimit -v and ulimit -d, or lower --threads.");
    }
    for (size_t i = 0; i < size; i++)
        matrices[i] = (float)random_uniform(0, i);
    double best = INFINITY;
    for (int round = 0; round < SGEMM_ROUNDS; round++) {
        double start = clock_seconds();
        pool_run(engine->pool, engine->threads, run_sgemm, matrices);
        best = fmin(best, clock_seconds() - start);
    }
    result->sgemm_flops = 2.0 * (double)size * SGEMM_SIDE * engine->threads * ranks_count() / best;
    free(matrices);
    return true;
}

static bool measure(Benchmark *result, Model *model, const Settings *s, Error *error) {
    Batch batch;
    if (!batch_create(&batch, s->batch_size, s->seq_len, error))
        return false;
    model_initialize(model, s, NULL);
    Engine *engine = engine_create(&(EngineSpec){s, model, NULL, true}, error);
    bool ok = engine && time_steps(result, engine, &batch, error);
    result->peak_memory = system_peak_memory();
    result->parameters = model->parameters;
    ok = ok && (engine->ops->is_remote || time_sgemm(result, engine, error));
    engine_free(engine);
    batch_free(&batch);
    return ok;
}

bool benchmark_run(Benchmark *result, Settings *settings, Error *error) {
    if (!resolve(settings, error) || !engine_check_training(settings, NULL, error))
        return false;
    Model *model = model_create(model_shape(settings), error);
    bool ok = model && measure(result, model, settings, error);
    model_free(model);
    return ok;
}
