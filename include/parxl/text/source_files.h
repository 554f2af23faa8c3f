/* From a TEXT argument to the files behind it. */
#ifndef PARXL_TEXT_SOURCE_FILES_H
#define PARXL_TEXT_SOURCE_FILES_H

#include "parxl/base/buffer.h"
#include "parxl/base/file.h"
#include "parxl/base/progress.h"
#include "parxl/text/split_role.h"
#include "parxl/text/text.h"

#include <stdint.h>

/* The files of one split, in order. Zeroed, it has none. */
typedef struct {
    char label[PATH_SIZE]; /* for messages; empty if the split was not asked for */
    Buffer paths;          /* strings end to end */
    size_t count;
    bool is_folder; /* the files were found, not named: skip those that are no text */
    bool is_pipe;   /* it can be read once, and has no size or time */
    bool is_records;
    double bytes;   /* as stored */
    uint64_t stamp; /* a hash of the files' names, sizes and times; 0 for a pipe */
} Source;

/* The path after `path`, the first after NULL, and NULL after the last. */
const char *source_next(const Source *source, const char *path);

/* A folder with train, valid and test files fills those sources; any other TEXT is all
 * sources[SPLIT_TRAIN]. They must be zeroed, and freed also after a failure. */
bool source_find_splits(Source sources[SPLIT_COUNT], const char *path, const Progress *progress,
                        Error *error);
/* A TEXT that stands for one split: of a folder with several, the one in `role` if it is there. */
bool source_find(Source *source, const char *path, SplitRole role, const Progress *progress,
                 Error *error);
void source_free(Source *source);

/* Hands the sink the files' text. A newline is put between two files if the first ends in none. */
bool source_read_text(const Source *source, TextSink sink, const Progress *progress, Error *error);
/* "... is empty", with the remedy. */
bool source_fail_empty(const Source *source, Error *error);

#endif
