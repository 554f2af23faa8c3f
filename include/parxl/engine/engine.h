/* Runs batches through a model on every thread of every rank. Rank 0 calls these functions, from
 * one thread at a time; the other ranks sit in engine_share_command() and do their share of each
 * call. */
#ifndef PARXL_ENGINE_ENGINE_H
#define PARXL_ENGINE_ENGINE_H

#include "parxl/base/error.h"
#include "parxl/config/settings.h"
#include "parxl/data/batch.h"
#include "parxl/engine/objective.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Engine Engine;

typedef struct {
    /* Resolved. Training batches are batch_size x seq_len, or for an encoder shorter; scored ones
     * are at most eval_batch_size x seq_len, with a memory of eval_mem_len. `threads` 0 means every
     * core. */
    const Settings *settings;
    Model *model;         /* borrowed, like the teacher */
    const Model *teacher; /* or NULL */
    bool trains;          /* false: engine_score() only */
} EngineSpec;

/* Bytes that this process will need, weights included. The models need no weights yet. */
size_t engine_memory_needed(const EngineSpec *spec);
/* Refuses what will not fit in memory, with the estimate, and more ranks than rows. */
bool engine_check(const EngineSpec *spec, Error *error);
/* The same for training a model that is yet to be made. `teacher` may be NULL. */
bool engine_check_training(const Settings *settings, const Model *teacher, Error *error);

/* Allocates all that steps need, and sends the weights to the other ranks. It copies the settings.
 * A GPU is opened, and refused if it has too little memory or disagrees with the CPU. It then holds
 * the weights: the model's are current only after engine_scored_model(), engine_state() and
 * engine_free(). */
Engine *engine_create(const EngineSpec *spec, Error *error);
void engine_free(Engine *engine);
/* The threads in use on this rank. */
int engine_threads(const Engine *engine);
/* As "NVIDIA H100, 1.2 GB of 85 GB"; empty on the CPU. */
const char *engine_device(const Engine *engine);
/* Whether its large products are in bfloat16. */
bool engine_rounds(const Engine *engine);
/* False if its GPU has failed, which makes every later figure and weight NaN. */
bool engine_is_sound(Error *error);

/* What the schedules say for one update. */
typedef struct {
    int64_t step; /* updates made before this one */
    double lr, tau;
    bool searches;          /* arch_logits and log_tau move */
    double settling_weight; /* above 0: a block settles once a branch has so much */
} StepPlan;

typedef struct {
    double loss;      /* mean nats a target, without the cost and distillation terms */
    double grad_norm; /* before clipping */
    double tau;       /* the plan's, or the blocks' mean when it is trainable */
    Metrics metrics;
} StepResult;

/* One update. False if the loss or a gradient is not finite: then the weights and the optimizer are
 * as before, but the segment memory is not, so the state must not be saved. */
bool engine_step(Engine *engine, const Batch *batch, const StepPlan *plan, StepResult *result);

/* The weights that are scored, sampled from, and saved as the best and the final model. */
const Model *engine_scored_model(Engine *engine);

/* Adds to each row's totals (batch->rows). `stack` is NULL for the mixture, or a supernet's
 * branches to take alone, a letter a block. Scoring has a segment memory of its own and changes
 * nothing that training sees. */
void engine_score(Engine *engine, const Batch *batch, const char *stack, Totals *rows);

/* A piece of what, beside the weights, must be saved for an exact resume. */
typedef struct {
    char name[80]; /* starts with "optimizer." or "state." */
    bool is_int64; /* else float */
    int rank;
    int64_t shape[4];
    void *data; /* the engine's own */
} StateTensor;

/* Collects every row's memory on rank 0 and lists the state. The list depends on the settings
 * alone, not on threads, ranks or passes. To save, write the data out; to restore, overwrite it and
 * the model's weights, then call engine_state_changed(). */
const StateTensor *engine_state(Engine *engine, int *count);
void engine_state_changed(Engine *engine);

/* Starts the world and runs a command in it: `lead` on rank 0, while the other ranks serve its
 * engine calls. Returns this rank's exit code. A rank that fails ends the job, with a message. */
int engine_share_command(int (*lead)(const void *context), const void *context);

#endif
