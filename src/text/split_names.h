/* Which files of a folder or an archive are its train, valid and test parts, by their names. */
#ifndef PARXL_TEXT_SPLIT_NAMES_H
#define PARXL_TEXT_SPLIT_NAMES_H

#include "parxl/text/reading.h"

typedef struct {
    const char *name; /* its path from the top */
    double bytes;
    SplitRole role;
    Omission omission;
} NamedFile;

/* Sets each file's role or omission, and warns where the names leave doubt. They come sorted by
 * name, with the role SPLIT_COUNT. */
void split_names_assign(NamedFile **files, size_t count, const char *label, Reading *reading);
/* The same for files that all train, whatever their names. */
void split_names_join(NamedFile **files, size_t count, const char *label, Reading *reading);
/* The split that a path names beyond doubt, as test.jsonl and valid/a.txt do; else SPLIT_COUNT. */
SplitRole split_names_role(const char *path);

#endif
