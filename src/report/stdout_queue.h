/* Headless output. A thread of its own does the writing, so a reader that stops or leaves holds up
 * nothing else; lines that find the queue full are dropped whole. */
#ifndef PARXL_REPORT_STDOUT_QUEUE_H
#define PARXL_REPORT_STDOUT_QUEUE_H

#include "parxl/base/error.h"

typedef struct StdoutQueue StdoutQueue;

StdoutQueue *stdout_queue_create(int fd, Error *error);
/* Waits for the queue to empty, unless the reader takes nothing for two seconds. */
void stdout_queue_free(StdoutQueue *output_queue);

void stdout_queue_write(StdoutQueue *output_queue, const char *text, size_t size);
/* Whether anything has been dropped, or has failed to be written. */
bool stdout_queue_has_lost_lines(StdoutQueue *output_queue);

#endif
