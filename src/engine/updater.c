#include "updater.h"

#include "parxl/engine/ranks.h"
#include "parxl/engine/schedule.h"
#include "parxl/model/precision.h"
#include "parxl/model/trunk.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { JOB_FLOATS = 1 << 15, CACHED_FLOATS = 1 << 11 };

static const double LOWEST_TAU = 0.05;

static OptimizerTraits traits_of(const Updater *u, const Tensor *tensor) {
    return optimizer_traits(u->settings->opt_name, tensor->role);
}

/* In the order of the weights. Muon needs a matrix whole. Returns the floats of its scratch. */
static size_t list_jobs(Updater *u) {
    const Model *model = u->model;
    int matrices = 0, side = 0, length = 0;
    u->job_count = 0;
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++) {
        const bool is_muon = traits_of(u, t).rule == RULE_MUON;
        size_t size = t->role == ROLE_FITTED ? 0 : ROUND_UP(tensor_size(t), KERNEL_LANES);
        size_t stride = is_muon || u->ops->is_remote ? size : JOB_FLOATS;
        for (size_t at = 0; u->jobs && at < size; at += stride)
            u->jobs[u->job_count++] = (UpdateJob){t, t->offset + at, MIN(stride, size - at), 0};
        if (is_muon) {
            matrices++;
            side = MAX(side, MIN(t->rows, t->columns));
            length = MAX(length, MAX(t->rows, t->columns));
        }
    }
    return u->ops->update_scratch(matrices, side, length);
}

void updater_lay_out(Updater *u, Arena *arena, Model *model, const Settings *s, const Ops *ops,
                     bool rounds, int lanes, int threads) {
    OptimizerTraits traits = optimizer_traits(s->opt_name, ROLE_BIAS);
    u->model = model;
    u->settings = s;
    u->ops = ops;
    u->rounds = rounds;
    u->gradients = arena_take(arena, lanes, sizeof(float *));
    for (int i = 0; i < lanes; i++) {
        float *own = arena_take(arena, i ? model->layout->dense_size : model->size, sizeof(float));
        if (u->gradients)
            u->gradients[i] = own;
    }
    size_t tokens =
        OBJECTIVE_TRAITS[s->objective].reads_rows ? 0 : (size_t)s->batch_size * s->seq_len;
    u->d_embedded = arena_take(arena, tokens, s->d_model * sizeof(float));
    u->scattered = arena_take(arena, tokens, sizeof(int32_t));
    for (int i = 0; i < OPTIMIZER_SLOTS; i++)
        u->slots[i] = traits.slots[i] ? arena_take(arena, model->size, sizeof(float)) : NULL;
    for (size_t i = 0; u->slots[0] && i < model->size; i++)
        u->slots[0][i] = traits.first_start;
    u->jobs = arena_take(arena, model->tensor_count + model->size / JOB_FLOATS, sizeof(UpdateJob));
    u->queued = arena_take(arena, model->tensor_count, sizeof(Update));
    u->scratch_size = list_jobs(u);
    u->scratch = arena_take(arena, ops->is_remote ? 1 : threads, u->scratch_size * sizeof(float));
}

static bool is_architecture(const Tensor *tensor) {
    return tensor->role == ROLE_ARCH_LOGITS || tensor->role == ROLE_LOG_TAU;
}

/* A skipped branch has no gradient, and keeps its weights and its moments. So does a settled
 * block's mixture. */
static bool has_gradient(const Updater *u, const UpdateJob *job) {
    const Tensor *t = job->tensor;
    if (is_architecture(t))
        return u->route->blocks[t->block].is_open;
    return t->branch == BRANCH_IDENTITY || u->route->blocks[t->block].runs[t->branch];
}

static bool is_summed(const Updater *u, const UpdateJob *job) {
    return has_gradient(u, job) && tensor_is_on_host(job->tensor, u->ops) &&
           job->offset < u->model->layout->dense_size;
}

static void sum_job(void *updater, int index, int thread) {
    const Updater *u = updater;
    UpdateJob *job = &u->jobs[index];
    unsigned long mode = kernels_enter();
    (void)thread;
    job->squares = 0;
    for (size_t done = 0; is_summed(u, job) && done < job->count; done += CACHED_FLOATS) {
        size_t at = job->offset + done, count = MIN(CACHED_FLOATS, job->count - done);
        float *sum = u->gradients[0] + at;
        for (int i = 1; i < u->addends; i++)
            kernels->combine(sum, 1, sum, 1, u->gradients[i] + at, count);
        cpu_ops.squares(&job->squares, sum, count);
    }
    kernels_leave(mode);
}

/* False if the job moves nothing. */
static bool describe(Update *out, const Updater *u, const UpdateJob *job) {
    const Settings *s = u->settings;
    const Tensor *tensor = job->tensor;
    double lr = u->plan->lr;
    if (is_architecture(tensor))
        lr *= u->plan->searches ? s->arch_lr / schedule_peak(s) : 0;
    /* At a rate of 0 nothing should move, but ftrl would divide by it. */
    if (!has_gradient(u, job) || (float)lr < FLT_MIN)
        return false;
    Update update = optimizer_update(s, tensor, lr,
                                     is_architecture(tensor) ? u->arch_updates : u->plan->step + 1);
    update.weights = u->model->weights + job->offset;
    update.first = u->slots[0] ? u->slots[0] + job->offset : NULL;
    update.second = u->slots[1] ? u->slots[1] + job->offset : NULL;
    update.gradient = u->gradients[0] + job->offset;
    update.count = job->count;
    update.gradient_scale = u->gradient_scale;
    update.rounds = u->rounds && precision_suits(tensor->rows, tensor->columns);
    *out = update;
    return true;
}

static void update_job(void *updater, int index, int thread) {
    const Updater *u = updater;
    const Tensor *tensor = u->jobs[index].tensor;
    Update update;
    if (!tensor_is_on_host(tensor, u->ops) || !describe(&update, u, &u->jobs[index]))
        return;
    unsigned long mode = kernels_enter();
    cpu_ops.update(&update, 1, u->ops->is_remote ? NULL : u->scratch + thread * u->scratch_size);
    kernels_leave(mode);
    if (tensor->role == ROLE_LOG_TAU)
        update.weights[0] = fmaxf(update.weights[0], (float)log(LOWEST_TAU));
}

/* One message for each run of neighbouring tensors that have a gradient. */
static void sum_over_ranks(const Updater *u) {
    for (int first = 0, end = 0; first < u->job_count; first = ++end) {
        size_t count = 0;
        while (end < u->job_count && is_summed(u, &u->jobs[end]))
            count += u->jobs[end++].count;
        ranks_sum(u->gradients[0] + u->jobs[first].offset, count);
    }
}

/* Untied embeddings have a gradient only in the batch's rows, so those alone are cleared, sent and
 * written. Like sum_embedding_table(), it returns the squared norm. */
static double sum_embedding_rows(Updater *u, const Batch *batch) {
    size_t d = u->settings->d_model, tokens = (size_t)batch->rows * batch->length;
    float *table = u->gradients[0] + u->model->layout->embeddings;
    for (size_t i = 0; i < tokens; i++)
        memset(table + u->scattered[i] * d, 0, d * sizeof(float));
    memcpy(u->scattered, batch->inputs, tokens * sizeof(int32_t));
    ranks_exchange(u->d_embedded, batch->rows, batch->length * d * sizeof(float));
    embeddings_backward(u->gradients[0], u->model, batch->inputs, u->d_embedded, (int)tokens);
    double squares = 0;
    for (size_t i = 0; i < tokens; i++)
        squares += kernels->dot(table + batch->inputs[i] * d, u->d_embedded + i * d, d);
    return fabs(squares);
}

/* For a batch of more tokens than the vocabulary has. */
static double sum_embedding_table(const Updater *u, const Batch *batch) {
    size_t d = u->settings->d_model, size = u->settings->vocab_size * d;
    float *table = u->gradients[0] + u->model->layout->embeddings;
    Share rows = ranks_share(batch->rows);
    size_t first = (size_t)rows.first * batch->length;
    memset(table, 0, size * sizeof(float));
    embeddings_backward(u->gradients[0], u->model, batch->inputs + first, u->d_embedded + first * d,
                        rows.count * batch->length);
    ranks_sum(table, size);
    return kernels->dot(table, table, size);
}

void updater_ask_for_norm(Updater *u) {
    u->remote_squares = 0;
    u->ops->squares(&u->remote_squares, u->gradients[0], u->model->size);
}

double updater_sum(Updater *u, Pool *pool, const Route *route, const Batch *batch) {
    double squares = 0;
    u->route = route;
    if (ranks_own() == 0)
        route_cost_backward(u->gradients[0], u->model, u->settings);
    if (ranks_count() > 1) {
        if (u->addends > 1)
            pool_run(pool, u->job_count, sum_job, u);
        sum_over_ranks(u);
        u->addends = 1;
    }
    pool_run(pool, u->job_count, sum_job, u);
    for (int i = 0; i < u->job_count; i++)
        squares += u->jobs[i].squares;
    if (u->ops->is_remote || !u->model->layout->has_sparse_embeddings)
        return squares + u->remote_squares;
    bool is_sparse = (int64_t)batch->rows * batch->length <= u->settings->vocab_size;
    return squares + (is_sparse ? sum_embedding_rows(u, batch) : sum_embedding_table(u, batch));
}

void updater_apply(Updater *u, Pool *pool, const StepPlan *plan, double norm) {
    double limit = u->settings->global_clipnorm;
    u->plan = plan;
    u->gradient_scale = limit > 0 && norm > limit ? (float)(limit / norm) : 1;
    u->arch_updates += plan->searches;
    pool_run(pool, u->job_count, update_job, u);
    int count = 0;
    for (const UpdateJob *job = u->jobs; job < u->jobs + u->job_count; job++)
        count += !tensor_is_on_host(job->tensor, u->ops) && describe(&u->queued[count], u, job);
    u->ops->update(u->queued, count, u->scratch);
}
