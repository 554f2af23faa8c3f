/* The dashboard on the terminal. It runs on the main thread, and needs LC_CTYPE to be set. Keys
 * come from the terminal itself, so standard input may be a pipe. */
#ifndef PARXL_UI_DASHBOARD_H
#define PARXL_UI_DASHBOARD_H

#include "parxl/base/error.h"
#include "parxl/status/monitor.h"
#include "parxl/ui/scene.h"

/* Whether standard output is a terminal that can move its cursor, with us in its foreground. */
bool dashboard_available(void);

/* Shows the monitor's run and posts the user's requests. Returns, with the terminal restored, when
 * monitor_is_over() (so every way out of training must set a state that is an end), when
 * the terminal is gone, or after dashboard_detach(). Fails if it cannot start. In the last three
 * cases the run goes on, and the caller carries on headless.
 *
 * Meanwhile it sees to SIGWINCH, SIGTSTP, SIGCONT, SIGQUIT and crashes. Afterwards, a write to a
 * terminal that has stopped reading fails with EAGAIN, so it cannot keep the process alive. */
bool dashboard_run(Monitor *monitor, bool ascii, Error *error);

/* Where the runs on a dashboard come from, and where its requests go. */
typedef struct {
    /* Brings the scene's runs up to date. False while there is more to read. */
    bool (*refresh)(void *context, Scene *scene);
    /* Passes a request on, and gives the scene its answer. False closes the dashboard. */
    bool (*request)(void *context, Scene *scene, Request request);
    /* Asked often, so it must be cheap. NULL: only the user closes the dashboard. */
    bool (*is_over)(void *context);
    void *context;
} Feed;

/* The same as dashboard_run(), for any feed. With `frame`, it appends one frame as plain text
 * instead: as wide as the terminal, or 80 columns without one. */
bool dashboard_show(Scene *scene, const Feed *feed, Buffer *frame, bool ascii, Error *error);

/* These two are safe in a signal handler, on any thread, with or without a dashboard. */

/* Makes the dashboard close: for SIGHUP. */
void dashboard_detach(void);
/* Puts the screen and the terminal's modes back: for just before _exit(). */
void dashboard_restore_terminal(void);

#endif
