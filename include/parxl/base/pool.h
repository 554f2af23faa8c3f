/* A fixed team of threads. The caller is thread 0; the others receive no signals. */
#ifndef PARXL_BASE_POOL_H
#define PARXL_BASE_POOL_H

#include "parxl/base/error.h"

#include <stddef.h>

typedef struct Pool Pool;
/* `thread` names the scratch that the job may use. No result should depend on it. */
typedef void (*PoolJob)(void *context, int index, int thread);

/* The threads to take for so many jobs: at most `wanted`, where 0 means every core. */
int pool_size_for(size_t jobs, int wanted);
Pool *pool_create(int threads, Error *error);
/* Threads take the indices below `count` in order, as they come free. It returns when all are done,
 * and does not wait for a thread that has taken none. One caller at a time. */
void pool_run(Pool *pool, int count, PoolJob job, void *context);
void pool_free(Pool *pool);

#endif
