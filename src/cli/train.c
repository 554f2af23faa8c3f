/* `parxl train`: one run, on a thread of its own while the dashboard shows. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/thread.h"
#include "parxl/engine/ranks.h"
#include "parxl/ui/dashboard.h"
#include "summary.h"

#include <unistd.h>

/* Most errors show this soon, and then the screen need not flash. */
static const double DASHBOARD_DELAY_SECONDS = 0.05;

typedef struct {
    RunSpec spec;
    Monitor *monitor;
    RunOutcome outcome;
    bool has_failed;
    Error *error;
} Training;

static void *train(void *context) {
    Training *training = context;
    training->has_failed = !run_train(&training->outcome, &training->spec, training->error);
    return NULL;
}

/* False if there is no thread to be had; the run has then not begun. */
static bool train_beside_dashboard(Training *training) {
    pthread_t thread;
    if (thread_start(&thread, train, training) != 0)
        return false;
    clock_sleep(DASHBOARD_DELAY_SECONDS);
    Error error;
    bool was_shown = monitor_is_over(training->monitor) ||
                     dashboard_run(training->monitor, training->spec.flags->ascii, &error);
    if (!monitor_is_over(training->monitor))
        reporter_set_headless(training->spec.reporter, true);
    if (!was_shown)
        reporter_notice(training->spec.reporter, NOTICE_WARNING, "%s", error.message);
    pthread_join(thread, NULL);
    return true;
}

static void print_summary(Training *training) {
    Buffer text = {0};
    summary_of_run(&text, &training->outcome, monitor_status(training->monitor).elapsed_seconds);
    reporter_set_headless(training->spec.reporter, true);
    reporter_print(training->spec.reporter, buffer_text(&text));
    buffer_free(&text);
}

bool command_train(Job *job, Error *error) {
    bool wants_dashboard = job->flags->ui && !ranks_is_launched() && dashboard_available();
    Training training = {
        .spec.flags = job->flags, .monitor = monitor_create(error), .error = error};
    RunSpec *spec = &training.spec;
    if (training.monitor)
        spec->reporter = reporter_create(training.monitor, STDOUT_FILENO, !wants_dashboard, error);
    if (!spec->reporter) {
        monitor_free(training.monitor);
        return false;
    }
    spec->requests = monitor_requests(training.monitor);
    signals_catch(spec->requests);
    if (!wants_dashboard || !train_beside_dashboard(&training)) {
        reporter_set_headless(spec->reporter, true);
        train(&training);
    }
    if (!training.has_failed)
        print_summary(&training);
    reporter_free(spec->reporter);
    Ending ending = training.outcome.ending;
    int signal = signals_release();
    job->signal = ending == ENDING_FINISHED || ending == ENDING_ALREADY_FINISHED ? 0 : signal;
    monitor_free(training.monitor);
    run_outcome_free(&training.outcome);
    return !training.has_failed;
}
