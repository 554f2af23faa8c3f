/* Names, saves, prunes and keeps checkpoints. checkpoints_open.c chooses one to read. */
#include "parxl/store/checkpoints.h"

#include "owned_files.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool folder_path(char path[PATH_SIZE], const char *run_dir, Error *error) {
    return path_format(path, error, "%s/" RUN_CHECKPOINTS_FOLDER, run_dir);
}

bool checkpoint_path(char path[PATH_SIZE], const char *run_dir, int64_t step, Error *error) {
    return path_format(path, error, "%s/" RUN_CHECKPOINTS_FOLDER "/%s", run_dir,
                       run_file_name(RUN_CHECKPOINT_PATTERN, step).text);
}

bool checkpoint_list(CheckpointList *list, const char *run_dir, Error *error) {
    *list = (CheckpointList){0};
    char folder[PATH_SIZE];
    struct stat info;
    FolderList names;
    if (!folder_path(folder, run_dir, error))
        return false;
    /* Any other failure, such as a link to a disk that is away, may hide checkpoints. */
    if (lstat(folder, &info) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (!folder_list(&names, folder, error))
        return false;
    list->steps = memory_array(names.count, sizeof *list->steps);
    for (size_t i = 0; list->steps && i < names.count; i++) {
        int64_t step = run_file_number(RUN_CHECKPOINT_PATTERN, names.names[i]);
        if (step >= 0)
            list->steps[list->count++] = step;
    }
    folder_list_free(&names);
    return list->steps || error_out_of_memory(error, folder);
}

/* Counts back from `saved`, the one checkpoint that is known to be whole. */
static bool prune(RunFolder *folder, int64_t saved, Keeping keeping, Error *error) {
    if (folder->checkpoints && ++folder->checkpoints <= (size_t)keeping.newest)
        return true;
    CheckpointList list;
    if (!checkpoint_list(&list, folder->path, error))
        return false;
    folder->checkpoints = list.count;
    bool ok = true, has_sound = saved <= keeping.sound_step;
    int kept = 1;
    for (size_t i = list.count; list.count > (size_t)keeping.newest && i-- > 0;) {
        char path[PATH_SIZE];
        if (list.steps[i] >= saved || !checkpoint_path(path, folder->path, list.steps[i], error) ||
            !owned_has_signature(path))
            continue;
        bool is_sound = list.steps[i] <= keeping.sound_step;
        if (kept < keeping.newest)
            kept++;
        else if ((has_sound || !is_sound) && unlink(path) != 0 && errno != ENOENT)
            ok = error_from_errno(error, "remove the old checkpoint", path);
        has_sound |= is_sound;
    }
    free(list.steps);
    return ok;
}

/* Newest first, so that a kill half way leaves a checkpoint that knows of the trouble or is sound.
 */
bool checkpoint_go_back(int64_t *newest, const RunFolder *folder, int64_t sound_step,
                        Error *error) {
    CheckpointList list;
    char path[PATH_SIZE] = "";
    bool ok = checkpoint_list(&list, folder->path, error);
    while (ok && list.count > 1 && list.steps[list.count - 1] > sound_step)
        ok = checkpoint_path(path, folder->path, list.steps[--list.count], error) &&
             (!owned_has_signature(path) || unlink(path) == 0 ||
              error_from_errno(error, "remove", path));
    *newest = list.count ? list.steps[list.count - 1] : -1;
    free(list.steps);
    return ok && (!path[0] || folder_sync_parent(path, error));
}

bool checkpoint_save(RunFolder *folder, int64_t step, const SafetensorsContent *content,
                     Keeping keeping, const Progress *progress, Error *error) {
    char path[PATH_SIZE];
    if (!run_folder_hold(folder, error) || !folder_path(path, folder->path, error) ||
        !folder_create(path, error) || !checkpoint_path(path, folder->path, step, error) ||
        !safetensors_write(path, content, error))
        return false;
    Error warning;
    if (!prune(folder, step, keeping, &warning))
        progress_notice(progress, NOTICE_WARNING, "%s", warning.message);
    return true;
}

static bool has_content(const char *path, const FileMap *content) {
    Error ignored;
    FileMap map;
    bool same = file_map(&map, path, &ignored) && map.size == content->size &&
                (map.size == 0 || memcmp(map.data, content->data, map.size) == 0);
    file_unmap(&map);
    return same;
}

/* The first name in kept/ that is free, or that has this content already. */
static bool choose_kept_name(char kept[PATH_SIZE], const char *kept_folder, RunFileName name,
                             const FileMap *content, Error *error) {
    struct stat info;
    int stem = (int)strcspn(name.text, ".");
    bool ok = path_format(kept, error, "%s/%s", kept_folder, name.text);
    for (int copy = 2; ok && lstat(kept, &info) == 0 && !has_content(kept, content); copy++)
        ok = path_format(kept, error, "%s/%.*s-%d%s", kept_folder, stem, name.text, copy,
                         name.text + stem);
    return ok;
}

static bool keep(char kept[PATH_SIZE], const RunFolder *folder, const char *source,
                 RunFileName name, Error *error) {
    char kept_folder[PATH_SIZE];
    FileMap content = {0};
    bool ok = file_map(&content, source, error) &&
              path_format(kept_folder, error, "%s/" RUN_KEPT_FOLDER, folder->path) &&
              folder_create(kept_folder, error) &&
              choose_kept_name(kept, kept_folder, name, &content, error) &&
              (path_exists(kept) || link(source, kept) == 0
                   ? folder_sync_parent(kept, error)
                   : file_replace(kept, content.data, content.size, FILE_DURABLE, error));
    file_unmap(&content);
    return ok;
}

bool checkpoint_keep(char kept[PATH_SIZE], const RunFolder *folder, int64_t step, Error *error) {
    char source[PATH_SIZE];
    return checkpoint_path(source, folder->path, step, error) &&
           keep(kept, folder, source, run_file_name(RUN_CHECKPOINT_PATTERN, step), error);
}

bool checkpoint_retire(char kept[PATH_SIZE], const RunFolder *folder, const char *name,
                       int64_t step, Error *error) {
    char source[PATH_SIZE], pattern[sizeof(RunFileName)];
    snprintf(pattern, sizeof pattern, "%.*s-" RUN_CHECKPOINT_PATTERN, (int)strcspn(name, "."),
             name);
    return path_format(source, error, "%s/%s", folder->path, name) &&
           keep(kept, folder, source, run_file_name(pattern, step), error) &&
           (unlink(source) == 0 || error_from_errno(error, "remove", source)) &&
           folder_sync_parent(source, error);
}
