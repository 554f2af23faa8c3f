/* Text as people save it, turned into UTF-8 with LF line ends and no NUL: from LF, CRLF or CR, with
 * a BOM, as UTF-16, UTF-32 or Windows-1252, gzipped, from a pipe, or from standard input as "-".
 * The content decides, never the name. Stray bytes become U+FFFD; binary files are refused. */
#ifndef PARXL_TEXT_TEXT_H
#define PARXL_TEXT_TEXT_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* Takes the next piece of a text. Returning false, with the error set, ends the reading. */
typedef struct {
    bool (*take)(void *context, const char *text, size_t size, Error *error);
    void *context;
} TextSink;

/* Appends one small file, such as a config or flag file, to `content`. It refuses a file of more
 * than `limit` bytes once decoded, and leaves JSON Lines as they are. */
bool text_load(Buffer *content, const char *path, size_t limit, Error *error);

/* Hands the sink each line, without its newline, of the text that `parxl eval` scores for `path`
 * (see split_open). JSON Lines give the lines of their `text`. The heap holds one line. */
bool text_read_lines(const char *path, TextSink sink, const Progress *progress, Error *error);

#endif
