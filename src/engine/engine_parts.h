/* The inside of the engine, for its own files and for tests. Each engine_do_ function is one rank's
 * share of a public call, and every rank runs it. */
#ifndef PARXL_ENGINE_ENGINE_PARTS_H
#define PARXL_ENGINE_ENGINE_PARTS_H

#include "parxl/engine/engine.h"
#include "updater.h"
#include "workers.h"

/* Seconds on this rank, summed over the steps. */
typedef struct {
    double passes, sum, update;
} EngineTimes;

struct Engine {
    Arena arena;
    const Ops *ops;
    Pool *pool;
    int threads;
    Settings settings;
    Model *model;
    Workers scorer, learner, teacher; /* an unused one has no model */
    Updater updater;
    Batch received; /* a follower's copy of the batch */
    StateTensor *state;
    int state_count;
    EngineTimes times;
};

Engine *engine_do_create(const EngineSpec *spec, Error *error);
void engine_do_free(Engine *engine);
bool engine_do_step(Engine *engine, const Batch *batch, const StepPlan *plan, StepResult *result);
void engine_do_score(Engine *engine, const Batch *batch, const char *stack);
void engine_do_gather(Engine *engine);
void engine_do_restore(Engine *engine);

#endif
