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

/* How much of what a GPU holds is current on the host. */
typedef enum { FETCHED_NOTHING, FETCHED_WEIGHTS, FETCHED_STATE } Fetched;

struct Engine {
    Arena arena;
    const Ops *ops;
    bool rounds;
    Fetched fetched;
    char device[128];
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
void engine_do_fetch(Engine *engine, Fetched wanted);
void engine_do_gather(Engine *engine);
void engine_do_restore(Engine *engine);

/* Asks for the device's part of an array that is laid out like the weights. */
void engine_fetch_tensors(const Engine *engine, const float *array);
/* Of a GPU that is open. */
bool device_check(const EngineSpec *spec, bool rounds, Error *error);

#endif
