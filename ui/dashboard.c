/* The dashboard's loop: wait for a key or the next frame's time, act, draw. */
#include "parxl/ui/dashboard.h"

#include "frame.h"
#include "keys.h"
#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "terminal.h"
#include "tty.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Frames come fast for a moment after the start and after a key, while the user is looking. */
static const double TICK_SECONDS = 0.05, FRAME_SECONDS = 0.5, LIVELY_SECONDS = 1;

static atomic_bool detached;

bool dashboard_available(void) {
    return terminal_usable();
}

void dashboard_detach(void) {
    detached = true;
}

void dashboard_restore_terminal(void) {
    tty_restore();
}

static void draw_frame(Terminal *terminal, Canvas *canvas, Scene *scene, const Feed *feed) {
    int width, height;
    tty_size(&width, &height);
    feed->refresh(feed->context, scene);
    if (!canvas_reset(canvas, width, height))
        return;
    frame_draw(canvas, scene);
    terminal_show(terminal, canvas);
}

static void serve(Terminal *terminal, Canvas *canvas, Scene *scene, const Feed *feed) {
    double last_frame = 0, lively_until = clock_seconds() + LIVELY_SECONDS;
    while (!detached && !(feed->is_over && feed->is_over(feed->context))) {
        int key = terminal_wait(terminal, TICK_SECONDS);
        if (key == TERMINAL_GONE)
            return;
        double now = clock_seconds();
        scene->now = clock_wall_seconds();
        if (key > 0) {
            lively_until = now + LIVELY_SECONDS;
            Request request = keys_press(scene, key);
            if (request != REQUEST_COUNT && !feed->request(feed->context, scene, request))
                return;
        }
        bool due = key == TERMINAL_STALE || now < lively_until || now - last_frame >= FRAME_SECONDS;
        if (due && tty_ready()) {
            draw_frame(terminal, canvas, scene, feed);
            last_frame = now;
        }
    }
}

static bool print(Buffer *frame, Canvas *canvas, Scene *scene, const Feed *feed) {
    enum { ROWS = 23 };
    int width, height;
    tty_size(&width, &height);
    while (!feed->refresh(feed->context, scene))
        continue;
    scene->role = SCENE_PRINTING;
    scene->now = clock_wall_seconds();
    height = scene->board ? MAX(ROWS, scene->board->count + 5) : ROWS + scene->run_count - 1;
    if (!canvas_reset(canvas, width, height))
        return false;
    frame_draw(canvas, scene);
    canvas_to_text(frame, canvas);
    return !frame->failed;
}

bool dashboard_show(Scene *scene, const Feed *feed, Buffer *frame, bool ascii, Error *error) {
    Canvas canvas = {.ascii = ascii || !terminal_has_unicode()};
    Terminal *terminal = frame ? NULL : terminal_open(error);
    bool ok = frame ? print(frame, &canvas, scene, feed) || error_out_of_memory(error, "the frame")
                    : terminal != NULL;
    if (terminal) {
        feed->refresh(feed->context, scene);
        serve(terminal, &canvas, scene, feed);
        terminal_close(terminal);
    }
    canvas_free(&canvas);
    return ok;
}

/* The feed from the training thread of this process. */
typedef struct {
    Monitor *monitor;
    RunView view;
} TrainerFeed;

static bool refresh(void *context, Scene *scene) {
    TrainerFeed *feed = context;
    monitor_copy(feed->monitor, &feed->view);
    scene->runs[0] = &feed->view;
    scene->run_count = 1;
    return true;
}

static bool post(void *context, Scene *scene, Request request) {
    Requests *requests = monitor_requests(((TrainerFeed *)context)->monitor);
    refresh(context, scene);
    scene_answer_request(scene, request);
    if (request == REQUEST_SAMPLE)
        requests_post_sample(requests, scene->prompt);
    else
        requests_post(requests, request);
    return true;
}

static bool is_over(void *context) {
    return monitor_is_over(((TrainerFeed *)context)->monitor);
}

bool dashboard_run(Monitor *monitor, bool ascii, Error *error) {
    TrainerFeed *feed = memory_array(1, sizeof *feed);
    if (!feed)
        return error_out_of_memory(error, "the dashboard");
    feed->monitor = monitor;
    Scene scene = scene_default(SCENE_TRAINING);
    bool ok = dashboard_show(&scene, &(Feed){refresh, post, is_over, feed}, NULL, ascii, error);
    free(feed);
    return ok;
}
