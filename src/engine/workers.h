/* The workers that take a batch's rows through one model, with the segment memory of those rows.
 *
 * The batch is cut into passes, which the workers take as they come free. In training, the passes
 * are dealt out to lanes. A lane has a gradient of its own and takes its passes in order, so no sum
 * depends on who was quicker. */
#ifndef PARXL_ENGINE_WORKERS_H
#define PARXL_ENGINE_WORKERS_H

#include "packed_rows.h"
#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/data/batch.h"
#include "parxl/engine/objective.h"
#include "parxl/model/precision.h"
#include "updater.h"

#include <stdatomic.h>

typedef struct Workers Workers;

struct Workers {
    const Model *model;
    Model view; /* what the layers are given: the model, with this team's device and precision */
    const Settings *settings;
    PassShape shape;
    int workers, lanes;
    Pass *passes; /* a worker each */
    Route route;  /* the caller sets it before each batch */
    void *prepared[BRANCH_COUNT];
    float *memory;      /* (rows of the whole batch, blocks, M, D); a rank updates its own rows */
    int64_t remembered; /* filled positions */
    Totals *rows;       /* likewise */
    /* Likewise, for each token that is scored for a pointer: (D), and under the softmax. Else NULL.
     */
    float *keys, *losses;
    /* The batch in hand. */
    const Batch *batch;
    Share *shares; /* the rows of each pass */
    int share_count;
    atomic_int *turns;      /* each lane's next pass; INT_MAX while one is under way */
    _Atomic float *seconds; /* that each worker's last pass took, or 0 */
    PackedRows ragged;      /* an encoder's */
    Updater *updater;
    Workers *teacher;
    size_t targets;
    uint64_t dropout_key, draw_key; /* in scoring, both are 0 */
};

typedef struct {
    const Ops *ops; /* a remote device has one worker, whose pass is as large as can be */
    bool rounds;    /* the large products, to bfloat16 */
    int workers;
    int passes; /* at least, for each */
} Staffing;

/* `whole` describes the whole batch. */
void workers_lay_out(Workers *team, Arena *arena, const Model *model, const Settings *settings,
                     PassShape whole, Staffing staffing);
size_t workers_row_memory(const Workers *team); /* floats */

/* Both fill this rank's rows. */
void workers_score(Workers *team, Pool *pool, const Batch *batch);
/* Leaves the gradients with the updater. A teacher has the same workers and passes; or is NULL. */
void workers_learn(Workers *team, Pool *pool, const Batch *batch, int64_t step, Updater *updater,
                   Workers *teacher);

#endif
