/* Architecture patterns: the letters s, f and -, and the paper's notation, (sfff)x6(f)x8. */
#ifndef PARXL_CONFIG_PATTERN_H
#define PARXL_CONFIG_PATTERN_H

#include "parxl/base/error.h"
#include "parxl/config/option_table.h"

#include <stdbool.h>

enum { PATTERN_NESTING_LIMIT = 8 };

/* Spells the pattern out, a letter a block. Spaces and letter case do not matter. */
bool pattern_expand(char letters[MAX_BLOCKS + 1], const char *pattern, Error *error);

#endif
