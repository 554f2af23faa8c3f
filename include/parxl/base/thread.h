/* Threads that leave signals to the main one. */
#ifndef PARXL_BASE_THREAD_H
#define PARXL_BASE_THREAD_H

#include <pthread.h>

/* pthread_create(), with a stack of the same size on every system, and with every signal blocked in
 * the new thread but those of its own faults. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* Calls `run` with such a stack also under a low `ulimit -s`. The thread that runs it gets the
 * signals. */
void thread_call_with_room(void *(*run)(void *), void *context);

#endif
