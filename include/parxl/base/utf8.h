/* UTF-8, and the one rule for what may reach a terminal. */
#ifndef PARXL_BASE_UTF8_H
#define PARXL_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { UTF8_REPLACEMENT = 0xFFFD, UTF8_INVALID = -1, UTF8_INCOMPLETE = 0 };

/* The length of the first character, which goes to *code; UTF8_INCOMPLETE if the bytes end inside
 * one that is right so far; else UTF8_INVALID. */
int utf8_decode(uint32_t *code, const char *bytes, size_t size);
/* Returns the length. */
int utf8_encode(char bytes[4], uint32_t code);

/* C0 and C1 controls, DEL, and the characters that reorder a line. */
bool utf8_is_control(uint32_t code);

/* The length of the first character if it is a tab, a line end or a space of any kind, such as the
 * no-break space; else 0. */
size_t utf8_space_size(const char *bytes, size_t size);

typedef enum { UTF8_ONE_LINE, UTF8_KEEP_LINES } Utf8Lines;

/* Makes a string safe to print, in place: controls and stray bytes become '?'. Newlines and tabs
 * are kept, or become spaces. */
void utf8_make_safe(char *text, Utf8Lines lines);

#endif
