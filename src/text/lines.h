/* Regroups a text that comes in pieces into whole lines. */
#ifndef PARXL_TEXT_LINES_H
#define PARXL_TEXT_LINES_H

#include "parxl/text/text.h"

#include <stdint.h>

enum { LINES_MAX_SIZE = 200 * 1000 * 1000 };

/* Set `label` and `sink`, and zero the rest. */
typedef struct {
    const char *label; /* the file, for messages */
    TextSink sink;     /* gets each line without its newline */
    int64_t number;    /* of the line that the sink was last given, from 1 */
    Buffer unfinished;
} Lines;

/* A TextSink's function, whose context is a Lines. */
bool lines_take(void *context, const char *text, size_t size, Error *error);
/* Frees it. If `ok`, it first hands over a last line that has no newline. */
bool lines_finish(Lines *lines, bool ok, Error *error);

#endif
