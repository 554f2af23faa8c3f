/* Headless output. A thread of its own does the writing, so a reader that stops or leaves holds up
 * nothing else; lines that find the queue full are dropped whole. */
#ifndef PARXL_REPORT_CONSOLE_H
#define PARXL_REPORT_CONSOLE_H

#include "parxl/base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Console Console;

Console *console_create(int fd, Error *error);
/* Waits for the queue to empty, unless the reader takes nothing for two seconds. */
void console_free(Console *console);

void console_write(Console *console, const char *text, size_t size);
/* Whether anything has been dropped, or has failed to be written. */
bool console_has_lost_lines(Console *console);

#endif
