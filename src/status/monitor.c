#include "parxl/status/monitor.h"

#include "parxl/base/memory.h"

#include <pthread.h>
#include <stdlib.h>

struct Monitor {
    pthread_mutex_t lock;
    Requests requests;
    RunView view;
};

Monitor *monitor_create(Error *error) {
    Monitor *monitor = memory_array(1, sizeof *monitor);
    if (!monitor || pthread_mutex_init(&monitor->lock, NULL) != 0) {
        free(monitor);
        error_out_of_memory(error, "the run's status");
        return NULL;
    }
    view_clear(&monitor->view);
    return monitor;
}

void monitor_free(Monitor *monitor) {
    if (monitor)
        pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

Requests *monitor_requests(Monitor *monitor) {
    return &monitor->requests;
}

RunView *monitor_lock(Monitor *monitor) {
    pthread_mutex_lock(&monitor->lock);
    return &monitor->view;
}

void monitor_unlock(Monitor *monitor) {
    pthread_mutex_unlock(&monitor->lock);
}

/* Adds what the trainer cannot say itself. */
static void complete(Status *copy, Monitor *monitor) {
    unsigned posted = atomic_load(&monitor->requests.posted);
    copy->pending = run_state_is_end(copy->state)
                        ? 0
                        : posted ^ (copy->state == RUN_PAUSED ? 1U << REQUEST_PAUSE : 0);
    if (copy->is_stalled)
        status_show_stall(copy, copy->quiet_seconds);
}

void monitor_copy(Monitor *monitor, RunView *view) {
    *view = *monitor_lock(monitor);
    monitor_unlock(monitor);
    complete(&view->status, monitor);
}

Status monitor_status(Monitor *monitor) {
    Status status = monitor_lock(monitor)->status;
    monitor_unlock(monitor);
    complete(&status, monitor);
    return status;
}

bool monitor_is_over(Monitor *monitor) {
    return run_state_is_end(monitor_status(monitor).state);
}
