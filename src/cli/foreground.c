#include "foreground.h"

#include "commands.h"
#include "parxl/base/clock.h"
#include "parxl/base/thread.h"
#include "parxl/engine/ranks.h"
#include "parxl/ui/dashboard.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Most errors show this soon, and then the screen need not flash. */
static const double DASHBOARD_DELAY_SECONDS = 0.05;

static Requests *_Atomic signalled_requests;
static atomic_int interrupts;

static void on_signal(int number) {
    Requests *requests = signalled_requests;
    bool cannot_wait =
        (number == SIGINT || number == SIGTERM) && (!requests || requests->is_unheard);
    if (cannot_wait || (number == SIGINT && interrupts++ > 0)) {
        dashboard_restore_terminal();
        _exit(EXIT_BY_SIGNAL + number);
    }
    if (number == SIGHUP)
        dashboard_detach();
    else if (requests && (number == SIGUSR1 || number == SIGUSR2))
        requests_post(requests, number == SIGUSR1 ? REQUEST_CHECKPOINT : REQUEST_EVALUATE);
    else if (requests)
        requests_post_stop_signal(requests, number);
}

static void catch_signals(Requests *requests) {
    static const int NUMBERS[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, 0};
    signalled_requests = requests;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (const int *number = NUMBERS; *number; number++)
        sigaction(*number, &action, NULL);
}

struct Foreground {
    ForegroundJob job;
    Monitor *monitor;
    pthread_mutex_t lock; /* over the two below */
    Reporter *reporter;
    bool is_headless;
    bool has_failed;
    Error error;
};

void foreground_leave_run(Foreground *foreground) {
    pthread_mutex_lock(&foreground->lock);
    reporter_free(foreground->reporter);
    foreground->reporter = NULL;
    pthread_mutex_unlock(&foreground->lock);
}

bool foreground_train(Foreground *foreground, RunOutcome *result, RunSpec spec, const char *title,
                      Error *error) {
    foreground_leave_run(foreground);
    monitor_set_label(foreground->monitor, title);
    pthread_mutex_lock(&foreground->lock);
    spec.reporter = foreground->reporter =
        reporter_create(foreground->monitor, STDOUT_FILENO, foreground->is_headless, error);
    pthread_mutex_unlock(&foreground->lock);
    spec.requests = monitor_requests(foreground->monitor);
    if (spec.reporter && title)
        reporter_notice(spec.reporter, NOTICE_INFO, "%s", title);
    return spec.reporter && run_train(result, &spec, error);
}

/* `warning` may be NULL. */
static void go_headless(Foreground *foreground, const char *warning) {
    pthread_mutex_lock(&foreground->lock);
    foreground->is_headless = true;
    if (foreground->reporter)
        reporter_set_headless(foreground->reporter, true);
    if (foreground->reporter && warning)
        reporter_notice(foreground->reporter, NOTICE_WARNING, "%s", warning);
    pthread_mutex_unlock(&foreground->lock);
}

static void *work(void *context) {
    Foreground *foreground = context;
    foreground->has_failed =
        !foreground->job.work(foreground, foreground->job.context, &foreground->error);
    /* The dashboard waits for an end, also where no run began. */
    Status *status = &monitor_lock(foreground->monitor)->status;
    status->state = run_state_is_end(status->state) ? status->state : RUN_FAILED;
    monitor_unlock(foreground->monitor);
    monitor_set_label(foreground->monitor, NULL);
    return NULL;
}

/* False if there is no thread to be had; the work has then not begun. */
static bool work_beside_dashboard(Foreground *foreground, bool ascii) {
    pthread_t thread;
    if (thread_start(&thread, work, foreground) != 0)
        return false;
    clock_sleep(DASHBOARD_DELAY_SECONDS);
    Error error;
    bool was_shown =
        monitor_is_over(foreground->monitor) || dashboard_run(foreground->monitor, ascii, &error);
    if (!monitor_is_over(foreground->monitor))
        go_headless(foreground, was_shown ? NULL : error.message);
    pthread_join(thread, NULL);
    return true;
}

double foreground_seconds(Foreground *foreground) {
    Status status;
    monitor_copy_status(foreground->monitor, &status);
    return status.elapsed_seconds;
}

void foreground_print(Foreground *foreground, const char *text) {
    go_headless(foreground, NULL);
    reporter_print(foreground->reporter, text);
}

int foreground_run(const Settings *flags, ForegroundJob job) {
    Foreground foreground = {.job = job, .lock = PTHREAD_MUTEX_INITIALIZER};
    foreground.monitor = monitor_create(&foreground.error);
    if (!foreground.monitor)
        return error_report(&foreground.error);
    Requests *requests = monitor_requests(foreground.monitor);
    catch_signals(requests);
    bool wants_dashboard = flags->ui && !ranks_is_launched() && dashboard_available();
    if (!wants_dashboard || !work_beside_dashboard(&foreground, flags->ascii)) {
        foreground.is_headless = true;
        work(&foreground);
    }
    bool is_finished = !foreground.has_failed && job.conclude(&foreground, job.context);
    foreground_leave_run(&foreground);
    signalled_requests = NULL;
    int number = requests_stop_signal(requests);
    monitor_free(foreground.monitor);
    if (foreground.has_failed)
        return error_report(&foreground.error);
    return number && !is_finished ? EXIT_BY_SIGNAL + number : 0;
}
