/* The event log, newest last, under the state of the checkpoints. */
#include "panels.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static void draw_event_time(Pen pen, double seconds) {
    char text[16];
    struct tm parts;
    if (seconds > 0 && seconds < 1e11 && localtime_r(&(time_t){(time_t)seconds}, &parts) &&
        strftime(text, sizeof text, "%H:%M:%S", &parts))
        pen_text(&pen, INK_MUTED, text);
}

static void draw_checkpoints(Pen pen, const Status *status, double now) {
    if (status->checkpoint_step < 0)
        return;
    char text[160], age[48] = "", next[64] = "";
    if (!isnan(status->checkpoint_time))
        snprintf(age, sizeof age, ", %s ago",
                 format_duration(fmax(now - status->checkpoint_time, 0)).text);
    if (status->next_checkpoint_step >= 0 && !run_state_is_end(status->state))
        snprintf(next, sizeof next, "; next at %s",
                 format_count(status->next_checkpoint_step).text);
    snprintf(text, sizeof text, " saved at step %s%s%s ",
             format_count(status->checkpoint_step).text, age, next);
    pen_take(&pen, 9);
    pen_right(&pen, INK_MUTED, text);
}

static int event_lines(Canvas *canvas, Rect area, const Event *event) {
    area.height = 0;
    return draw_wrapped(canvas, area, 0, INK_PLAIN, event->text);
}

/* Keeps the position in range, and on the same lines when new events come. Returns the lines that
 * it has measured: all of them only if the log is scrolled. */
static int settle_scroll(Canvas *canvas, Rect texts, Scene *scene, const EventLog *log) {
    int count = event_log_count(log), total = 0;
    for (int age = 0; age < count && (scene->events_scroll > 0 || total < texts.height); age++) {
        int lines = event_lines(canvas, texts, event_log_at(log, count - 1 - age));
        total += lines;
        if (scene->events_scroll > 0 && age < log->total - scene->events_seen)
            scene->events_scroll += lines;
    }
    scene->events_seen = log->total;
    scene->events_scroll = MIN(scene->events_scroll, MAX(total - texts.height, 0));
    return total;
}

void draw_events(Canvas *canvas, Rect area, Scene *scene) {
    const RunView *run = scene_run(scene);
    const EventLog *log = scene_lists_trials(scene) ? &scene->board->events : &run->events;
    Rect texts = draw_box(canvas, area, "Events");
    if (log == &run->events)
        draw_checkpoints(box_top(canvas, area), &run->status, scene->now);
    Rect times = rect_cut_left(&texts, texts.width >= 40 ? 10 : 0);
    int total = settle_scroll(canvas, texts, scene, log);
    int row = MIN(total, texts.height) + scene->events_scroll;
    for (int i = event_log_count(log) - 1; i >= 0 && row > 0; i--) {
        const Event *event = event_log_at(log, i);
        row -= event_lines(canvas, texts, event);
        draw_event_time(pen_at(canvas, times, row), event->time);
        draw_wrapped(canvas, texts, row, event->level == NOTICE_WARNING ? INK_WARNING : INK_PLAIN,
                     event->text);
    }
    if (scene->events_scroll > 0) {
        char text[48];
        snprintf(text, sizeof text, " ↓ %d more ", scene->events_scroll);
        Pen pen = box_bottom(canvas, area);
        pen_right(&pen, INK_WARNING, text);
        draw_scrollbar(canvas, area, total - texts.height - scene->events_scroll, total);
    }
}
