/* Which files stand behind a TEXT, and which split each belongs to. */
#include "parxl/text/source_files.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/run_files.h"
#include "parxl/text/input.h"
#include "parxl/text/tfrecord.h"
#include "split_names.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 32 };

const char *source_next(const Source *source, const char *path) {
    if (source->count == 0)
        return NULL;
    path = path ? path + strlen(path) + 1 : source->paths.data;
    return path < source->paths.data + source->paths.size ? path : NULL;
}

static bool add_file(Source *source, const char *path, const struct stat *info, Error *error) {
    const char *name = path_name(path);
    const int64_t facts[] = {crc32c(0, name, strlen(name)), info->st_size, info->st_mtim.tv_sec,
                             info->st_mtim.tv_nsec};
    source->is_pipe = !S_ISREG(info->st_mode);
    for (size_t i = 0; i < COUNT_OF(facts) && !source->is_pipe; i++)
        source->stamp = random_at(source->stamp, (uint64_t)facts[i]);
    source->bytes += source->is_pipe ? 0 : (double)info->st_size;
    buffer_append(&source->paths, path, strlen(path) + 1);
    if (source->paths.failed)
        return error_out_of_memory(error, "the list of files");
    source->count++;
    return true;
}

static bool add_folder(Source *source, const char *folder, int depth, Error *error);

/* Links to files count. Links to folders may loop, so only a split's own name may be one. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool add_entry(Source *source, const char *folder, const char *name, int depth,
                      Error *error) {
    char path[PATH_SIZE];
    struct stat info;
    if (name[0] == '.')
        return true;
    if (!path_format(path, error, "%s%s%s", folder, path_has_suffix(folder, "/") ? "" : "/", name))
        return false;
    if (stat(path, &info) != 0)
        return errno == ENOENT && lstat(path, &info) == 0
                   ? error_set(error, "%s is a link to nothing. Mend or remove it.", path)
                   : error_from_errno(error, "read", path);
    if (S_ISREG(info.st_mode))
        return add_file(source, path, &info, error);
    if (depth > 0 && lstat(path, &info) != 0)
        return error_from_errno(error, "read", path);
    /* `parxl train .` makes runs/ inside its own corpus. */
    return !S_ISDIR(info.st_mode) || run_files_are_in(path) ||
           add_folder(source, path, depth + 1, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool add_folder(Source *source, const char *folder, int depth, Error *error) {
    if (depth > MAX_DEPTH)
        return error_set(error, "%s is over %d folders deep. Name a folder further in.", folder,
                         MAX_DEPTH);
    FolderList list;
    bool ok = folder_list(&list, folder, error);
    source->is_folder = true;
    for (size_t i = 0; ok && i < list.count; i++)
        ok = add_entry(source, folder, list.names[i], depth, error);
    folder_list_free(&list);
    return ok;
}

static void finish(Source *source, const char *path) {
    const char *first = source_next(source, NULL);
    snprintf(source->label, sizeof source->label, "%s",
             input_label(source->count == 1 ? first : path));
    source->is_records = first && !source->is_pipe && tfrecord_recognise(first);
    for (const char *file = NULL; (file = source_next(source, file));)
        source->is_records |=
            source->is_folder && tfrecord_has_name(file) && tfrecord_recognise(file);
}

static bool find_in_folder(Source sources[SPLIT_COUNT], const char *folder,
                           const Progress *progress, Error *error) {
    FolderList list;
    bool ok = folder_list(&list, folder, error);
    SplitNames names;
    bool has_splits = split_names_find(&names, &list);
    const char *left_out = NULL;
    for (size_t i = 0; ok && has_splits && i < list.count; i++) {
        SplitRole role = split_names_role(&names, list.names[i]);
        if (role != SPLIT_COUNT)
            ok = add_entry(&sources[role], folder, list.names[i], 0, error);
        else if (!left_out && split_names_may_be_text(list.names[i]))
            left_out = list.names[i];
    }
    if (ok && left_out)
        progress_notice(progress, NOTICE_WARNING,
                        "%s has %s, so only its train, valid and test files are used, not %s",
                        folder, names.chosen[SPLIT_TRAIN], left_out);
    folder_list_free(&list);
    return ok && (has_splits || add_folder(&sources[SPLIT_TRAIN], folder, 1, error));
}

bool source_find_splits(Source sources[SPLIT_COUNT], const char *path, const Progress *progress,
                        Error *error) {
    struct stat info = {0};
    if (strcmp(path, "-") != 0 && stat(path, &info) != 0)
        return error_from_errno(error, "read", path);
    if (S_ISDIR(info.st_mode) ? !find_in_folder(sources, path, progress, error)
                              : !add_file(&sources[SPLIT_TRAIN], path, &info, error))
        return false;
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (role == SPLIT_TRAIN || sources[role].count > 0)
            finish(&sources[role], path);
    return true;
}

bool source_find(Source *source, const char *path, SplitRole role, const Progress *progress,
                 Error *error) {
    Source found[SPLIT_COUNT] = {0};
    bool ok = source_find_splits(found, path, progress, error);
    const SplitRole choices[] = {role, SPLIT_VALID, SPLIT_TEST, SPLIT_TRAIN};
    size_t choice = 0;
    while (choice + 1 < COUNT_OF(choices) && found[choices[choice]].count == 0)
        choice++;
    *source = found[choices[choice]];
    found[choices[choice]] = (Source){0};
    if (ok && choices[choice] != SPLIT_TRAIN)
        progress_notice(progress, NOTICE_INFO, "%s holds several splits; using %s", path,
                        source_next(source, NULL));
    for (int i = 0; i < SPLIT_COUNT; i++)
        source_free(&found[i]);
    return ok;
}

void source_free(Source *source) {
    buffer_free(&source->paths);
    *source = (Source){0};
}
