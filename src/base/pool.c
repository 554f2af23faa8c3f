/* A waiting thread yields for a short while before it sleeps: the gaps inside a training step are
 * shorter than a wake-up, while a paused run must leave the cores idle. */
#include "parxl/base/pool.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const double SECONDS_BEFORE_SLEEP = 0.002;

typedef struct {
    Pool *pool;
    pthread_t thread;
    int index;
} Member;

struct Pool {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_ulong started;  /* tasks handed out */
    atomic_ulong finished; /* tasks finished, summed over the members */
    PoolTask task;         /* NULL sends the members home */
    void *context;
    int count;
    Member members[]; /* the workers after the caller */
};

static void await(Pool *pool, atomic_ulong *counter, unsigned long target) {
    double deadline = clock_seconds() + SECONDS_BEFORE_SLEEP;
    while (atomic_load(counter) < target && clock_seconds() < deadline)
        sched_yield();
    pthread_mutex_lock(&pool->mutex);
    while (atomic_load(counter) < target)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}

static unsigned long advance(Pool *pool, atomic_ulong *counter) {
    pthread_mutex_lock(&pool->mutex);
    unsigned long value = atomic_fetch_add(counter, 1) + 1;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    return value;
}

static void *serve(void *argument) {
    const Member *member = argument;
    Pool *pool = member->pool;
    for (unsigned long round = 1;; round++) {
        await(pool, &pool->started, round);
        if (!pool->task)
            return NULL;
        pool->task(pool->context, member->index);
        advance(pool, &pool->finished);
    }
}

Pool *pool_create(int workers, Error *error) {
    Pool *pool = memory_array(1, sizeof *pool + (size_t)workers * sizeof(Member));
    if (!pool || pthread_mutex_init(&pool->mutex, NULL) ||
        pthread_cond_init(&pool->changed, NULL)) {
        free(pool);
        error_out_of_memory(error, "the worker threads");
        return NULL;
    }
    int cause = 0;
    while (!cause && pool->count < workers - 1) {
        Member *member = &pool->members[pool->count];
        *member = (Member){.pool = pool, .index = pool->count + 1};
        cause = thread_start(&member->thread, serve, member);
        pool->count += !cause;
    }
    if (cause) {
        error_set(error, "cannot start %d threads: %s. Lower --threads.", workers, strerror(cause));
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_run(Pool *pool, PoolTask task, void *context) {
    pool->task = task;
    pool->context = context;
    unsigned long round = advance(pool, &pool->started);
    task(context, 0);
    await(pool, &pool->finished, round * (unsigned long)pool->count);
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    pool->task = NULL;
    advance(pool, &pool->started);
    for (int i = 0; i < pool->count; i++)
        pthread_join(pool->members[i].thread, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}
