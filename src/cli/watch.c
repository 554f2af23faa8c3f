/* parxl watch: the dashboard, fed from run folders. It writes nothing into them. */
#include "commands.h"
#include "console.h"
#include "parxl/base/memory.h"
#include "parxl/status/follower.h"
#include "parxl/store/run_folder.h"
#include "parxl/ui/dashboard.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int count;
    const char *const *folders;
    Follower *followers[MAX_RUNS];
} Watch;

static volatile sig_atomic_t ending_signal;

static bool check_folder(const char *folder, Error *error) {
    static const char *const signs[] = {RUN_LOCK_FILE, RUN_CONFIG_FILE, RUN_METRICS_FILE};
    char path[PATH_SIZE];
    if (!run_check_bare_name(folder, error))
        return false;
    if (access(folder, R_OK) != 0)
        return error_from_errno(error, "watch", folder);
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (path_format(path, error, "%s/%s", folder, signs[i]) && path_exists(path))
            return true;
    return error_set(error,
                     "%s is not a run folder. Name the folder that holds " RUN_CONFIG_FILE
                     ", such as runs/NAME.",
                     folder);
}

static bool open_runs(Watch *watch, Scene *scene, const Invocation *invocation, Error *error) {
    if (invocation->word_count > MAX_RUNS)
        return error_usage(error, "watch compares at most %d runs, not %d. Name fewer.", MAX_RUNS,
                           invocation->word_count);
    watch->folders = invocation->words;
    for (int i = 0; i < invocation->word_count; i++) {
        if (!check_folder(watch->folders[i], error))
            return false;
        watch->followers[i] = follower_create(watch->folders[i], error);
        if (!watch->followers[i])
            return false;
        scene->runs[i] = follower_view(watch->followers[i]);
        scene->run_count = ++watch->count;
    }
    return true;
}

/* False while there is more to read. */
static bool follow(const Watch *watch) {
    bool caught_up = true;
    for (int i = 0; i < watch->count; i++) {
        pid_t trainer;
        bool is_alive = run_folder_holder(&trainer, watch->folders[i]);
        caught_up &= follower_update(watch->followers[i], is_alive);
    }
    return caught_up;
}

static void refresh(void *context, Scene *scene) {
    (void)scene;
    follow(context);
}

/* The process id comes from the kernel's record of the lock, now, and never from a file. */
static bool signal_trainer(void *context, Scene *scene, Request request) {
    const Watch *watch = context;
    if (request == REQUEST_STOP)
        return false;
    pid_t trainer = 0;
    if (!run_folder_holder(&trainer, watch->folders[scene->selected]))
        scene_answer(scene, "nothing is training this run");
    else if (trainer <= 0)
        scene_answer(scene, "the trainer is on another machine; watch it there");
    else if (kill(trainer, request == REQUEST_CHECKPOINT ? SIGUSR1 : SIGUSR2) != 0)
        scene_answer(scene, "cannot reach process %ld: %s", (long)trainer, strerror(errno));
    else
        scene_answer_request(scene, request);
    return true;
}

static void on_signal(int number) {
    ending_signal = number;
    dashboard_detach();
}

static bool show(Watch *watch, Scene *scene, bool ascii, Error *error) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    Feed feed = {.refresh = refresh, .request = signal_trainer, .context = watch};
    return dashboard_show(scene, &feed, ascii, error);
}

static bool print(const Watch *watch, Scene *scene, bool ascii, Error *error) {
    while (!follow(watch))
        continue;
    Buffer text = {0};
    bool ok = dashboard_print(&text, scene, ascii, error) && console_print(&text, error);
    buffer_free(&text);
    return ok;
}

int command_watch(const Invocation *invocation) {
    bool once = invocation->flags.once || !dashboard_available();
    bool ascii = invocation->flags.ascii;
    Scene scene = scene_default(once ? SCENE_PRINTING : SCENE_WATCHING);
    Watch watch = {0};
    Error error;
    bool ok = open_runs(&watch, &scene, invocation, &error) &&
              (once ? print(&watch, &scene, ascii, &error) : show(&watch, &scene, ascii, &error));
    for (int i = 0; i < watch.count; i++)
        follower_free(watch.followers[i]);
    return ok && ending_signal ? EXIT_BY_SIGNAL + ending_signal
                               : console_exit(&(Console){0}, ok, &error);
}
