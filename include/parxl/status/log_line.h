/* The lines of headless output and training.log. */
#ifndef PARXL_STATUS_LOG_LINE_H
#define PARXL_STATUS_LOG_LINE_H

#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/status/view.h"

#include <stdbool.h>

#define WARNING_PREFIX "warning: "

Formatted log_line_perplexity(double perplexity);
/* The name and the value of each that stands alone, after the separator. */
void log_line_metrics(Buffer *line, const char *separator, const Metrics *metrics);
/* Where the run is: the figures while it trains, else the phase and how far that has got. */
void log_line_progress(Buffer *line, const Status *status);
/* The local time that starts a line of the file, with its offset from UTC. */
void log_line_stamp(Buffer *line, double time);
/* Adds the event that a line of the file tells of; progress lines, the summary's details and
 * foreign lines tell of none. */
void log_line_read(EventLog *events, const char *line);

#endif
