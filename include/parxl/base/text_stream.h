/* Turns bytes that arrive in pieces into text that is safe to print: whole UTF-8 characters, and no
 * controls but newline and tab. Anything else becomes U+FFFD. */
#ifndef PARXL_BASE_TEXT_STREAM_H
#define PARXL_BASE_TEXT_STREAM_H

#include "parxl/base/buffer.h"

#include <stddef.h>

/* Zeroed, it is at the start of a text. */
typedef struct {
    char held[4]; /* the start of a character whose end has not come yet */
    size_t held_size;
} TextStream;

/* Appends to `safe` the characters that these bytes complete. */
void text_stream_add(TextStream *stream, Buffer *safe, const char *bytes, size_t size);

#endif
