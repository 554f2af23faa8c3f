#include "parxl/ui/scene.h"

#include <stdarg.h>
#include <stdio.h>

Scene scene_default(SceneRole role) {
    return (Scene){.role = role,
                   .log_scale[METRIC_PERPLEXITY] = true,
                   .smoothing = SMOOTHING_LIGHT,
                   .samples_seen = -1};
}

const RunView *scene_run(const Scene *scene) {
    return scene->runs[scene->selected];
}

Metric scene_metrics(const Scene *scene) {
    return (Metric)(METRIC_NAMED + scene_run(scene)->history.named.count);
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
        [REQUEST_CHECKPOINT] = "for a checkpoint",
        [REQUEST_EVALUATE] = "for an evaluation",
        [REQUEST_PLOTS] = "for the plots",
        [REQUEST_STOP] = "to save and stop",
    };
    scene_answer(scene, "asked %s", wishes[request]);
}
