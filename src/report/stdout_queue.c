#include "stdout_queue.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUEUE_SIZE = 1 << 20, WRITE_SIZE = 4096, PATIENCE_SECONDS = 2 };

struct StdoutQueue {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t added, written; /* bytes ever; the queue is a ring */
    bool has_lost_lines, is_closing;
    bool is_abandoned; /* the thread is stuck in a write, and frees the queue if it gets out
                        */
    char queue[QUEUE_SIZE];
};

static void destroy(StdoutQueue *output_queue) {
    pthread_cond_destroy(&output_queue->changed);
    pthread_mutex_destroy(&output_queue->lock);
    free(output_queue);
}

/* The descriptor is shared with other processes, which may have made it non-blocking. */
static ssize_t write_some(int fd, const char *bytes, size_t size) {
    ssize_t written;
    while ((written = write(fd, bytes, size)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    return written;
}

static void *drain(void *context) {
    StdoutQueue *output_queue = context;
    pthread_mutex_lock(&output_queue->lock);
    while (!output_queue->is_closing) {
        size_t start = output_queue->written % QUEUE_SIZE;
        size_t size = MIN(output_queue->added - output_queue->written, QUEUE_SIZE - start);
        if (size == 0) {
            pthread_cond_wait(&output_queue->changed, &output_queue->lock);
            continue;
        }
        pthread_mutex_unlock(&output_queue->lock);
        ssize_t written =
            write_some(output_queue->fd, output_queue->queue + start, MIN(size, WRITE_SIZE));
        pthread_mutex_lock(&output_queue->lock);
        output_queue->has_lost_lines |= written <= 0;
        output_queue->written =
            written > 0 ? output_queue->written + (size_t)written : output_queue->added;
    }
    bool is_abandoned = output_queue->is_abandoned;
    pthread_mutex_unlock(&output_queue->lock);
    if (is_abandoned)
        destroy(output_queue);
    return NULL;
}

StdoutQueue *stdout_queue_create(int fd, Error *error) {
    StdoutQueue *output_queue = calloc(1, sizeof *output_queue);
    if (!output_queue) {
        error_out_of_memory(error, "the output");
        return NULL;
    }
    output_queue->fd = fd;
    output_queue->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    output_queue->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int cause = thread_start(&output_queue->thread, drain, output_queue);
    if (cause) {
        error_set(error, "cannot start a thread for the output: %s. Check ulimit -u.",
                  strerror(cause));
        destroy(output_queue);
        return NULL;
    }
    return output_queue;
}

void stdout_queue_free(StdoutQueue *output_queue) {
    if (!output_queue)
        return;
    pthread_mutex_lock(&output_queue->lock);
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (output_queue->written < output_queue->added && clock_seconds() < deadline) {
        size_t before = output_queue->written;
        pthread_mutex_unlock(&output_queue->lock);
        clock_sleep(0.002);
        pthread_mutex_lock(&output_queue->lock);
        if (output_queue->written != before)
            deadline = clock_seconds() + PATIENCE_SECONDS;
    }
    pthread_t thread = output_queue->thread;
    bool is_stuck = output_queue->written < output_queue->added;
    output_queue->is_abandoned = is_stuck;
    output_queue->is_closing = true;
    pthread_cond_signal(&output_queue->changed);
    pthread_mutex_unlock(&output_queue->lock);
    if (is_stuck) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        destroy(output_queue);
    }
}

void stdout_queue_write(StdoutQueue *output_queue, const char *text, size_t size) {
    pthread_mutex_lock(&output_queue->lock);
    if (size > QUEUE_SIZE - (output_queue->added - output_queue->written)) {
        output_queue->has_lost_lines = true;
    } else {
        for (size_t i = 0; i < size; i++)
            output_queue->queue[output_queue->added++ % QUEUE_SIZE] = text[i];
        pthread_cond_signal(&output_queue->changed);
    }
    pthread_mutex_unlock(&output_queue->lock);
}

bool stdout_queue_has_lost_lines(StdoutQueue *output_queue) {
    pthread_mutex_lock(&output_queue->lock);
    bool has_lost_lines = output_queue->has_lost_lines;
    pthread_mutex_unlock(&output_queue->lock);
    return has_lost_lines;
}
