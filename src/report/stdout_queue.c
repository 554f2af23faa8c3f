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

struct Printer {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t added, written; /* bytes ever; the queue is a ring */
    bool has_lost_lines, is_closing;
    bool is_abandoned; /* the thread is stuck in a write, and frees the printer if it gets out */
    char queue[QUEUE_SIZE];
};

static void destroy(Printer *printer) {
    pthread_cond_destroy(&printer->changed);
    pthread_mutex_destroy(&printer->lock);
    free(printer);
}

/* The descriptor is shared with other processes, which may have made it non-blocking. */
static ssize_t write_some(int fd, const char *bytes, size_t size) {
    ssize_t written;
    while ((written = write(fd, bytes, size)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    return written;
}

static void *drain(void *context) {
    Printer *printer = context;
    pthread_mutex_lock(&printer->lock);
    while (!printer->is_closing) {
        size_t start = printer->written % QUEUE_SIZE;
        size_t size = MIN(printer->added - printer->written, QUEUE_SIZE - start);
        if (size == 0) {
            pthread_cond_wait(&printer->changed, &printer->lock);
            continue;
        }
        pthread_mutex_unlock(&printer->lock);
        ssize_t written = write_some(printer->fd, printer->queue + start, MIN(size, WRITE_SIZE));
        pthread_mutex_lock(&printer->lock);
        printer->has_lost_lines |= written <= 0;
        printer->written = written > 0 ? printer->written + (size_t)written : printer->added;
    }
    bool is_abandoned = printer->is_abandoned;
    pthread_mutex_unlock(&printer->lock);
    if (is_abandoned)
        destroy(printer);
    return NULL;
}

Printer *printer_create(int fd, Error *error) {
    Printer *printer = calloc(1, sizeof *printer);
    if (!printer) {
        error_out_of_memory(error, "the output");
        return NULL;
    }
    printer->fd = fd;
    printer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    printer->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int cause = thread_start(&printer->thread, drain, printer);
    if (cause) {
        error_set(error, "cannot start a thread for the output: %s. Check ulimit -u.",
                  strerror(cause));
        destroy(printer);
        return NULL;
    }
    return printer;
}

void printer_free(Printer *printer) {
    if (!printer)
        return;
    pthread_mutex_lock(&printer->lock);
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (printer->written < printer->added && clock_seconds() < deadline) {
        size_t before = printer->written;
        pthread_mutex_unlock(&printer->lock);
        clock_sleep(0.002);
        pthread_mutex_lock(&printer->lock);
        if (printer->written != before)
            deadline = clock_seconds() + PATIENCE_SECONDS;
    }
    pthread_t thread = printer->thread;
    bool is_stuck = printer->written < printer->added;
    printer->is_abandoned = is_stuck;
    printer->is_closing = true;
    pthread_cond_signal(&printer->changed);
    pthread_mutex_unlock(&printer->lock);
    if (is_stuck) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        destroy(printer);
    }
}

void printer_write(Printer *printer, const char *text, size_t size) {
    pthread_mutex_lock(&printer->lock);
    if (size > QUEUE_SIZE - (printer->added - printer->written)) {
        printer->has_lost_lines = true;
    } else {
        for (size_t i = 0; i < size; i++)
            printer->queue[printer->added++ % QUEUE_SIZE] = text[i];
        pthread_cond_signal(&printer->changed);
    }
    pthread_mutex_unlock(&printer->lock);
}

bool printer_has_lost_lines(Printer *printer) {
    pthread_mutex_lock(&printer->lock);
    bool has_lost_lines = printer->has_lost_lines;
    pthread_mutex_unlock(&printer->lock);
    return has_lost_lines;
}
