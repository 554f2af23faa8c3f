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

static const double LOOK_SECONDS = 2; /* between two looks for new runs */

typedef struct {
    const Job *job;
    RunList list;
    double looked_at;
    const char *trained; /* the selected run's folder, if a trainer has been seen there */
    /* The runs that are shown. */
    const char *folders[MAX_RUNS];
    Follower *followers[MAX_RUNS];
} Watch;

static volatile sig_atomic_t ending_signal;

static bool look_for_runs(Watch *watch, Error *error) {
    bool ok = true;
    for (int i = 0; ok && i < watch->job->word_count; i++)
        ok = run_list_add(&watch->list, watch->job->words[i], error);
    watch->looked_at = clock_seconds();
    return ok;
}

/* Gives the scene the runs from its first_run on. One that cannot be followed ends them. */
static bool show_runs(Watch *watch, Scene *scene, Error *error) {
    int count = MIN(watch->list.count - scene->first_run, MAX_RUNS);
    scene->run_total = watch->list.count;
    for (int i = 0; watch->list.runs && i < count; i++) {
        const char *folder = watch->list.runs[scene->first_run + i].path;
        if (watch->folders[i] != folder) {
            Follower *follower = follower_create(folder, error);
            if (!follower)
                return false;
            follower_free(watch->followers[i]);
            watch->followers[i] = follower;
            watch->folders[i] = folder;
        }
        scene->runs[i] = follower_view(watch->followers[i]);
    }
    scene->run_count = count;
    scene->selected = MIN(scene->selected, count - 1);
    return true;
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

static bool open_runs(Watch *watch, Scene *scene, Error *error) {
    int words = watch->job->word_count;
    if (words > MAX_RUNS)
        return error_usage(
            error, "watch takes at most %d names, not %d. Name the folder that holds the runs.",
            MAX_RUNS, words);
    if (!look_for_runs(watch, error))
        return false;
    select_trained(watch, scene);
    return show_runs(watch, scene, error);
}

/* False while there is more to read. */
static bool follow(const Watch *watch, const Scene *scene) {
    bool caught_up = true;
    for (int i = 0; i < scene->run_count; i++) {
        pid_t trainer;
        bool is_alive = run_folder_holder(&trainer, watch->folders[i]);
        caught_up &= follower_update(watch->followers[i], is_alive);
    }
    return caught_up;
}

static void refresh(void *context, Scene *scene) {
    Watch *watch = context;
    Error error;
    if (clock_seconds() - watch->looked_at >= LOOK_SECONDS) {
        look_for_runs(watch, &error); /* a folder that is gone shows as a dead run */
        move_on(watch, scene);
    }
    if (!show_runs(watch, scene, &error))
        scene_answer(scene, "%s", error.message);
    follow(watch, scene);
}

static bool pass_on(void *context, Scene *scene, Request request) {
    Watch *watch = context;
    if (request == REQUEST_STOP)
        return false;
    refresh(watch, scene);
    scene_pass_request(scene, watch->folders[scene->selected], request);
    return true;
}

static void on_signal(int number) {
    ending_signal = number;
    dashboard_detach();
}

/* Shows the dashboard; or with `frame`, appends one frame as text. */
static bool watch_runs(const Job *job, Buffer *frame, Error *error) {
    bool ascii = job->flags->ascii;
    Scene scene = scene_default(frame ? SCENE_PRINTING : SCENE_WATCHING);
    Watch watch = {.job = job};
    Feed feed = {.refresh = refresh, .request = pass_on, .context = &watch};
    bool ok = open_runs(&watch, &scene, error);
    while (ok && frame && !follow(&watch, &scene))
        continue;
    ok = ok && (frame ? dashboard_print(frame, &scene, ascii, error)
                      : dashboard_show(&scene, &feed, ascii, error));
    for (int i = 0; i < MAX_RUNS; i++)
        follower_free(watch.followers[i]);
    run_list_free(&watch.list);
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
