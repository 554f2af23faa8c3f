/* Comparing typed words with known ones, the same in every locale. */
#ifndef PARXL_CONFIG_SPELLING_H
#define PARXL_CONFIG_SPELLING_H

#include "parxl/base/buffer.h"

/* Changes ASCII letters alone. */
int spelling_lower(char letter);
/* Equal but for the case of ASCII letters. */
bool spelling_equal(const char *a, const char *b);
/* Of the NULL-terminated `known` words, the one that `typed` most likely means, or NULL. */
const char *spelling_nearest(const char *typed, const char *const *known);
/* Appends the NULL-terminated words with the separator between them. */
void spelling_join(Buffer *text, const char *const *words, const char *separator);

#endif
