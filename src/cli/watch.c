/* parxl watch: the dashboard, fed from run folders. It writes nothing there but requests, and
 * in a sweep's ledger what is dropped or brought back. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/status/follower.h"
#include "parxl/status/requests.h"
#include "parxl/status/run_list.h"
#include "parxl/store/run_folder.h"
#include "parxl/sweep/sweep.h"
#include "parxl/ui/dashboard.h"

#include <signal.h>
#include <stdlib.h>

static const double LOOK_SECONDS = 2; /* between two looks for new runs */

typedef struct {
    const Job *job;
    RunList list;
    double looked_at;
    const char *trained;          /* the selected run's folder, if a trainer has been seen there */
    Follower followers[MAX_RUNS]; /* of the runs that are shown */
} Watch;

static volatile sig_atomic_t ending_signal;

static bool look_for_runs(Watch *watch, Error *error) {
    bool ok = true;
    for (int i = 0; ok && i < watch->job->word_count; i++)
        ok = run_list_add(&watch->list, watch->job->words[i], error);
    watch->looked_at = clock_seconds();
    return ok;
}

/* Of the runs in a folder, one that is being trained is selected. */
static void select_trained(const Watch *watch, Scene *scene) {
    pid_t trainer;
    for (int i = watch->list.count - 1; i >= 0; i--)
        if (watch->list.count > watch->job->word_count &&
            run_folder_holder(&trainer, watch->list.runs[i].path)) {
            scene->selected = i % MAX_RUNS;
            scene->first_run = i - scene->selected;
        }
}

/* When the selected run ends, the next one takes its place. */
static void move_on(Watch *watch, Scene *scene) {
    const char *folder = watch->list.runs[scene->first_run + scene->selected].path;
    pid_t trainer;
    if (run_folder_holder(&trainer, folder))
        watch->trained = folder;
    else if (watch->trained == folder)
        select_trained(watch, scene);
    else
        watch->trained = NULL;
}

/* Gives the scene the runs from its first_run on. */
static bool refresh(void *context, Scene *scene) {
    Watch *watch = context;
    Error unused;
    if (clock_seconds() - watch->looked_at >= LOOK_SECONDS) {
        look_for_runs(watch, &unused); /* a folder that is gone shows as a dead run */
        move_on(watch, scene);
    }
    scene->run_total = watch->list.count;
    scene->run_count = MIN(watch->list.count - scene->first_run, MAX_RUNS);
    scene->selected = MIN(scene->selected, scene->run_count - 1);
    bool has_all = true;
    for (int i = 0; i < scene->run_count; i++)
        has_all &= scene_follow(scene, i, &watch->followers[i],
                                watch->list.runs[scene->first_run + i].path);
    return has_all;
}

static bool pass_on(void *context, Scene *scene, Request request) {
    Watch *watch = context;
    if (request == REQUEST_STOP)
        return false;
    refresh(watch, scene);
    scene_pass_request(scene, watch->followers[scene->selected].folder, request);
    return true;
}

static void on_signal(int number) {
    ending_signal = number;
    dashboard_detach();
}

/* Shows the dashboard; or with `frame`, appends one frame as text. */
static bool watch_runs(const Job *job, Buffer *frame, Error *error) {
    if (job->word_count > MAX_RUNS)
        return error_usage(
            error, "watch takes at most %d names, not %d. Name the folder that holds the runs.",
            MAX_RUNS, job->word_count);
    Watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return error_out_of_memory(error, "the dashboard");
    watch->job = job;
    Scene scene = scene_default(SCENE_WATCHING);
    bool ok = look_for_runs(watch, error);
    select_trained(watch, &scene);
    ok = ok && dashboard_show(&scene, &(Feed){refresh, pass_on, .context = watch}, frame,
                              job->flags->ascii, error);
    run_list_free(&watch->list);
    free(watch);
    return ok;
}

bool command_watch(Job *job, Error *error) {
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    Buffer *frame = job->flags->once || !dashboard_available() ? &job->output : NULL;
    for (size_t i = 0; !frame && i < COUNT_OF(ENDINGS); i++)
        sigaction(ENDINGS[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    bool ok = job->word_count == 1 && sweep_is_in(job->words[0])
                  ? sweep_watch(job->words[0], frame, job->flags->ascii, error)
                  : watch_runs(job, frame, error);
    job->signal = ending_signal;
    return ok;
}
