/* Chooses the file to carry on from, or to use as a model. Only damage is passed over: any other
 * failure may hide a good checkpoint, which a fall-back would go on to overwrite. */
#include "parxl/store/checkpoints.h"

#include "owned_files.h"
#include "parxl/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
