#include "text_log.h"

#include "growing_file.h"
#include "output_folder.h"
#include "parxl/base/clock.h"
#include "parxl/base/run_files.h"
#include "parxl/base/thread.h"
#include "parxl/status/log_line.h"
#include "parxl/status/status_file.h"
#include "stdout_queue.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TICK_NANOSECONDS 250000000L
#define STATUS_PERIOD_SECONDS 0.9
/* A longer gap between two ticks means that the process or the machine was suspended. */
#define LONGEST_TICK_SECONDS 5.0

enum { MAX_UNPRINTED_WARNINGS = 8 };

struct Herald {
    Monitor *monitor;
    Printer *printer;
    double clock_read_at; /* under the monitor's lock */

    pthread_t thread;
    pthread_cond_t closing;
    pthread_mutex_t lock; /* over all below; taken before the monitor's */
    bool is_headless, is_closing, is_attached, has_told_of_lost_lines;
    Buffer unprinted; /* the first warnings that only the dashboard has shown */
    int unprinted_count;
    Place place;
    Journal log;
    double progress_at, published_at;
    unsigned failing; /* 1U << Outlet */
    char trainer_warning[MESSAGE_SIZE], outlet_warning[MESSAGE_SIZE];
    RunView copy;
};

double herald_elapsed(Herald *herald) {
    Status *status = &monitor_lock(herald->monitor)->status;
    double now = clock_seconds();
    if (status->state == RUN_RUNNING)
        status->elapsed_seconds += fmin(now - herald->clock_read_at, LONGEST_TICK_SECONDS);
    herald->clock_read_at = now;
    double elapsed = status->elapsed_seconds;
    monitor_unlock(herald->monitor);
    return elapsed;
}

static void queue_line(Herald *herald, bool is_warning, const char *text, size_t length) {
    Buffer line = {0};
    log_line_stamp(&line, clock_wall_seconds());
    size_t stamp = line.size;
    buffer_printf(&line, "%s", is_warning ? WARNING_PREFIX : "");
    buffer_append_line(&line, text, length);
    journal_add(&herald->log, &line);
    if (!line.failed && herald->is_headless) {
        printer_write(herald->printer, line.data + stamp, line.size - stamp);
    } else if (!line.failed && is_warning && herald->unprinted_count < MAX_UNPRINTED_WARNINGS) {
        herald->unprinted_count++;
        buffer_append(&herald->unprinted, line.data + stamp, line.size - stamp);
    }
    buffer_free(&line);
}

static void queue_event(Herald *herald, NoticeLevel level, const char *text) {
    event_log_add(&monitor_lock(herald->monitor)->events, clock_wall_seconds(), level, text);
    monitor_unlock(herald->monitor);
    queue_line(herald, level == NOTICE_WARNING, text, strlen(text));
}

static void queue_progress(Herald *herald, const Status *status, double now) {
    Buffer line = {0};
    log_line_progress(&line, status);
    queue_line(herald, false, buffer_text(&line), line.size);
    buffer_free(&line);
    herald->progress_at = now;
}

static void show_warning(Herald *herald) {
    memcpy(monitor_lock(herald->monitor)->status.warning,
           herald->trainer_warning[0] ? herald->trainer_warning : herald->outlet_warning,
           MESSAGE_SIZE);
    monitor_unlock(herald->monitor);
}

static void note_outcome(Herald *herald, Outlet outlet, const Error *error) {
    unsigned before = herald->failing;
    herald->failing = error ? before | 1U << outlet : before & ~(1U << outlet);
    if (error && !before) {
        char text[sizeof error->message + 64];
        snprintf(text, sizeof text, "%s Training goes on, and will try again.", error->message);
        view_copy_text(herald->outlet_warning, MESSAGE_SIZE, text, UTF8_ONE_LINE);
        queue_event(herald, NOTICE_WARNING, text);
        show_warning(herald);
    } else if (before && !herald->failing) {
        herald->outlet_warning[0] = '\0';
        queue_event(herald, NOTICE_INFO, "the logs and plots can be written again");
        show_warning(herald);
    }
}

static void write_status(Herald *herald, double now) {
    herald->published_at = now;
    if (!herald->is_attached)
        return;
    Buffer text = {0};
    Error error;
    monitor_copy(herald->monitor, &herald->copy);
    status_file_format(&text, &herald->copy);
    bool ok = place_replace(&herald->place, RUN_STATUS_FILE, &text, FILE_VOLATILE, &error);
    note_outcome(herald, OUTLET_STATUS, ok ? NULL : &error);
    buffer_free(&text);
}

static void flush_log(Herald *herald) {
    Error error;
    if (herald->is_attached) {
        bool ok = journal_flush(&herald->log, &herald->place, FILE_VOLATILE, &error);
        note_outcome(herald, OUTLET_LOG, ok ? NULL : &error);
    }
}

static void enter(Herald *herald) {
    pthread_mutex_lock(&herald->lock);
}

static void leave(Herald *herald) {
    flush_log(herald);
    pthread_mutex_unlock(&herald->lock);
}

static void tick(Herald *herald, double now) {
    herald_elapsed(herald);
    Status *status = &herald->copy.status;
    monitor_copy_status(herald->monitor, status);
    if (run_state_is_end(status->state))
        return;
    if (status->state == RUN_RUNNING && now - herald->progress_at >= HERALD_SILENCE_SECONDS)
        queue_progress(herald, status, now);
    if (!herald->has_told_of_lost_lines && printer_has_lost_lines(herald->printer)) {
        herald->has_told_of_lost_lines = true;
        queue_event(herald, NOTICE_WARNING,
                    "the output is closed or not being read. " RUN_LOG_FILE " has every line.");
    }
    if (now - herald->published_at >= STATUS_PERIOD_SECONDS)
        write_status(herald, now);
    flush_log(herald);
}

void herald_tick(Herald *herald, double now) {
    enter(herald);
    tick(herald, now);
    pthread_mutex_unlock(&herald->lock);
}

static void *keep_ticking(void *context) {
    Herald *herald = context;
    enter(herald);
    while (!herald->is_closing) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += TICK_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000L;
        until.tv_nsec %= 1000000000L;
        if (pthread_cond_timedwait(&herald->closing, &herald->lock, &until) != 0)
            tick(herald, clock_seconds());
    }
    pthread_mutex_unlock(&herald->lock);
    return NULL;
}

static int start_ticking(Herald *herald) {
    pthread_condattr_t attributes;
    int cause = pthread_condattr_init(&attributes);
    if (cause)
        return cause;
    cause = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    cause = cause ? cause : pthread_cond_init(&herald->closing, &attributes);
    pthread_condattr_destroy(&attributes);
    if (!cause && (cause = thread_start(&herald->thread, keep_ticking, herald)) != 0)
        pthread_cond_destroy(&herald->closing);
    return cause;
}

Herald *herald_create(Monitor *monitor, int output, bool headless, Error *error) {
    Herald *herald = calloc(1, sizeof *herald);
    if (!herald) {
        error_out_of_memory(error, "the log");
        return NULL;
    }
    herald->monitor = monitor;
    herald->is_headless = headless;
    herald->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    herald->place.fd = -1;
    herald->log = (Journal){.name = RUN_LOG_FILE};
    herald->clock_read_at = herald->progress_at = clock_seconds();
    tzset();
    herald->printer = printer_create(output, error);
    int cause = herald->printer ? start_ticking(herald) : 0;
    if (herald->printer && !cause)
        return herald;
    if (cause)
        error_set(error, "cannot start a thread for the log: %s. Check ulimit -u.",
                  strerror(cause));
    printer_free(herald->printer);
    free(herald);
    return NULL;
}

void herald_free(Herald *herald) {
    if (!herald)
        return;
    enter(herald);
    herald->is_closing = true;
    pthread_cond_signal(&herald->closing);
    write_status(herald, clock_seconds());
    leave(herald);
    pthread_join(herald->thread, NULL);
    pthread_cond_destroy(&herald->closing);
    pthread_mutex_destroy(&herald->lock);
    printer_free(herald->printer);
    buffer_free(&herald->unprinted);
    journal_free(&herald->log);
    place_release(&herald->place);
    free(herald);
}

void herald_set_headless(Herald *herald, bool headless) {
    enter(herald);
    herald->is_headless = headless;
    if (headless) {
        printer_write(herald->printer, herald->unprinted.data, herald->unprinted.size);
        buffer_truncate(&herald->unprinted, 0);
    }
    leave(herald);
}

void herald_claim(Herald *herald, const char *run_folder) {
    enter(herald);
    snprintf(herald->place.path, sizeof herald->place.path, "%s", run_folder);
    place_claim(&herald->place);
    herald->is_attached = true;
    leave(herald);
}

void herald_event(Herald *herald, NoticeLevel level, const char *text) {
    enter(herald);
    queue_event(herald, level, text);
    leave(herald);
}

void herald_print(Herald *herald, const char *text) {
    enter(herald);
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        queue_line(herald, false, text, length);
    }
    leave(herald);
}

void herald_progress(Herald *herald, const Status *status) {
    enter(herald);
    queue_progress(herald, status, clock_seconds());
    leave(herald);
}

void herald_set_warning(Herald *herald, const char *text) {
    char safe[MESSAGE_SIZE] = "";
    view_copy_text(safe, sizeof safe, text ? text : "", UTF8_ONE_LINE);
    enter(herald);
    if (text && strcmp(safe, herald->trainer_warning) != 0)
        queue_event(herald, NOTICE_WARNING, text);
    memcpy(herald->trainer_warning, safe, sizeof safe);
    show_warning(herald);
    leave(herald);
}

void herald_outcome(Herald *herald, Outlet outlet, const Error *error) {
    enter(herald);
    note_outcome(herald, outlet, error);
    leave(herald);
}

void herald_publish(Herald *herald) {
    enter(herald);
    write_status(herald, clock_seconds());
    leave(herald);
}
