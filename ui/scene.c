#include "parxl/ui/scene.h"

#include "parxl/store/run_folder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

Scene scene_default(SceneRole role) {
    return (Scene){.role = role,
                   .log_scale[METRIC_PERPLEXITY] = true,
                   .smoothing = SMOOTHING_LIGHT,
                   .samples_seen = -1};
}

const RunView *scene_run(const Scene *scene) {
    return scene->runs[scene->selected];
}

bool scene_follow(Scene *scene, int place, Follower *follower, const char *folder) {
    pid_t trainer;
    follower_turn_to(follower, folder);
    scene->runs[place] = &follower->view;
    return follower_update(follower, run_folder_holder(&trainer, folder));
}

bool scene_lists_trials(const Scene *scene) {
    return scene->board && !scene->board->is_open;
}

bool scene_has_encoder(const Scene *scene) {
    for (int run = 0; run < scene->run_count; run++)
        if (scene->runs[run]->status.is_encoder)
            return true;
    return false;
}

bool scene_has_metric(const Scene *scene, Metric metric) {
    bool has_search = false;
    if (metric == METRIC_PERPLEXITY)
        return !scene_has_encoder(scene);
    for (int run = 0; run < scene->run_count; run++)
        has_search |=
            scene->runs[run]->status.is_supernet || scene->runs[run]->status.total_steps == 0;
    if (metric < METRIC_NAMED)
        return metric != METRIC_TAU || has_search;
    /* The perplexity's chart is without the pointer already. */
    const Metrics *named = &scene_run(scene)->history.named;
    int place = (int)metric - METRIC_NAMED;
    return place < named->count && strcmp(named->items[place].name, PLAIN_PERPLEXITY) != 0;
}

void scene_answer(Scene *scene, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(scene->answer, sizeof scene->answer, format, arguments);
    va_end(arguments);
    scene->answer_time = scene->now;
}

void scene_answer_request(Scene *scene, Request request) {
    static const char *const wishes[REQUEST_COUNT] = {
        [REQUEST_CHECKPOINT] = "for a checkpoint", [REQUEST_EVALUATE] = "for an evaluation",
        [REQUEST_PLOTS] = "for the plots",         [REQUEST_FINISH] = "to finish",
        [REQUEST_EXTEND] = "for a longer run",     [REQUEST_STOP] = "to save and stop",
    };
    const RunView *run = scene_run(scene);
    bool was_pausing =
        (run->status.state == RUN_PAUSED) != (run->status.pending >> REQUEST_PAUSE & 1);
    if (request == REQUEST_SAMPLE)
        scene->samples_seen = run->samples;
    else if (request == REQUEST_PAUSE)
        scene_answer(scene, was_pausing ? "going on" : "pausing; p goes on");
    else
        scene_answer(scene, "asked %s", wishes[request]);
}

void scene_pass_request(Scene *scene, const char *folder, Request request) {
    pid_t holder;
    Error error;
    if (!run_folder_holder(&holder, folder))
        scene_answer(scene, "nothing is training this run%s",
                     request == REQUEST_SAMPLE ? "; parxl generate reads its model" : "");
    else if (run_state_is_end(scene_run(scene)->status.state))
        scene_answer(scene, "the trainer is starting or ending; try again");
    else if (request_file_add(folder, request, scene->prompt, &error))
        scene_answer_request(scene, request);
    else
        scene_answer(scene, "%s", error.message);
}
