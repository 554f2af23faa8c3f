/* Unicode's forms of a text, in any script and whatever the user's locale. Bytes that are not UTF-8
 * stay as they are. */
#ifndef PARXL_BASE_UNICODE_H
#define PARXL_BASE_UNICODE_H

#include "parxl/base/buffer.h"

/* Each points *text and *size at the result, which is in `room` unless it is the text itself. Lower
 * case keeps the number of characters; composing, to the form NFC, may not. */
bool unicode_lowercase(Buffer *room, const char **text, size_t *size, Error *error);
bool unicode_compose(Buffer *room, const char **text, size_t *size, Error *error);

/* As strcasecmp(), for the letters of any script. */
int unicode_compare_caseless(const char *a, size_t a_size, const char *b, size_t b_size);

/* Equal for texts that differ only in letter case, spacing, punctuation and normal form. Which text
 * is held out depends on it, so it must not change. */
uint64_t unicode_wording_hash(const char *text, size_t size);

#endif
