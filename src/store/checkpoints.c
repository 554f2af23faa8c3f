/* Names, saves, prunes and keeps checkpoints, and chooses one to read. */
#include "parxl/store/checkpoints.h"

#include "owned_files.h"
#include "parxl/base/memory.h"

#include <errno.h>
#include <inttypes.h>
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

/* Chooses the file to carry on from, or to use as a model. Only damage is passed over: any other
 * failure may hide a good checkpoint, which a fall-back would go on to overwrite. */

enum { LISTING_ATTEMPTS = 10 };

static const char *const MODEL_FILES[] = {RUN_BEST_FILE, RUN_MODEL_FILE};

/* A renamed checkpoint would upset the order that restoring and pruning go by. */
static bool open_step(SafetensorsFile *file, const char *path, int64_t step, Error *error) {
    if (!safetensors_open(file, path, error)) {
        if (error->kind == ERROR_FAILED)
            error_set(error, "%s To carry on from an earlier checkpoint, move this one away.",
                      error->message);
        return false;
    }
    const char *stored = safetensors_metadata(file, "step");
    if (stored && strtoll(stored, NULL, 10) == step)
        return true;
    error_set(error, "%s holds step %.20s, not %" PRId64 ". Rename it, or move it away.", path,
              stored ? stored : "?", step);
    safetensors_close(file);
    return false;
}

/* Opens the last good one of a list that is not empty. *tried is where the search ended. */
static bool open_last_good(SafetensorsFile *file, size_t *tried, const CheckpointList *list,
                           const char *run_dir, const Progress *progress, Error *error) {
    for (size_t i = list->count; i-- > 0;) {
        char path[PATH_SIZE];
        *tried = i;
        if (!checkpoint_path(path, run_dir, list->steps[i], error))
            return false;
        if (open_step(file, path, list->steps[i], error))
            return true;
        if (error->kind != ERROR_DAMAGED)
            return false;
        if (i > 0)
            progress_notice(progress, NOTICE_WARNING, "%s Trying the checkpoint before it.",
                            error->message);
    }
    return error_set_kind(error, ERROR_DAMAGED,
                          "%s\nNo checkpoint in %s/" RUN_CHECKPOINTS_FOLDER " is good. Copy one "
                          "there from " RUN_KEPT_FOLDER "/ or a backup, or train afresh with "
                          "--skip_restore or another --model_name.",
                          error->message, run_dir);
}

/* A running trainer may prune a checkpoint between our listing and opening it. */
static bool was_pruned(const char *run_dir, int64_t step) {
    Error ignored;
    char path[PATH_SIZE];
    return checkpoint_path(path, run_dir, step, &ignored) && !path_exists(path);
}

bool checkpoint_open_newest(SafetensorsFile *file, bool *found, const char *run_dir,
                            const Progress *progress, Error *error) {
    *file = (SafetensorsFile){0};
    *found = false;
    if (owned_is_clearing(run_dir))
        return true;
    for (int attempt = 1;; attempt++) {
        CheckpointList list;
        size_t tried = 0;
        if (!checkpoint_list(&list, run_dir, error))
            return false;
        *found = list.count && open_last_good(file, &tried, &list, run_dir, progress, error);
        bool ok = *found || !list.count;
        bool again = !ok && attempt < LISTING_ATTEMPTS && was_pruned(run_dir, list.steps[tried]);
        free(list.steps);
        if (!again)
            return ok;
    }
}

static bool set_aside(const char *run_dir, int64_t step, const Progress *progress, Error *error) {
    char path[PATH_SIZE], aside[PATH_SIZE];
    if (!checkpoint_path(path, run_dir, step, error) ||
        !path_format(aside, error, "%s" DAMAGED_SUFFIX, path))
        return false;
    if (rename(path, aside) != 0)
        return error_from_errno(error, "set aside", path);
    progress_notice(progress, NOTICE_WARNING, "the damaged checkpoint is set aside as %s", aside);
    return true;
}

bool checkpoint_check_fresh_start(const char *run_dir, Error *error) {
    for (size_t i = 0; i < COUNT_OF(MODEL_FILES); i++) {
        char path[PATH_SIZE];
        if (!path_format(path, error, "%s/%s", run_dir, MODEL_FILES[i]))
            return false;
        if (path_exists(path))
            return error_set(error,
                             "%s has no checkpoint to carry on from, and a new run would overwrite "
                             "%s. Use another --model_name (with --init_checkpoint, to build on "
                             "that model), or --skip_restore to discard it.",
                             run_dir, path);
    }
    return true;
}

bool checkpoint_restore(SafetensorsFile *file, bool *found, const RunFolder *folder,
                        const Progress *progress, Error *error) {
    *file = (SafetensorsFile){0};
    *found = false;
    CheckpointList list;
    size_t good = 0;
    if (!checkpoint_list(&list, folder->path, error))
        return false;
    bool ok = !list.count || open_last_good(file, &good, &list, folder->path, progress, error);
    for (size_t i = good + 1; ok && i < list.count; i++)
        ok = set_aside(folder->path, list.steps[i], progress, error);
    *found = ok && list.count;
    if (!ok)
        safetensors_close(file);
    free(list.steps);
    return ok;
}

static bool open_run(SafetensorsFile *file, const char *run_dir, const Progress *progress,
                     Error *error) {
    char best[PATH_SIZE], final[PATH_SIZE];
    if (!path_format(best, error, "%s/" RUN_BEST_FILE, run_dir) ||
        !path_format(final, error, "%s/" RUN_MODEL_FILE, run_dir))
        return false;
    if (path_exists(best)) {
        if (safetensors_open(file, best, error))
            return true;
        if (error->kind != ERROR_DAMAGED)
            return false;
        progress_notice(progress, NOTICE_WARNING, "%s Trying the run's latest weights instead.",
                        error->message);
    }
    bool found;
    bool ok = checkpoint_open_newest(file, &found, run_dir, progress, error);
    if (found || (!ok && error->kind != ERROR_DAMAGED))
        return ok;
    if (path_exists(final))
        return safetensors_open(file, final, error);
    return ok && error_set(error,
                           "%s holds no model and no checkpoint that can be used. Name a run "
                           "folder, such as runs/NAME, or a .safetensors file.",
                           run_dir);
}

bool checkpoint_open_model(SafetensorsFile *file, const char *model, const Progress *progress,
                           Error *error) {
    *file = (SafetensorsFile){0};
    char run_dir[PATH_SIZE];
    if (path_is_folder(model))
        return owned_folder_name(run_dir, model, error) && open_run(file, run_dir, progress, error);
    if (!run_check_bare_name(model, error))
        return false;
    if (safetensors_open(file, model, error))
        return true;
    if (error->kind == ERROR_DAMAGED)
        error_set_kind(error, ERROR_DAMAGED, "%s %s", error->message,
                       path_has_suffix(model, ".safetensors")
                           ? "Use another checkpoint or a backup."
                           : "Name a run folder, or a .safetensors file from one.");
    return false;
}
