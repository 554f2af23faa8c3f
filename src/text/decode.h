/* One file's characters as UTF-8 with LF line ends and no NUL. */
#ifndef PARXL_TEXT_DECODE_H
#define PARXL_TEXT_DECODE_H

#include "parxl/text/input.h"
#include "parxl/text/text.h"

/* The file is judged in blocks of this many bytes, so a pipe and a file give the same text. */
enum { DECODE_BLOCK = 1 << 20 };

/* Fails unless iconv(3) knows the name. */
bool decode_check_encoding(const char *name, Error *error);
/* Hands the sink whole characters, a block at a time. A binary file fails before the first.
 * *encoding becomes the name of the one that it had, or NULL for UTF-8. */
bool decode_input(Input *input, TextSink sink, const char **encoding, Error *error);

/* Turns CRLF and CR into LF, in place, and returns the new size. `after_return` says whether the
 * text before ended in CR, and is updated. */
size_t decode_line_ends(char *text, size_t size, bool *after_return);

#endif
