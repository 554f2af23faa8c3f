/* Growable bytes. A failed allocation sticks, so a writer checks `failed` once, at the end. */
#ifndef PARXL_BASE_BUFFER_H
#define PARXL_BASE_BUFFER_H

#include "parxl/base/error.h"

/* Zeroed, it is empty. Once `data` is set, a NUL follows its `size` bytes. */
typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} Buffer;

/* Adds `size` unset bytes and returns them, or NULL. */
char *buffer_extend(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *bytes, size_t size);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends the text as one line that is safe to print, and a newline. */
void buffer_append_line(Buffer *buffer, const char *text, size_t size);
/* Keeps at most the first `size` bytes. */
void buffer_truncate(Buffer *buffer, size_t size);
/* The content as a string; never NULL. */
const char *buffer_text(const Buffer *buffer);
void buffer_free(Buffer *buffer);

#endif
