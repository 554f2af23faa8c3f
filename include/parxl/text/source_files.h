/* From a TEXT argument to the files behind it, and from those to their text. */
#ifndef PARXL_TEXT_SOURCE_FILES_H
#define PARXL_TEXT_SOURCE_FILES_H

#include "parxl/base/buffer.h"
#include "parxl/base/file.h"
#include "parxl/text/input.h"
#include "parxl/text/reading.h"
#include "parxl/text/text.h"

/* The files of one split, in order. Zeroed, it has none. */
typedef struct {
    char label[PATH_SIZE]; /* for messages; empty if the split was not asked for */
    SplitRole role;
    Buffer paths;   /* strings end to end */
    Buffer members; /* an int64_t for each: its number in the archive */
    size_t count;
    size_t root_size; /* of TEXT and its slash, with which found paths start */
    bool is_folder;   /* the files were found, not named: skip those that are no text */
    bool is_archive;  /* TEXT is one, and the files are in it */
    bool is_pipe;     /* it can be read once, and has no size or time */
    bool is_records;
    double bytes;   /* as stored */
    uint64_t stamp; /* a hash of the files' names, sizes, times and inodes; 0 for a pipe */
} Source;

/* The path after `path`, the first after NULL, and NULL after the last. */
const char *source_next(const Source *source, const char *path);

/* A dataset fills the sources of its splits; any other TEXT is all sources[SPLIT_TRAIN]. They must
 * be zeroed, and freed also after a failure. An archive is read through for its list of files. */
bool source_find_splits(Source sources[SPLIT_COUNT], const char *path, Reading *reading,
                        Error *error);
/* A TEXT that stands for one split: of a dataset, the one in `role` if it is there. */
bool source_find(Source *source, const char *path, SplitRole role, Reading *reading, Error *error);
/* Frees a source that is not going to be read, and accounts for its files. */
void source_drop(Source *source, Reading *reading);
void source_free(Source *source);

/* Hands the sink the files' text. A newline is put between two files if the first ends in none.
 * Of several files, one that cannot be read is left out. Only a pipe may be empty. Files that are
 * made from now on are no more readable than those read. */
bool source_read_text(const Source *source, Reading *reading, TextSink sink, Error *error);
/* "... is empty", with the remedy. */
bool source_fail_empty(const Source *source, Error *error);
/* The files of an archive that is not TEXT itself, and so is one text. --include has chosen the
 * archive, and does not apply inside. */
bool source_find_members(Source *members, Input *archive, Error *error);

#endif
