/* UTF-8, and the one rule for what may reach a terminal. */
#ifndef PARXL_BASE_UTF8_H
#define PARXL_BASE_UTF8_H

#include "parxl/base/buffer.h"

enum { UTF8_REPLACEMENT = 0xFFFD, UTF8_INVALID = -1, UTF8_INCOMPLETE = 0 };

/* The length of the first character, which goes to *code; UTF8_INCOMPLETE if the bytes end inside
 * one that is right so far; else UTF8_INVALID. */
int utf8_decode(uint32_t *code, const char *bytes, size_t size);
/* That length, or 1 for a stray byte. */
size_t utf8_character_size(const char *bytes, size_t size);
/* How often an ASCII character occurs. */
int64_t utf8_count(const char *text, size_t size, char wanted);
/* Returns the length. */
int utf8_encode(char bytes[4], uint32_t code);

/* Where to cut UTF-8 text. Each result is a function of the text alone. text[limit] must exist. */

/* The start of the character that text[limit] is part of. */
size_t boundary_of_character(const char *text, size_t limit);
/* The last start of a line after `floor` and up to `limit`; else that of a run of spaces; else of a
 * character. */
size_t boundary_before(const char *text, size_t floor, size_t limit);

/* C0 and C1 controls, DEL, and the characters that reorder a line. */
bool utf8_is_control(uint32_t code);

/* The length of the first character if it is a tab, a line end or a space of any kind, such as the
 * no-break space; else 0. */
size_t utf8_space_size(const char *bytes, size_t size);

typedef enum { UTF8_ONE_LINE, UTF8_KEEP_LINES } Utf8Lines;

/* Makes a string safe to print, in place: controls and stray bytes become '?'. Newlines and tabs
 * are kept, or become spaces. */
void utf8_make_safe(char *text, Utf8Lines lines);

/* Turns bytes that arrive in pieces into text that is safe to print: whole UTF-8 characters, and no
 * controls but newline and tab. Anything else becomes U+FFFD. */

/* Zeroed, it is at the start of a text. */
typedef struct {
    char held[4]; /* the start of a character whose end has not come yet */
    size_t held_size;
} TextStream;

/* Appends to `safe` the characters that these bytes complete. */
void text_stream_add(TextStream *stream, Buffer *safe, const char *bytes, size_t size);

#endif
