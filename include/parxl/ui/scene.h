/* All that decides what a frame shows: the runs, and what the user has chosen to look at. */
#ifndef PARXL_UI_SCENE_H
#define PARXL_UI_SCENE_H

#include "parxl/base/error.h"
#include "parxl/status/requests.h"
#include "parxl/status/view.h"

#include <stdbool.h>

enum { MAX_RUNS = 8 };

typedef enum {
    METRIC_LOSS,
    METRIC_PERPLEXITY,
    METRIC_LR,
    METRIC_TAU,
    METRIC_GRADIENT,
    METRIC_SPEED,
    METRIC_NAMED, /* plus its place among the selected run's */
    METRIC_COUNT = METRIC_NAMED + MAX_METRICS
} Metric;

typedef enum { SMOOTHING_OFF, SMOOTHING_LIGHT, SMOOTHING_HEAVY, SMOOTHING_COUNT } Smoothing;

/* A page lies over the panels. */
typedef enum { PAGE_NONE, PAGE_HELP, PAGE_SETTINGS, PAGE_BLOCKS, PAGE_SAMPLE, PAGE_COUNT } Page;

typedef enum {
    SCENE_TRAINING,
    SCENE_WATCHING,
    SCENE_PRINTING, /* one frame, and no keys */
} SceneRole;

typedef struct {
    SceneRole role;
    const RunView *runs[MAX_RUNS]; /* borrowed */
    int run_count, selected;
    double now; /* as clock_wall_seconds() */

    Metric metric;
    bool recent;
    bool log_scale[METRIC_COUNT];
    Smoothing smoothing;

    /* Drawing brings the two positions back into range. */
    Page page;
    int page_scroll;     /* lines above the first that is shown */
    int events_scroll;   /* lines below the last that is shown */
    int64_t events_seen; /* so that new events leave a scrolled log where it is */

    int64_t samples_seen; /* when the last one was asked for; else -1 */
    char answer[160];     /* to the last key */
    double answer_time;
} Scene;

/* With no runs yet; it needs one before it is drawn. */
Scene scene_default(SceneRole role);
const RunView *scene_run(const Scene *scene);
/* The charts that there are: those below this. */
Metric scene_metrics(const Scene *scene);
void scene_answer(Scene *scene, const char *format, ...) PRINTF_LIKE(2);
/* Says that a checkpoint, an evaluation, the plots or a stop has been asked for. */
void scene_answer_request(Scene *scene, Request request);

#endif
