/* What the reading of an archive inside a TEXT shares with the choosing of TEXT's own files. */
#ifndef PARXL_TEXT_CHOOSE_FILES_H
#define PARXL_TEXT_CHOOSE_FILES_H

#include "parxl/text/reading.h"

/* Why the name alone leaves a file out, if it does. `name` is its path from the top. */
Omission omission_by_name(Reading *reading, const char *name, bool heeds_include);

#endif
