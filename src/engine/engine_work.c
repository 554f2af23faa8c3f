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

static double mean_loss(const Crew *crew, const Batch *batch) {
    double sum = 0;
    world_exchange(crew->row_losses, batch->rows, sizeof(double));
    for (int row = 0; row < batch->rows; row++)
        sum += crew->row_losses[row];
    return sum / batch->rows / batch->length;
}

static double mean_tau(const Route *route, const Model *model, double planned) {
    if (!model->is_supernet || !model->settings.tau_is_trainable)
        return planned;
    double sum = 0;
    for (int block = 0; block < model->blocks; block++)
        sum += route->blocks[block].tau;
    return sum / model->blocks;
}

bool engine_do_step(Engine *engine, const Batch *batch, const StepPlan *plan, StepResult *result) {
    Crew *learner = &engine->learner, *teacher = engine->teacher.model ? &engine->teacher : NULL;
    double mark = clock_seconds();
    route_draw(&learner->route, engine->model, plan->step, plan->tau);
    if (teacher)
        route_mixture(&teacher->route, teacher->model);
    crew_learn(learner, engine->pool, batch, plan->step, &engine->updater, teacher);
    charge(&engine->times.passes, &mark);

    double norm = sqrt(updater_sum(&engine->updater, engine->pool, &learner->route, batch));
    *result = (StepResult){mean_loss(learner, batch), norm,
                           mean_tau(&learner->route, engine->model, plan->tau)};
    charge(&engine->times.sum, &mark);
    if (!isfinite(result->loss) || !isfinite(norm))
        return false;

    updater_apply(&engine->updater, engine->pool, plan, norm);
    charge(&engine->times.update, &mark);
    return true;
}

void engine_do_score(Engine *engine, const Batch *batch, ScoreMode mode) {
    Crew *scorer = &engine->scorer;
    (mode == SCORE_ARGMAX ? route_argmax : route_mixture)(&scorer->route, engine->model);
    crew_score(scorer, engine->pool, batch);
    world_exchange(scorer->row_losses, batch->rows, sizeof(double));
}

void engine_do_gather(Engine *engine) {
    Crew *crews[] = {&engine->learner, &engine->teacher};
    for (size_t i = 0; i < COUNT_OF(crews) && crews[i]->model; i++)
        world_exchange(crews[i]->memory, engine->model->settings.batch_size,
                       crew_row_memory(crews[i]) * sizeof(float));
}

void engine_do_restore(Engine *engine) {
    world_broadcast(engine->model->weights, engine->model->size * sizeof(float));
    for (const StateTensor *t = engine->state; t && t < engine->state + engine->state_count; t++) {
        size_t bytes = t->is_int64 ? sizeof(int64_t) : sizeof(float);
        for (int i = 0; i < t->rank; i++)
            bytes *= (size_t)t->shape[i];
        world_broadcast(t->data, bytes);
    }
    /* These came from a file, and index memory. */
    Crew *crews[] = {&engine->learner, &engine->teacher};
    for (size_t i = 0; i < COUNT_OF(crews); i++)
        crews[i]->remembered = MAX(0, MIN(crews[i]->remembered, crews[i]->shape.memory));
}
