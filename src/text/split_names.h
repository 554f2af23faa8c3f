/* Which files of a folder or an archive are its train, valid and test parts, by their names. */
#ifndef PARXL_TEXT_SPLIT_NAMES_H
#define PARXL_TEXT_SPLIT_NAMES_H

#include "parxl/base/file.h"
#include "parxl/text/reading.h"

typedef struct {
    const char *name; /* its path from the top */
    double bytes;
    SplitRole role;
    Omission omission;
} NamedFile;

/* Sets each file's role or omission, and warns where the names leave doubt. It reorders `files`. */
void split_names_assign(NamedFile **files, size_t count, const char *label, Reading *reading);
/* The split that a path names beyond doubt, as test.jsonl and valid/a.txt do; else SPLIT_COUNT. */
SplitRole split_names_role(const char *path);

/* The rules of release 1.0, by which its runs resume. They see the names at the top alone. */
typedef struct {
    const char *chosen[SPLIT_COUNT]; /* borrowed from the list; NULL for a split without a name */
} ReleasedSplits;

/* False if the folder is not laid out in splits. */
bool released_splits_find(ReleasedSplits *names, const FolderList *list);
/* The split of a chosen name and of its numbered shards; SPLIT_COUNT for any other name. */
SplitRole released_splits_role(const ReleasedSplits *names, const char *name);

/* What both sets of rules share: the split that a word stands for, else SPLIT_COUNT. */
SplitRole split_of_word(const char *word, size_t size);
bool split_names_differ_only_in_numbers(const char *a, const char *b);

#endif
