/* What the names of the files in a folder or an archive say: which are its train, valid and test
 * parts, and which its .gitignore files leave out. */
#ifndef PARXL_TEXT_NAMES_H
#define PARXL_TEXT_NAMES_H

#include "parxl/base/buffer.h"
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

/* Appends an ignore file's rules, which hold for the paths that start with the first `size` bytes
 * of `folder`: nothing, or a path and a slash. It changes `lines`. Check rules->failed. */
void ignore_add(Buffer *rules, const char *folder, size_t size, char *lines);
/* Whether they name the path itself. What lies in an ignored folder is ignored too. */
bool ignore_names(const Buffer *rules, const char *path, bool is_folder);

#endif
