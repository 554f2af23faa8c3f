/* Feeds the dashboard from the training thread of this process. */
#include "parxl/base/memory.h"
#include "parxl/ui/dashboard.h"

#include <stdlib.h>

typedef struct {
    Monitor *monitor;
    RunView view;
} TrainerFeed;

static void refresh(void *context, Scene *scene) {
    TrainerFeed *feed = context;
    monitor_copy(feed->monitor, &feed->view);
    scene->runs[0] = &feed->view;
    scene->run_count = 1;
}

static bool post(void *context, Scene *scene, Request request) {
    const TrainerFeed *feed = context;
    Requests *requests = monitor_requests(feed->monitor);
    requests_post(requests, request);
    if (request == REQUEST_SAMPLE) {
        scene->page = PAGE_SAMPLE;
        scene->page_scroll = 0;
        scene->samples_seen = feed->view.samples;
    } else if (request == REQUEST_PAUSE) {
        scene_answer(scene, requests_has(requests, request) ? "pausing; p goes on" : "going on");
    } else {
        scene_answer_request(scene, request);
    }
    return true;
}

static bool is_over(void *context) {
    const TrainerFeed *feed = context;
    Status status;
    monitor_copy_status(feed->monitor, &status);
    return run_state_is_end(status.state);
}

bool dashboard_run(Monitor *monitor, bool ascii, Error *error) {
    TrainerFeed *feed = memory_array(1, sizeof *feed);
    if (!feed)
        return error_out_of_memory(error, "the dashboard");
    feed->monitor = monitor;
    Scene scene = scene_default(SCENE_TRAINING);
    bool ok = dashboard_show(&scene, &(Feed){refresh, post, is_over, feed}, ascii, error);
    free(feed);
    return ok;
}
