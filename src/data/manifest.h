/* What a run's tokens were made of, as JSON Lines: a line for each split that has a token file, and
 * after it one for each of its files. */
#ifndef PARXL_DATA_MANIFEST_H
#define PARXL_DATA_MANIFEST_H

#include "token_file.h"

typedef struct {
    uint32_t key;   /* token_footer_key() of its tokens; 0 if there are none */
    uint64_t stamp; /* the source's, when it was last found to match them */
    double overlap; /* the share of its scored part that is also training text */
    Buffer files;
} ManifestSplit;

/* False if the file is missing or damaged: all of it can be found out again. */
bool manifest_load(ManifestSplit splits[SPLIT_COUNT], const char *path);
bool manifest_save(const ManifestSplit splits[SPLIT_COUNT], const TokenFile files[SPLIT_COUNT],
                   const char *path, Error *error);

void manifest_add_file(Buffer *files, const char *name, const FileReport *file);
/* Appends a line that names a file by which two lists differ, if there is one. */
void manifest_name_change(Buffer *line, const Buffer *before, const Buffer *now);

#endif
