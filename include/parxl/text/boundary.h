/* Where to cut UTF-8 text. Each result is a function of the text alone. text[limit] must exist. */
#ifndef PARXL_TEXT_BOUNDARY_H
#define PARXL_TEXT_BOUNDARY_H

#include <stddef.h>

/* The start of the character that text[limit] is part of. */
size_t boundary_of_character(const char *text, size_t limit);
/* The last start of a line after `floor` and up to `limit`; else that of a run of spaces; else of a
 * character. */
size_t boundary_before(const char *text, size_t floor, size_t limit);

#endif
