/* Reads a growing file by whole lines, from where it left off. Only regular files are read, so a
 * pipe or a device in the place of one cannot hold the reader up. */
#ifndef PARXL_STATUS_TAIL_H
#define PARXL_STATUS_TAIL_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"

/* Longer lines are skipped. */
enum { TAIL_LINE_LIMIT = 1 << 16 };

/* Zeroed, it is at the start. */
typedef struct {
    int64_t offset;
    uint32_t checksum; /* of the bytes just before the offset */
    bool is_skipping;  /* inside a line that is too long */
} Tail;

/* `line` has no newline; `end` is the offset after it. False ends the reading. */
typedef bool (*LineHandler)(void *context, const char *line, int64_t end);

typedef enum {
    TAIL_AT_END,    /* every whole line was handled; a missing file has none */
    TAIL_MORE,      /* the budget is spent, or the handler asked to end */
    TAIL_REWRITTEN, /* what was read before is no longer there: start again from a zeroed Tail */
    TAIL_FAILED
} TailResult;

/* Reads about `budget` bytes at most. */
TailResult tail_read(Tail *tail, const char *path, int64_t budget, LineHandler handler,
                     void *context, Error *error);
/* Moves a zeroed Tail on, so that only the lines in the file's last `size` bytes are left. */
void tail_skip_to_last(Tail *tail, const char *path, int64_t size);

/* The whole of a regular file of at most `limit` bytes; false for anything else. */
bool tail_read_whole(Buffer *content, const char *path, size_t limit);

#endif
