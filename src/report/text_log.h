/* Says what is going on: lines to training.log and the output, events and warnings to the monitor,
 * and status.json. Its thread keeps the clock, the file and the lines going while the training
 * thread is busy. Any thread may call it. */
#ifndef PARXL_REPORT_TEXT_LOG_H
#define PARXL_REPORT_TEXT_LOG_H

#include "parxl/base/error.h"
#include "parxl/status/monitor.h"

#include <stdbool.h>

typedef struct Herald Herald;

/* The longest that a run which is not paused goes without a progress line. */
enum { HERALD_SILENCE_SECONDS = 20 };

/* What can fail and recover apart from the rest. */
typedef enum { OUTLET_RECORDS, OUTLET_PLOTS, OUTLET_LOG, OUTLET_STATUS } Outlet;

Herald *herald_create(Monitor *monitor, int output, bool headless, Error *error);
void herald_free(Herald *herald);
void herald_set_headless(Herald *herald, bool headless);

/* From now on, writes to the folder that is at this path now. */
void herald_claim(Herald *herald, const char *run_folder);

void herald_event(Herald *herald, NoticeLevel level, const char *text);
void herald_print(Herald *herald, const char *text);
void herald_progress(Herald *herald, const Status *status);
/* NULL takes it back. It goes before any warning of the outlets. */
void herald_set_warning(Herald *herald, const char *text);
/* `error` is NULL after a success. Only the first failure, and the last recovery, are announced. */
void herald_outcome(Herald *herald, Outlet outlet, const Error *error);

/* Writes status.json, and what waits for the log, at once. After an end only this and
 * herald_free() write the status. */
void herald_publish(Herald *herald);
/* One beat of the thread, at clock_seconds() `now`. */
void herald_tick(Herald *herald, double now);

/* Brings the elapsed time up to date, and returns it. */
double herald_elapsed(Herald *herald);

#endif
