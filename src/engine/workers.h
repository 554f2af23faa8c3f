/* The workers that take a batch's rows through one model, each in one pass or several, with the
 * segment memory of those rows. */
#ifndef PARXL_ENGINE_WORKERS_H
#define PARXL_ENGINE_WORKERS_H

#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/data/batch.h"
#include "parxl/model/pass.h"
#include "updater.h"

typedef struct Crew Crew;

struct Crew {
    const Model *model;
    PassShape shape;
    int workers;
    Pass *passes; /* a worker each */
    Route route;  /* the caller sets it before each batch */
    Positions positions;
    float *memory;      /* (rows of the whole batch, blocks, M, D); a rank updates its own rows */
    int64_t remembered; /* filled positions */
    double *row_losses; /* likewise */
    /* The batch in hand. */
    const Batch *batch;
    Updater *updater;
    Crew *teacher;
    uint64_t dropout_key;
};

/* `whole` describes the whole batch. Each worker takes its rows in at least `passes` passes. */
void crew_lay_out(Crew *crew, Arena *arena, const Model *model, PassShape whole, int workers,
                  int passes);
size_t crew_row_memory(const Crew *crew); /* floats */

/* Both fill this rank's row_losses. */
void crew_score(Crew *crew, Pool *pool, const Batch *batch);
/* Leaves the gradients with the updater. A teacher has the same workers and passes; or is NULL. */
void crew_learn(Crew *crew, Pool *pool, const Batch *batch, int64_t step, Updater *updater,
                Crew *teacher);

#endif
