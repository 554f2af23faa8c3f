/* A fixed team of threads. The caller is worker 0; the others receive no signals. */
#ifndef PARXL_BASE_POOL_H
#define PARXL_BASE_POOL_H

#include "parxl/base/error.h"

typedef struct Pool Pool;
typedef void (*PoolTask)(void *context, int worker);

Pool *pool_create(int workers, Error *error);
/* Runs the task once on each worker and returns when all have finished. One caller at a time. */
void pool_run(Pool *pool, PoolTask task, void *context);
void pool_free(Pool *pool);

#endif
