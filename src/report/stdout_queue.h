/* Headless output. A thread of its own does the writing, so a reader that stops or leaves holds up
 * nothing else; lines that find the queue full are dropped whole. */
#ifndef PARXL_REPORT_STDOUT_QUEUE_H
#define PARXL_REPORT_STDOUT_QUEUE_H

#include "parxl/base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Printer Printer;

Printer *printer_create(int fd, Error *error);
/* Waits for the queue to empty, unless the reader takes nothing for two seconds. */
void printer_free(Printer *printer);

void printer_write(Printer *printer, const char *text, size_t size);
/* Whether anything has been dropped, or has failed to be written. */
bool printer_has_lost_lines(Printer *printer);

#endif
