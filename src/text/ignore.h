/* The rules of .gitignore files, for the paths inside a folder or an archive. */
#ifndef PARXL_TEXT_IGNORE_H
#define PARXL_TEXT_IGNORE_H

#include "parxl/base/buffer.h"

/* Appends a file's rules, which hold for the paths that start with the first `size` bytes of
 * `folder`: nothing, or a path and a slash. It changes `lines`. Check rules->failed. */
void ignore_add(Buffer *rules, const char *folder, size_t size, char *lines);
/* Whether they name the path itself. What lies in an ignored folder is ignored too. */
bool ignore_names(const Buffer *rules, const char *path, bool is_folder);

#endif
