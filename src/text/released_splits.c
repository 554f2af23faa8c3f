/* Stored runs depend on these rules, faults and all: they never change. */
#include "split_names.h"

#include "parxl/base/memory.h"

#include <string.h>
#include <strings.h>

static bool is_program_or_data(const char *name) {
    static const char *const suffixes[] = {".py",  ".pyc", ".sh",  ".ipynb", ".log", ".yaml",
                                           ".yml", ".bin", ".npy", ".pt",    ".zip", ".idx"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (path_has_suffix(name, suffixes[i]))
            return true;
    return name[0] == '.';
}

/* The split that the last telling part of the name stands for. */
static SplitRole named_role(const char *name, const char *separators) {
    SplitRole role = SPLIT_COUNT;
    if (is_program_or_data(name))
        return role;
    for (const char *part = name; *part; part += strspn(part, separators)) {
        size_t length = strcspn(part, separators);
        if (split_of_word(part, length) != SPLIT_COUNT)
            role = split_of_word(part, length);
        part += length;
    }
    return role;
}

/* Of ptb.train.txt and ptb.char.train.txt, the plainer name is meant. */
static void choose(ReleasedSplits *names, const FolderList *list, const char *separators) {
    const ReleasedSplits before = *names;
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->names[i];
        SplitRole role = named_role(name, separators);
        if (role != SPLIT_COUNT && !before.chosen[role] &&
            (!names->chosen[role] || strlen(name) < strlen(names->chosen[role])))
            names->chosen[role] = name;
    }
}

static bool share_prefix(const char *train, const char *other) {
    if (!other)
        return false;
    size_t same = 0;
    while (train[same] && train[same] == other[same])
        same++;
    size_t start = same > 0 && train[same - 1] == 't' ? same - 1 : same; /* train and test */
    return strncasecmp(train + start, "train", strlen("train")) == 0;
}

bool released_splits_find(ReleasedSplits *names, const FolderList *list) {
    *names = (ReleasedSplits){0};
    choose(names, list, ".");
    bool is_certain = names->chosen[SPLIT_TRAIN] != NULL;
    choose(names, list, "._-");
    /* night-train.txt and test-of-time.txt are stories; x_train.txt and x_test.txt are splits. */
    const char *train = names->chosen[SPLIT_TRAIN];
    return is_certain || (train && (share_prefix(train, names->chosen[SPLIT_VALID]) ||
                                    share_prefix(train, names->chosen[SPLIT_TEST])));
}

SplitRole released_splits_role(const ReleasedSplits *names, const char *name) {
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (names->chosen[role] && split_names_differ_only_in_numbers(names->chosen[role], name))
            return (SplitRole)role;
    return SPLIT_COUNT;
}
