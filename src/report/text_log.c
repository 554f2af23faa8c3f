#include "text_log.h"

#include "output_folder.h"
#include "parxl/base/clock.h"
#include "parxl/base/machine.h"
#include "parxl/base/run_files.h"
#include "parxl/base/system.h"
#include "parxl/base/thread.h"
#include "parxl/status/log_line.h"
#include "parxl/status/requests.h"
#include "parxl/status/status_file.h"
#include "stdout_queue.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TICK_NANOSECONDS 100000000L
#define STATUS_PERIOD_SECONDS 0.9
/* A longer gap between two ticks means that the process or the machine was suspended. */
#define LONGEST_TICK_SECONDS 5.0

/* A run is stalled after this long without progress, and this many times its longest such wait so
 * far. A save gets that many times more, since a disk may be slow. */
static const double STALL_SECONDS = 20, STALL_FACTOR = 10;

enum { MAX_UNPRINTED_WARNINGS = 8 };

struct TextLog {
    Monitor *monitor;
    StdoutQueue *output_queue;
    double created_at;    /* as clock_wall_seconds() */
    double clock_read_at; /* under the monitor's lock */

    pthread_t thread;
    pthread_cond_t closing;
    pthread_mutex_t lock; /* over all below; taken before the monitor's */
    bool is_headless, is_closing, is_attached, has_told_of_lost_lines;
    Buffer unprinted; /* the first warnings that only the dashboard has shown */
    int unprinted_count;
    OutputFolder destination;
    GrowingFile log;
    Tail requests;
    double progress_at, published_at;
    double measured_at, cpu_seconds;     /* at the last look at the machine */
    double quiet_seconds, longest_quiet; /* at the last tick; of the waits that have ended */
    unsigned failing;                    /* 1U << Outlet */
    char trainer_warning[MESSAGE_SIZE], outlet_warning[MESSAGE_SIZE];
    RunView copy;
};

double text_log_elapsed(TextLog *text_log) {
    Status *status = &monitor_lock(text_log->monitor)->status;
    double now = clock_seconds();
    double seconds = status->state == RUN_RUNNING
                         ? fmin(now - text_log->clock_read_at, LONGEST_TICK_SECONDS)
                         : 0;
    status->elapsed_seconds += seconds;
    status->quiet_seconds += seconds;
    text_log->clock_read_at = now;
    double elapsed = status->elapsed_seconds;
    monitor_unlock(text_log->monitor);
    return elapsed;
}

static void queue_line(TextLog *text_log, NoticeLevel level, const char *text, size_t length) {
    Buffer line = {0};
    size_t stamp = log_line_format(&line, clock_wall_seconds(), level, text, length);
    if (!line.failed && text_log->is_headless) {
        stdout_queue_write(text_log->output_queue, line.data + stamp, line.size - stamp);
    } else if (!line.failed && level == NOTICE_WARNING &&
               text_log->unprinted_count < MAX_UNPRINTED_WARNINGS) {
        text_log->unprinted_count++;
        buffer_append(&text_log->unprinted, line.data + stamp, line.size - stamp);
    }
    growing_file_add(&text_log->log, &line);
}

static void queue_event(TextLog *text_log, NoticeLevel level, const char *text) {
    event_log_add(&monitor_lock(text_log->monitor)->events, clock_wall_seconds(), level, text);
    monitor_unlock(text_log->monitor);
    queue_line(text_log, level, text, strlen(text));
}

static void queue_progress(TextLog *text_log, const Status *status, double now) {
    Buffer line = {0};
    log_line_progress(&line, status);
    queue_line(text_log, NOTICE_INFO, buffer_text(&line), line.size);
    buffer_free(&line);
    text_log->progress_at = now;
}

static void show_warning(TextLog *text_log) {
    memcpy(monitor_lock(text_log->monitor)->status.warning,
           text_log->trainer_warning[0] ? text_log->trainer_warning : text_log->outlet_warning,
           MESSAGE_SIZE);
    monitor_unlock(text_log->monitor);
}

static void note_outcome(TextLog *text_log, Outlet outlet, const Error *error) {
    unsigned before = text_log->failing;
    text_log->failing = error ? before | 1U << outlet : before & ~(1U << outlet);
    if (error && !before) {
        char text[sizeof error->message + 64];
        snprintf(text, sizeof text, "%s Training goes on, and will try again.", error->message);
        view_copy_text(text_log->outlet_warning, MESSAGE_SIZE, text, UTF8_ONE_LINE);
        queue_event(text_log, NOTICE_WARNING, text);
        show_warning(text_log);
    } else if (before && !text_log->failing) {
        text_log->outlet_warning[0] = '\0';
        queue_event(text_log, NOTICE_INFO, "the logs and plots can be written again");
        show_warning(text_log);
    }
}

static void write_status(TextLog *text_log, double now) {
    text_log->published_at = now;
    if (!text_log->is_attached)
        return;
    Buffer text = {0};
    Error error;
    monitor_copy(text_log->monitor, &text_log->copy);
    status_file_format(&text, &text_log->copy);
    bool ok = output_folder_replace(&text_log->destination, RUN_STATUS_FILE, &text, FILE_VOLATILE,
                                    &error);
    note_outcome(text_log, OUTLET_STATUS, ok ? NULL : &error);
    buffer_free(&text);
}

static void flush_log(TextLog *text_log) {
    Error error;
    if (text_log->is_attached) {
        bool ok = growing_file_flush(&text_log->log, &text_log->destination, FILE_VOLATILE, &error);
        note_outcome(text_log, OUTLET_LOG, ok ? NULL : &error);
    }
}

static void enter(TextLog *text_log) {
    pthread_mutex_lock(&text_log->lock);
}

static void leave(TextLog *text_log) {
    flush_log(text_log);
    pthread_mutex_unlock(&text_log->lock);
}

static void measure_machine(TextLog *text_log, double now) {
    double cpu_seconds = machine_cpu_seconds(), bytes = (double)system_resident_memory();
    Status *status = &monitor_lock(text_log->monitor)->status;
    status->memory_bytes = bytes;
    status->cpu_percent =
        round(100 * (cpu_seconds - text_log->cpu_seconds) / (now - text_log->measured_at));
    monitor_unlock(text_log->monitor);
    text_log->cpu_seconds = cpu_seconds;
    text_log->measured_at = now;
}

static bool find_requests(const TextLog *text_log, char path[PATH_SIZE]) {
    Error unused;
    return text_log->is_attached &&
           output_folder_prepare(&text_log->destination, path, RUN_REQUESTS_FILE, &unused);
}

static void drop_requests(const TextLog *text_log) {
    char path[PATH_SIZE];
    if (find_requests(text_log, path))
        unlink(path);
}

/* Those from before this start were meant for a trainer that is gone. */
static bool has_stale_requests(const TextLog *text_log) {
    char path[PATH_SIZE];
    struct stat info;
    if (!find_requests(text_log, path) || lstat(path, &info) != 0)
        return false;
    struct timespec modified = system_modified(&info);
    return (double)modified.tv_sec + 1e-9 * (double)modified.tv_nsec < text_log->created_at;
}

/* A pause is logged, or a headless run would fall silent for no reason that shows. */
static void take_requests(TextLog *text_log, double now) {
    char path[PATH_SIZE];
    Requests *requests = monitor_requests(text_log->monitor);
    unsigned posted =
        find_requests(text_log, path) ? request_file_take(requests, &text_log->requests, path) : 0;
    if (posted >> REQUEST_PAUSE & 1)
        queue_event(text_log, NOTICE_INFO,
                    requests_has(requests, REQUEST_PAUSE)
                        ? "paused from `parxl watch`, where p goes on"
                        : "going on");
    if (posted)
        write_status(text_log, now);
}

static void watch_for_stall(TextLog *text_log) {
    Status *status = &monitor_lock(text_log->monitor)->status;
    if (status->quiet_seconds < text_log->quiet_seconds)
        text_log->longest_quiet = fmax(text_log->longest_quiet, text_log->quiet_seconds);
    bool counts = text_log->is_attached && status->phase >= PHASE_TRAINING,
         was_stalled = status->is_stalled;
    text_log->quiet_seconds = counts ? status->quiet_seconds : 0;
    double limit = fmax(STALL_SECONDS * (status->phase == PHASE_SAVING ? STALL_FACTOR : 1),
                        STALL_FACTOR * text_log->longest_quiet);
    bool is_stalled = status->is_stalled = text_log->quiet_seconds > limit;
    monitor_unlock(text_log->monitor);
    if (is_stalled && !was_stalled)
        queue_event(
            text_log, NOTICE_WARNING,
            "the run is stalled: it may be waiting for another rank or for a disk. A stop "
            "now ends it without saving, and the same command goes on from the last checkpoint.");
}

/* A stalled trainer takes no request. So the stop is noted in one tick, which gives the lines time
 * to go out, and in the next it is made a signal that ends the process. */
static void stop_stalled_run(TextLog *text_log, double now) {
    Requests *requests = monitor_requests(text_log->monitor);
    if (requests->is_unheard)
        kill(getpid(), requests_stop_signal(requests) ? requests_stop_signal(requests) : SIGTERM);
    if (!text_log->copy.status.is_stalled || !requests_has(requests, REQUEST_STOP) ||
        requests->is_unheard)
        return;
    queue_event(text_log, NOTICE_WARNING, "ending the stalled run without saving");
    monitor_lock(text_log->monitor)->status.state = RUN_FAILED;
    monitor_unlock(text_log->monitor);
    write_status(text_log, now);
    flush_log(text_log);
    requests->is_unheard = true;
}

static void tick(TextLog *text_log, double now) {
    text_log_elapsed(text_log);
    watch_for_stall(text_log);
    Status *status = &text_log->copy.status;
    *status = monitor_status(text_log->monitor);
    stop_stalled_run(text_log, now);
    if (run_state_is_end(status->state))
        return;
    if (now - text_log->measured_at >= STATUS_PERIOD_SECONDS)
        measure_machine(text_log, now);
    take_requests(text_log, now);
    if (status->state == RUN_RUNNING && now - text_log->progress_at >= TEXT_LOG_SILENCE_SECONDS)
        queue_progress(text_log, status, now);
    if (!text_log->has_told_of_lost_lines && stdout_queue_has_lost_lines(text_log->output_queue)) {
        text_log->has_told_of_lost_lines = true;
        queue_event(text_log, NOTICE_WARNING,
                    "the output is closed or not being read. " RUN_LOG_FILE " has every line.");
    }
    if (now - text_log->published_at >= STATUS_PERIOD_SECONDS)
        write_status(text_log, now);
    flush_log(text_log);
}

void text_log_tick(TextLog *text_log, double now) {
    enter(text_log);
    tick(text_log, now);
    pthread_mutex_unlock(&text_log->lock);
}

static void *keep_ticking(void *context) {
    TextLog *text_log = context;
    enter(text_log);
    while (!text_log->is_closing)
        if (!system_condition_wait(&text_log->closing, &text_log->lock, TICK_NANOSECONDS))
            tick(text_log, clock_seconds());
    pthread_mutex_unlock(&text_log->lock);
    return NULL;
}

static int start_ticking(TextLog *text_log) {
    int cause = system_condition_init(&text_log->closing);
    if (!cause && (cause = thread_start(&text_log->thread, keep_ticking, text_log)) != 0)
        pthread_cond_destroy(&text_log->closing);
    return cause;
}

TextLog *text_log_create(Monitor *monitor, int output, bool headless, Error *error) {
    TextLog *text_log = calloc(1, sizeof *text_log);
    if (!text_log) {
        error_out_of_memory(error, "the log");
        return NULL;
    }
    text_log->monitor = monitor;
    text_log->created_at = clock_wall_seconds();
    text_log->is_headless = headless;
    text_log->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    text_log->destination.fd = -1;
    text_log->log = (GrowingFile){.name = RUN_LOG_FILE};
    text_log->clock_read_at = text_log->progress_at = text_log->measured_at = clock_seconds();
    text_log->cpu_seconds = machine_cpu_seconds();
    tzset();
    text_log->output_queue = stdout_queue_create(output, error);
    int cause = text_log->output_queue ? start_ticking(text_log) : 0;
    if (text_log->output_queue && !cause)
        return text_log;
    if (cause)
        error_set(error, "cannot start a thread for the log: %s. Check ulimit -u.",
                  strerror(cause));
    stdout_queue_free(text_log->output_queue);
    free(text_log);
    return NULL;
}

void text_log_free(TextLog *text_log) {
    if (!text_log)
        return;
    enter(text_log);
    text_log->is_closing = true;
    pthread_cond_signal(&text_log->closing);
    drop_requests(text_log);
    write_status(text_log, clock_seconds());
    leave(text_log);
    pthread_join(text_log->thread, NULL);
    pthread_cond_destroy(&text_log->closing);
    pthread_mutex_destroy(&text_log->lock);
    stdout_queue_free(text_log->output_queue);
    buffer_free(&text_log->unprinted);
    growing_file_free(&text_log->log);
    output_folder_release(&text_log->destination);
    free(text_log);
}

void text_log_set_headless(TextLog *text_log, bool headless) {
    enter(text_log);
    text_log->is_headless = headless;
    if (headless) {
        stdout_queue_write(text_log->output_queue, text_log->unprinted.data,
                           text_log->unprinted.size);
        buffer_truncate(&text_log->unprinted, 0);
    }
    leave(text_log);
}

void text_log_claim(TextLog *text_log, const char *run_folder) {
    enter(text_log);
    snprintf(text_log->destination.path, sizeof text_log->destination.path, "%s", run_folder);
    output_folder_claim(&text_log->destination);
    if (!text_log->is_attached) {
        text_log->is_attached = true;
        if (has_stale_requests(text_log))
            drop_requests(text_log);
    }
    leave(text_log);
}

void text_log_event(TextLog *text_log, NoticeLevel level, const char *text) {
    enter(text_log);
    queue_event(text_log, level, text);
    leave(text_log);
}

void text_log_print(TextLog *text_log, const char *text) {
    enter(text_log);
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        queue_line(text_log, NOTICE_INFO, text, length);
    }
    leave(text_log);
}

void text_log_progress(TextLog *text_log, const Status *status) {
    enter(text_log);
    queue_progress(text_log, status, clock_seconds());
    leave(text_log);
}

void text_log_set_warning(TextLog *text_log, const char *text) {
    char safe[MESSAGE_SIZE] = "";
    view_copy_text(safe, sizeof safe, text ? text : "", UTF8_ONE_LINE);
    enter(text_log);
    if (text && strcmp(safe, text_log->trainer_warning) != 0)
        queue_event(text_log, NOTICE_WARNING, text);
    memcpy(text_log->trainer_warning, safe, sizeof safe);
    show_warning(text_log);
    leave(text_log);
}

void text_log_outcome(TextLog *text_log, Outlet outlet, const Error *error) {
    enter(text_log);
    note_outcome(text_log, outlet, error);
    leave(text_log);
}

void text_log_publish(TextLog *text_log) {
    enter(text_log);
    write_status(text_log, clock_seconds());
    leave(text_log);
}
