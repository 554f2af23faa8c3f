/* Output for the commands that have no dashboard: results on stdout, all else on stderr. */
#ifndef PARXL_CLI_CONSOLE_H
#define PARXL_CLI_CONSOLE_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double next_time; /* when progress is next shown, as clock_seconds() */
    bool is_terminal;
    bool hides_waiting; /* shows no progress of unknown extent, as that of a pipe is */
    int shown;          /* columns of an unfinished line */
} Console;

/* Shows notices, and the progress of work that lasts: in place on a terminal, else a line now and
 * then. */
Progress console_progress(Console *console);
/* Wipes the progress line. */
void console_clear(Console *console);

/* Whether stdout is a terminal that may be written to in colour. */
bool console_has_colours(void);
/* Writes to stdout at once. A reader that has gone, as `head` does, gives ERROR_INTERRUPTED. */
bool console_write(const char *bytes, size_t size, Error *error);
/* The same for a whole text, which it frees. */
bool console_print(Buffer *text, Error *error);

/* Refuses `path`, given to --`flag`, if it leads to anything but a file that is empty or starts
 * with `magic`, the signature of the `kind` that is to be written there. */
bool console_check_output(const char *path, const char *flag, const char *kind, const char *magic,
                          Error *error);

/* The exit code; reports the error unless all went well or the reader had enough. */
int console_exit(Console *console, bool ok, const Error *error);

#endif
