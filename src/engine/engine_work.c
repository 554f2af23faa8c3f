/* One rank's share of a step, of scoring, and of moving the state. */
#include "engine_parts.h"

#include "parxl/base/clock.h"
#include "parxl/engine/ranks.h"

#include <math.h>

/* Adds the time since *mark to *total, and moves the mark. */
static void charge(double *total, double *mark) {
    double now = clock_seconds();
    *total += now - *mark;
    *mark = now;
}

/* A language model's loss is divided in two steps, as stored runs' logs have it to the bit. */
static void sum_up(StepResult *result, const Workers *team, const Batch *batch) {
    ranks_exchange(team->rows, batch->rows, sizeof(Totals));
    Score score = objective_score(objective_of(team->settings), team->rows, batch->rows);
    double sum = 0;
    for (int row = 0; row < batch->rows; row++)
        sum += team->rows[row].loss;
    result->loss = score.tokens ? sum / batch->rows / ((double)score.tokens / batch->rows) : 0;
    if (objective_traits(team->settings)->reads_rows)
        result->loss = score.loss;
    result->metrics = score.metrics;
}

static double mean_tau(const Route *route, const Model *model, double planned) {
    if (!model->is_supernet || !model->shape.tau_is_trainable)
        return planned;
    double sum = 0;
    for (int block = 0; block < model->blocks; block++)
        sum += route->blocks[block].tau;
    return sum / model->blocks;
}

bool engine_do_step(Engine *engine, const Batch *batch, const StepPlan *plan, StepResult *result) {
    Workers *learner = &engine->learner, *teacher = engine->teacher.model ? &engine->teacher : NULL;
    double mark = clock_seconds();
    engine->fetched = FETCHED_NOTHING;
    route_draw(&learner->route, engine->model, &engine->settings, plan->step, plan->tau);
    if (teacher)
        route_mixture(&teacher->route, teacher->model);
    workers_learn(learner, engine->pool, batch, plan->step, &engine->updater, teacher);
    charge(&engine->times.passes, &mark);

    double norm = sqrt(updater_sum(&engine->updater, engine->pool, &learner->route, batch));
    *result =
        (StepResult){.grad_norm = norm, .tau = mean_tau(&learner->route, engine->model, plan->tau)};
    sum_up(result, learner, batch);
    charge(&engine->times.sum, &mark);
    if (!isfinite(result->loss) || !isfinite(norm))
        return false;

    updater_apply(&engine->updater, engine->pool, plan, norm);
    if (engine->model->is_supernet && plan->settling_weight > 0)
        route_settle(engine->model, &engine->settings, plan->settling_weight);
    charge(&engine->times.update, &mark);
    return true;
}

void engine_do_score(Engine *engine, const Batch *batch, const char *stack) {
    Workers *scorer = &engine->scorer;
    if (stack)
        route_stack(&scorer->route, scorer->model, stack);
    else
        route_mixture(&scorer->route, scorer->model);
    workers_score(scorer, engine->pool, batch);
    ranks_exchange(scorer->rows, batch->rows, sizeof(Totals));
    if (scorer->keys) {
        size_t row = batch->length * sizeof(float);
        ranks_exchange(scorer->keys, batch->rows, row * scorer->model->shape.d_model);
        ranks_exchange(scorer->losses, batch->rows, row);
    }
}

void engine_fetch_tensors(const Engine *engine, const float *array) {
    const Model *model = engine->model;
    for (const Tensor *t = model->tensors; array && t < model->tensors + model->tensor_count; t++)
        if (!tensor_is_on_host(t, engine->ops))
            engine->ops->fetch(array + t->offset, tensor_size(t) * sizeof(float));
}

static size_t memory_bytes(const Engine *engine, const Workers *team) {
    return team->model ? engine->settings.batch_size * workers_row_memory(team) * sizeof(float) : 0;
}

/* Nothing is fetched twice, so what has been found finite stays so if the device then fails. */
void engine_do_fetch(Engine *engine, Fetched wanted) {
    if (engine->fetched >= wanted)
        return;
    if (engine->fetched < FETCHED_WEIGHTS)
        engine_fetch_tensors(engine, engine->model->weights);
    for (int i = 0; wanted == FETCHED_STATE && i < OPTIMIZER_SLOTS; i++)
        engine_fetch_tensors(engine, engine->updater.slots[i]);
    if (wanted == FETCHED_STATE) {
        engine->ops->fetch(engine->learner.memory, memory_bytes(engine, &engine->learner));
        engine->ops->fetch(engine->teacher.memory, memory_bytes(engine, &engine->teacher));
    }
    engine->ops->wait();
    engine->fetched = wanted;
}

void engine_do_gather(Engine *engine) {
    engine_do_fetch(engine, FETCHED_STATE);
    Workers *teams[] = {&engine->learner, &engine->teacher};
    for (size_t i = 0; i < COUNT_OF(teams) && teams[i]->model; i++)
        ranks_exchange(teams[i]->memory, engine->settings.batch_size,
                       workers_row_memory(teams[i]) * sizeof(float));
}

void engine_do_restore(Engine *engine) {
    ranks_broadcast(engine->model->weights, engine->model->size * sizeof(float));
    for (const StateTensor *t = engine->state; t && t < engine->state + engine->state_count; t++) {
        size_t bytes = t->is_int64 ? sizeof(int64_t) : sizeof(float);
        for (int i = 0; i < t->rank; i++)
            bytes *= (size_t)t->shape[i];
        ranks_broadcast(t->data, bytes);
    }
    /* These came from a file, and index memory. */
    Workers *teams[] = {&engine->learner, &engine->teacher};
    for (size_t i = 0; i < COUNT_OF(teams); i++) {
        teams[i]->remembered = MAX(0, MIN(teams[i]->remembered, teams[i]->shape.memory));
        engine->ops->send(teams[i]->memory, memory_bytes(engine, teams[i]));
    }
    const float *arrays[] = {engine->model->weights, engine->updater.slots[0],
                             engine->updater.slots[1]};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        engine->ops->send(arrays[i], arrays[i] ? engine->model->size * sizeof(float) : 0);
}
