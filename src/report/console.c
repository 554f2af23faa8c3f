#include "parxl/report/console.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUEUE_SIZE = 1 << 20, WRITE_SIZE = 4096, PATIENCE_SECONDS = 2 };

struct Console {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t added, written; /* bytes ever; the queue is a ring */
    bool has_lost_lines, is_closing;
    bool is_abandoned; /* the thread is stuck in a write, and frees the console if it gets out */
    char queue[QUEUE_SIZE];
};

static void destroy(Console *console) {
    pthread_cond_destroy(&console->changed);
    pthread_mutex_destroy(&console->lock);
    free(console);
}

/* The descriptor is shared with other processes, which may have made it non-blocking. */
static ssize_t write_some(int fd, const char *bytes, size_t size) {
    ssize_t written;
    while ((written = write(fd, bytes, size)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    return written;
}

static void *drain(void *context) {
    Console *console = context;
    pthread_mutex_lock(&console->lock);
    while (!console->is_closing) {
        size_t start = console->written % QUEUE_SIZE;
        size_t size = MIN(console->added - console->written, QUEUE_SIZE - start);
        if (size == 0) {
            pthread_cond_wait(&console->changed, &console->lock);
            continue;
        }
        pthread_mutex_unlock(&console->lock);
        ssize_t written = write_some(console->fd, console->queue + start, MIN(size, WRITE_SIZE));
        pthread_mutex_lock(&console->lock);
        console->has_lost_lines |= written <= 0;
        console->written = written > 0 ? console->written + (size_t)written : console->added;
    }
    bool is_abandoned = console->is_abandoned;
    pthread_mutex_unlock(&console->lock);
    if (is_abandoned)
        destroy(console);
    return NULL;
}

Console *console_create(int fd, Error *error) {
    Console *console = calloc(1, sizeof *console);
    if (!console) {
        error_out_of_memory(error, "the output");
        return NULL;
    }
    console->fd = fd;
    console->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    console->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int cause = thread_start(&console->thread, drain, console);
    if (cause) {
        error_set(error, "cannot start a thread for the output: %s. Check ulimit -u.",
                  strerror(cause));
        destroy(console);
        return NULL;
    }
    return console;
}

void console_free(Console *console) {
    if (!console)
        return;
    pthread_mutex_lock(&console->lock);
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (console->written < console->added && clock_seconds() < deadline) {
        size_t before = console->written;
        pthread_mutex_unlock(&console->lock);
        clock_sleep(0.002);
        pthread_mutex_lock(&console->lock);
        if (console->written != before)
            deadline = clock_seconds() + PATIENCE_SECONDS;
    }
    pthread_t thread = console->thread;
    bool is_stuck = console->written < console->added;
    console->is_abandoned = is_stuck;
    console->is_closing = true;
    pthread_cond_signal(&console->changed);
    pthread_mutex_unlock(&console->lock);
    if (is_stuck) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        destroy(console);
    }
}

void console_write(Console *console, const char *text, size_t size) {
    pthread_mutex_lock(&console->lock);
    if (size > QUEUE_SIZE - (console->added - console->written)) {
        console->has_lost_lines = true;
    } else {
        for (size_t i = 0; i < size; i++)
            console->queue[console->added++ % QUEUE_SIZE] = text[i];
        pthread_cond_signal(&console->changed);
    }
    pthread_mutex_unlock(&console->lock);
}

bool console_has_lost_lines(Console *console) {
    pthread_mutex_lock(&console->lock);
    bool has_lost_lines = console->has_lost_lines;
    pthread_mutex_unlock(&console->lock);
    return has_lost_lines;
}
