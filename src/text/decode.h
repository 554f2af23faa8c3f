/* One file's characters as UTF-8 with LF line ends and no NUL. */
#ifndef PARXL_TEXT_DECODE_H
#define PARXL_TEXT_DECODE_H

#include "parxl/text/input.h"
#include "parxl/text/text.h"

/* The file is judged in blocks of this many bytes, so a pipe and a file give the same text. */
enum { DECODE_BLOCK = 1 << 20 };

/* Hands the sink whole characters, a block at a time, each followed by a NUL. A binary file fails
 * before the first. The encoding is that of a byte order mark, else the reading's, else UTF-8;
 * *encoding becomes its name, or NULL for UTF-8. Stray bytes are an error unless it was marked or
 * named. */
bool decode_input(Input *input, TextSink sink, const char **encoding, Error *error);

/* Turns CRLF and CR into LF, in place, and returns the new size. `after_return` says whether the
 * text before ended in CR, and is updated. */
size_t decode_line_ends(char *text, size_t size, bool *after_return);

#endif
