/* `parxl train`: one run, on a thread of its own while the dashboard shows. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/thread.h"
#include "parxl/engine/engine.h"
#include "parxl/engine/ranks.h"
#include "parxl/ui/dashboard.h"
#include "signals.h"
#include "summary.h"

#include <unistd.h>

/* Most errors show this soon, and then the screen need not flash. */
static const double DASHBOARD_DELAY_SECONDS = 0.05;

typedef struct {
    RunSpec spec;
    Monitor *monitor;
    RunOutcome outcome;
    bool has_failed;
    Error error;
} Job;

static void *train(void *context) {
    Job *job = context;
    job->has_failed = !run_train(&job->outcome, &job->spec, &job->error);
    return NULL;
}

/* False if there is no thread to be had; the run has then not begun. */
static bool train_beside_dashboard(Job *job) {
    pthread_t thread;
    if (thread_start(&thread, train, job) != 0)
        return false;
    clock_sleep(DASHBOARD_DELAY_SECONDS);
    Error error;
    bool was_shown = monitor_is_over(job->monitor) ||
                     dashboard_run(job->monitor, job->spec.flags->ascii, &error);
    if (!monitor_is_over(job->monitor))
        reporter_set_headless(job->spec.reporter, true);
    if (!was_shown)
        reporter_notice(job->spec.reporter, NOTICE_WARNING, "%s", error.message);
    pthread_join(thread, NULL);
    return true;
}

static void print_summary(Job *job) {
    Status status;
    Buffer text = {0};
    monitor_copy_status(job->monitor, &status);
    summary_of_run(&text, &job->outcome, status.elapsed_seconds);
    reporter_set_headless(job->spec.reporter, true);
    reporter_print(job->spec.reporter, buffer_text(&text));
    buffer_free(&text);
}

static int lead(const void *context) {
    const Settings *flags = &((const Invocation *)context)->flags;
    bool wants_dashboard = flags->ui && !ranks_is_launched() && dashboard_available();
    Job job = {.spec.flags = flags};
    job.monitor = monitor_create(&job.error);
    if (job.monitor)
        job.spec.reporter =
            reporter_create(job.monitor, STDOUT_FILENO, !wants_dashboard, &job.error);
    if (!job.spec.reporter) {
        monitor_free(job.monitor);
        return error_report(&job.error);
    }
    job.spec.requests = monitor_requests(job.monitor);
    signals_catch(job.spec.requests);
    if (!wants_dashboard || !train_beside_dashboard(&job)) {
        reporter_set_headless(job.spec.reporter, true);
        train(&job);
    }
    if (!job.has_failed)
        print_summary(&job);
    reporter_free(job.spec.reporter);
    int code = signals_release(job.outcome.ending == ENDING_FINISHED ||
                               job.outcome.ending == ENDING_ALREADY_FINISHED);
    monitor_free(job.monitor);
    run_outcome_free(&job.outcome);
    return job.has_failed ? error_report(&job.error) : code;
}

int command_train(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
