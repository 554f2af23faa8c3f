/* Says what is going on: lines to training.log and the output, events and warnings to the monitor,
 * and status.json. Its thread keeps the clock, the file and the lines going while the training
 * thread is busy, and posts what `parxl watch` asks for. Any thread may call it. */
#ifndef PARXL_REPORT_TEXT_LOG_H
#define PARXL_REPORT_TEXT_LOG_H

#include "parxl/base/error.h"
#include "parxl/status/monitor.h"

typedef struct TextLog TextLog;

/* The longest that a run which is not paused goes without a progress line. */
enum { TEXT_LOG_SILENCE_SECONDS = 20 };

/* What can fail and recover apart from the rest. */
typedef enum { OUTLET_RECORDS, OUTLET_PLOTS, OUTLET_LOG, OUTLET_STATUS } Outlet;

TextLog *text_log_create(Monitor *monitor, int output, bool headless, Error *error);
void text_log_free(TextLog *text_log);
void text_log_set_headless(TextLog *text_log, bool headless);

/* From now on, writes to the folder that is at this path now. */
void text_log_claim(TextLog *text_log, const char *run_folder);

void text_log_event(TextLog *text_log, NoticeLevel level, const char *text);
void text_log_print(TextLog *text_log, const char *text);
void text_log_progress(TextLog *text_log, const Status *status);
/* NULL takes it back. It goes before any warning of the outlets. */
void text_log_set_warning(TextLog *text_log, const char *text);
/* `error` is NULL after a success. Only the first failure, and the last recovery, are announced. */
void text_log_outcome(TextLog *text_log, Outlet outlet, const Error *error);

/* Writes status.json, and what waits for the log, at once. After an end only this and
 * text_log_free() write the status. */
void text_log_publish(TextLog *text_log);
/* One beat of the thread, at clock_seconds() `now`. */
void text_log_tick(TextLog *text_log, double now);

/* Brings the elapsed time up to date, and returns it. */
double text_log_elapsed(TextLog *text_log);

#endif
