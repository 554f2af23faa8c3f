/* Threads that leave signals to the main one. */
#ifndef PARXL_BASE_THREAD_H
#define PARXL_BASE_THREAD_H

#include <pthread.h>

/* pthread_create(), with a stack of the same size on every system, and with every signal blocked in
 * the new thread but those of its own faults. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

#endif
