/* What the commands that train share: signals, and a training thread beside the dashboard. */
#ifndef PARXL_CLI_FOREGROUND_H
#define PARXL_CLI_FOREGROUND_H

#include "parxl/train/run.h"

typedef struct Foreground Foreground;

/* Calls `work` on a thread of its own while the dashboard shows, or without one on this thread;
 * then `conclude` with the screen given back. `conclude` returns whether all the work was finished.
 * The result is the exit code. */
typedef struct {
    bool (*work)(Foreground *foreground, void *context, Error *error);
    bool (*conclude)(Foreground *foreground, void *context);
    void *context;
} ForegroundJob;
int foreground_run(const Settings *flags, ForegroundJob job);

/* For `work`: run_train() with a new reporter. A `title` says that more runs may follow. The result
 * must outlive the reporter, which lasts until the next call or foreground_leave_run(). */
bool foreground_train(Foreground *foreground, RunOutcome *result, RunSpec spec, const char *title,
                      Error *error);
void foreground_leave_run(Foreground *foreground);

/* For `conclude`: the last run's time over all of its starts, and lines for its log and the output.
 */
double foreground_seconds(Foreground *foreground);
void foreground_print(Foreground *foreground, const char *text);

#endif
