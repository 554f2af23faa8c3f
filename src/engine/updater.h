/* From the lanes' gradients to new weights: sum, norm, clip and update, shared out in jobs whose
 * results do not depend on who takes them. */
#ifndef PARXL_ENGINE_UPDATER_H
#define PARXL_ENGINE_UPDATER_H

#include "optimizer.h"
#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/engine/engine.h"
#include "parxl/model/route.h"

/* A stretch of one tensor. */
typedef struct {
    const Tensor *tensor;
    size_t offset, count;
    double squares;
} UpdateJob;

typedef struct {
    Model *model;
    const Settings *settings;
    const Ops *ops;
    bool rounds;        /* Muon's products, to bfloat16 */
    float **gradients;  /* a lane each; the first also takes the sum, and untied embeddings' */
    float *d_embedded;  /* (batch_size * seq_len, D), for a language model */
    int32_t *scattered; /* the ids whose rows of untied embeddings hold a gradient */
    float *slots[OPTIMIZER_SLOTS];
    int64_t arch_updates;
    UpdateJob *jobs;
    int job_count;
    Update *queued; /* a remote device's jobs */
    float *scratch; /* scratch_size floats for each thread, or for a remote device */
    size_t scratch_size;
    /* The step in hand. */
    const Route *route;
    const StepPlan *plan;
    int addends; /* the lanes that have had a pass */
    double remote_squares;
    float gradient_scale;
} Updater;

void updater_lay_out(Updater *updater, Arena *arena, Model *model, const Settings *settings,
                     const Ops *ops, bool rounds, int lanes, int threads);

/* Has a remote device square its gradient, so that the wait for the last pass brings that too. */
void updater_ask_for_norm(Updater *updater);
/* Sums the gradients of all lanes and ranks into the first, and returns the squared norm. */
double updater_sum(Updater *updater, Pool *pool, const Route *route, const Batch *batch);
void updater_apply(Updater *updater, Pool *pool, const StepPlan *plan, double norm);

#endif
