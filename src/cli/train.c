/* `parxl train`: signals, and the training thread beside the dashboard. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/thread.h"
#include "parxl/engine/engine.h"
#include "parxl/engine/ranks.h"
#include "parxl/ui/dashboard.h"
#include "summary.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Most errors show this soon, and then the screen need not flash. */
static const double DASHBOARD_DELAY_SECONDS = 0.05;

static Requests *_Atomic signalled_requests;
static atomic_int interrupts;

static void on_signal(int number) {
    Requests *requests = signalled_requests;
    if (number == SIGINT && interrupts++ > 0) {
        dashboard_restore_terminal();
        _exit(EXIT_BY_SIGNAL + SIGINT);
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

typedef struct {
    Monitor *monitor;
    Reporter *reporter;
    const Settings *flags;
    RunResult result;
    bool has_failed;
    Error error;
} Job;

static void *run_job(void *context) {
    Job *job = context;
    job->has_failed = !run_train(&job->result, job->flags, job->reporter,
                                 monitor_requests(job->monitor), &job->error);
    return NULL;
}

static bool has_ended(Monitor *monitor) {
    Status status;
    monitor_copy_status(monitor, &status);
    return run_state_is_end(status.state);
}

/* False if there is no thread to be had; the job has then not begun. */
static bool run_beside_dashboard(Job *job, bool ascii) {
    pthread_t thread;
    if (thread_start(&thread, run_job, job) != 0)
        return false;
    clock_sleep(DASHBOARD_DELAY_SECONDS);
    Error error;
    bool was_shown = has_ended(job->monitor) || dashboard_run(job->monitor, ascii, &error);
    if (!has_ended(job->monitor))
        reporter_set_headless(job->reporter, true);
    if (!was_shown)
        reporter_notice(job->reporter, NOTICE_WARNING, "%s", error.message);
    pthread_join(thread, NULL);
    return true;
}

static void print_summary(const Job *job) {
    Buffer text = {0};
    Status status;
    monitor_copy_status(job->monitor, &status);
    summary_of_run(&text, &job->result, status.elapsed_seconds);
    reporter_set_headless(job->reporter, true);
    reporter_print(job->reporter, buffer_text(&text));
    buffer_free(&text);
}

/* Returns the exit code of a job that did not fail. */
static int train(Job *job, const Settings *flags) {
    Requests *requests = monitor_requests(job->monitor);
    catch_signals(requests);
    bool wants_dashboard = flags->ui && !ranks_is_launched() && dashboard_available();
    if (!wants_dashboard || !run_beside_dashboard(job, flags->ascii)) {
        reporter_set_headless(job->reporter, true);
        run_job(job);
    }
    if (!job->has_failed)
        print_summary(job);
    signalled_requests = NULL;
    Ending ending = job->result.ending;
    int number = requests_stop_signal(requests);
    bool is_finished = ending == ENDING_FINISHED || ending == ENDING_ALREADY_FINISHED;
    return number && !is_finished ? EXIT_BY_SIGNAL + number : 0;
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Job job = {.flags = &invocation->flags};
    job.monitor = monitor_create(&job.error);
    if (job.monitor)
        job.reporter = reporter_create(job.monitor, STDOUT_FILENO, false, &job.error);
    job.has_failed = !job.reporter;
    int code = job.reporter ? train(&job, job.flags) : 0;
    reporter_free(job.reporter);
    run_result_free(&job.result);
    monitor_free(job.monitor);
    return job.has_failed ? error_report(&job.error) : code;
}

int command_train(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
