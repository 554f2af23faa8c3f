/* Jobs are numbered across all calls, so a thread that comes late cannot take one of a call that is
 * over. A waiting thread spins through the short gaps inside a step, and then sleeps: that frees
 * its core for a thread that shares its own with another program. */
#include "parxl/base/pool.h"

#include "parxl/base/clock.h"
#include "parxl/base/machine.h"
#include "parxl/base/memory.h"
#include "parxl/base/system.h"
#include "parxl/base/thread.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const double SECONDS_BEFORE_SLEEP = 0.0002;

typedef struct {
    Pool *pool;
    pthread_t thread;
    int index;
    atomic_int core; /* that it was last seen on, or -1 */
} Member;

/* A number that only grows, and those who sleep until it has. */
typedef struct {
    atomic_ullong value;
    pthread_cond_t grown;
} Counter;

struct Pool {
    pthread_mutex_t mutex;
    Counter offered, done;
    atomic_ullong taken;
    /* These hold from an offer until its last job is done. */
    unsigned long long first;
    PoolJob job;
    void *context;
    atomic_bool is_closing;
    int count, size;  /* the threads that have started, and all */
    Member members[]; /* the first is the caller */
};

static void await(Pool *pool, Counter *counter, unsigned long long target) {
    double deadline = clock_seconds() + SECONDS_BEFORE_SLEEP;
    while (clock_seconds() < deadline)
        if (counter->value >= target)
            return;
    pthread_mutex_lock(&pool->mutex);
    while (counter->value < target)
        pthread_cond_wait(&counter->grown, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}

static void wake(Pool *pool, Counter *counter) {
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&counter->grown);
    pthread_mutex_unlock(&pool->mutex);
}

/* Returns the number of the next job, which has not been offered yet. */
static unsigned long long take_jobs(Pool *pool, int thread) {
    unsigned long long next = pool->taken;
    while (next < pool->offered.value && !pool->is_closing)
        if (atomic_compare_exchange_weak(&pool->taken, &next, next + 1)) {
            pool->job(pool->context, (int)(next - pool->first), thread);
            if (++pool->done.value == pool->offered.value && thread > 0)
                wake(pool, &pool->done);
            next = pool->taken;
        }
    return next;
}

/* With no core idle, the system may wake a thread beside its waker rather than beside another
 * program, and the two then have one core between them. */
static void keep_apart(Member *member) {
    const Pool *pool = member->pool;
    const int own = system_present_core();
    member->core = own;
    bool is_beside = false;
    for (int i = 0; own >= 0 && i < member->index; i++)
        is_beside |= pool->members[i].core == own;
    if (!is_beside)
        return;
    CoreSet taken = {0};
    for (int i = 0; i < pool->size; i++) {
        const int core = pool->members[i].core;
        if (core >= 0)
            taken.bits[core / CHAR_BIT] |= 1U << core % CHAR_BIT;
    }
    system_move_off(&taken);
    member->core = system_present_core();
}

static void *serve(void *argument) {
    Member *member = argument;
    Pool *pool = member->pool;
    while (!pool->is_closing) {
        keep_apart(member);
        await(pool, &pool->offered, take_jobs(pool, member->index) + 1);
    }
    return NULL;
}

int pool_size_for(size_t jobs, int wanted) {
    return jobs < 2 ? 1 : (int)MIN(jobs, (size_t)(wanted > 0 ? wanted : machine_cores()));
}

Pool *pool_create(int threads, Error *error) {
    Pool *pool = memory_array(1, sizeof *pool + (size_t)threads * sizeof(Member));
    if (!pool || pthread_mutex_init(&pool->mutex, NULL) ||
        pthread_cond_init(&pool->offered.grown, NULL) ||
        pthread_cond_init(&pool->done.grown, NULL)) {
        free(pool);
        error_out_of_memory(error, "the worker threads");
        return NULL;
    }
    int cause = 0;
    pool->size = threads;
    for (int i = 0; i < threads; i++)
        pool->members[i] = (Member){.pool = pool, .index = i, .core = -1};
    for (pool->count = 1; !cause && pool->count < threads;) {
        Member *member = &pool->members[pool->count];
        cause = thread_start(&member->thread, serve, member);
        pool->count += !cause;
    }
    if (cause) {
        error_set(error, "cannot start %d threads: %s. Lower --threads.", threads, strerror(cause));
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_run(Pool *pool, int count, PoolJob job, void *context) {
    if (count == 1) {
        job(context, 0, 0);
        return;
    }
    keep_apart(pool->members);
    pool->first = pool->offered.value;
    pool->job = job;
    pool->context = context;
    pool->offered.value += count;
    wake(pool, &pool->offered);
    await(pool, &pool->done, take_jobs(pool, 0));
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    pool->is_closing = true;
    pool->offered.value++;
    wake(pool, &pool->offered);
    for (int i = 1; i < pool->count; i++)
        pthread_join(pool->members[i].thread, NULL);
    pthread_cond_destroy(&pool->offered.grown);
    pthread_cond_destroy(&pool->done.grown);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}
