/* Which names in a folder are its train, valid and test files: train.txt, ptb.valid.txt,
 * wiki.test.tokens, dev.jsonl.gz, corpus_train.txt, train-00001.jsonl, or a folder train/. */
#ifndef PARXL_TEXT_SPLIT_NAMES_H
#define PARXL_TEXT_SPLIT_NAMES_H

#include "parxl/base/file.h"
#include "parxl/text/split_role.h"

typedef struct {
    const char *chosen[SPLIT_COUNT]; /* borrowed from the list; NULL for a split without a name */
} SplitNames;

/* False if the folder is not laid out in splits. */
bool split_names_find(SplitNames *names, const FolderList *list);
/* The split of a chosen name and of its numbered shards; SPLIT_COUNT for any other name. */
SplitRole split_names_role(const SplitNames *names, const char *name);
/* Whether a user might have meant the file as part of the corpus, unlike a README. */
bool split_names_may_be_text(const char *name);

#endif
