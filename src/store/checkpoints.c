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

Path checkpoint_path(const char *run_dir, int64_t step) {
    return path_in(path_in(run_dir, RUN_CHECKPOINTS_FOLDER).text,
                   run_file_name(RUN_CHECKPOINT_PATTERN, step).text);
}

bool checkpoint_list(CheckpointList *list, const char *run_dir, Error *error) {
    *list = (CheckpointList){0};
    const Path folder = path_in(run_dir, RUN_CHECKPOINTS_FOLDER);
    struct stat info;
    FolderList names;
    /* Any other failure, such as a link to a disk that is away, may hide checkpoints. */
    if (lstat(folder.text, &info) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (!folder_list(&names, folder.text, error))
        return false;
    list->steps = memory_array(names.count, sizeof *list->steps);
    for (size_t i = 0; list->steps && i < names.count; i++) {
        int64_t step = run_file_number(RUN_CHECKPOINT_PATTERN, names.names[i]);
        if (step >= 0)
            list->steps[list->count++] = step;
    }
    folder_list_free(&names);
    return list->steps || error_out_of_memory(error, folder.text);
}

/* Counts back from `saved`, the one checkpoint that is known to be whole. */
void checkpoint_prune(RunFolder *folder, int64_t saved, Keeping keeping, const Progress *progress) {
    if (folder->checkpoints && ++folder->checkpoints <= (size_t)keeping.newest)
        return;
    CheckpointList list;
    Error error;
    bool ok = checkpoint_list(&list, folder->path, &error), has_sound = saved <= keeping.sound_step;
    folder->checkpoints = list.count;
    int kept = 1;
    for (size_t i = list.count; list.count > (size_t)keeping.newest && i-- > 0;) {
        const Path path = checkpoint_path(folder->path, list.steps[i]);
        if (list.steps[i] >= saved || !owned_has_signature(path.text))
            continue;
        bool is_sound = list.steps[i] <= keeping.sound_step;
        if (kept < keeping.newest)
            kept++;
        else if ((has_sound || !is_sound) && unlink(path.text) != 0 && errno != ENOENT)
            ok = error_from_errno(&error, "remove the old checkpoint", path.text);
        has_sound |= is_sound;
    }
    free(list.steps);
    if (!ok)
        progress_notice(progress, NOTICE_WARNING, "%s", error.message);
}

/* Newest first, so that a kill half way leaves a checkpoint that knows of the trouble or is sound.
 */
bool checkpoint_go_back(int64_t *newest, const RunFolder *folder, int64_t sound_step,
                        Error *error) {
    CheckpointList list;
    Path path = {""};
    bool ok = checkpoint_list(&list, folder->path, error);
    while (ok && list.count > 1 && list.steps[list.count - 1] > sound_step) {
        path = checkpoint_path(folder->path, list.steps[--list.count]);
        ok = !owned_has_signature(path.text) || file_remove(path.text, error);
    }
    *newest = list.count ? list.steps[list.count - 1] : -1;
    free(list.steps);
    return ok && (!path.text[0] || folder_sync_parent(path.text, error));
}

bool checkpoint_make_way(RunFolder *folder, Error *error) {
    return run_folder_hold(folder, error) &&
           folder_create(path_in(folder->path, RUN_CHECKPOINTS_FOLDER).text, error);
}

static bool has_content(const char *path, const FileMap *content) {
    Error ignored;
    FileMap map;
    bool same = file_map(&map, path, &ignored) && map.size == content->size &&
                (map.size == 0 || memcmp(map.data, content->data, map.size) == 0);
    file_unmap(&map);
    return same;
}

/* The first name there that is free, or that has this content already. */
static Path choose_kept_name(const char *folder, const char *name, const FileMap *content) {
    struct stat info;
    int stem = (int)strcspn(name, ".");
    Path kept = path_in(folder, name);
    for (int copy = 2; lstat(kept.text, &info) == 0 && !has_content(kept.text, content); copy++) {
        char numbered[2 * sizeof(RunFileName)];
        snprintf(numbered, sizeof numbered, "%.*s-%d%s", stem, name, copy, name + stem);
        kept = path_in(folder, numbered);
    }
    return kept;
}

static bool keep(Path *kept, const RunFolder *folder, const char *source, const char *name,
                 Error *error) {
    const Path kept_folder = path_in(folder->path, RUN_KEPT_FOLDER);
    FileMap content;
    if (!file_map(&content, source, error))
        return false;
    *kept = choose_kept_name(kept_folder.text, name, &content);
    bool ok = folder_create(kept_folder.text, error) &&
              (path_exists(kept->text) || link(source, kept->text) == 0
                   ? folder_sync_parent(kept->text, error)
                   : file_replace(kept->text, content.data, content.size, FILE_DURABLE, error));
    file_unmap(&content);
    return ok;
}

bool checkpoint_keep(Path *kept, const RunFolder *folder, int64_t step, Error *error) {
    const Path source = checkpoint_path(folder->path, step);
    return keep(kept, folder, source.text, path_name(source.text), error);
}

bool checkpoint_retire(Path *kept, const RunFolder *folder, const char *name, int64_t step,
                       Error *error) {
    const Path source = path_in(folder->path, name);
    char pattern[sizeof(RunFileName)];
    snprintf(pattern, sizeof pattern, "%.*s-" RUN_CHECKPOINT_PATTERN, (int)strcspn(name, "."),
             name);
    return keep(kept, folder, source.text, run_file_name(pattern, step).text, error) &&
           file_remove(source.text, error) && folder_sync_parent(source.text, error);
}

/* Chooses the file to carry on from, or to use as a model. Only damage is passed over: any other
 * failure may hide a good checkpoint, which a fall-back would go on to overwrite. */

enum { LISTING_ATTEMPTS = 10 };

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
        *tried = i;
        if (open_step(file, checkpoint_path(run_dir, list->steps[i]).text, list->steps[i], error))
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
        /* A running trainer may prune a checkpoint between our listing and opening it. */
        bool again = !ok && attempt < LISTING_ATTEMPTS &&
                     !path_exists(checkpoint_path(run_dir, list.steps[tried]).text);
        free(list.steps);
        if (!again)
            return ok;
    }
}

static bool set_aside(const char *run_dir, int64_t step, const Progress *progress, Error *error) {
    const Path path = checkpoint_path(run_dir, step);
    const Path aside =
        path_beside(path.text, run_file_name(RUN_CHECKPOINT_PATTERN DAMAGED_SUFFIX, step).text);
    if (rename(path.text, aside.text) != 0)
        return error_from_errno(error, "set aside", path.text);
    progress_notice(progress, NOTICE_WARNING, "the damaged checkpoint is set aside as %s",
                    aside.text);
    return true;
}

bool checkpoint_check_fresh_start(const char *run_dir, Error *error) {
    const Path best = path_in(run_dir, RUN_BEST_FILE);
    const Path model = path_exists(best.text) ? best : path_in(run_dir, RUN_MODEL_FILE);
    return !path_exists(model.text) ||
           error_set(error,
                     "%s has no checkpoint to carry on from, and a new run would overwrite "
                     "%s. Use another --model_name (with --init_checkpoint, to build on "
                     "that model), or --skip_restore to discard it.",
                     run_dir, model.text);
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
    const Path best = path_in(run_dir, RUN_BEST_FILE), final = path_in(run_dir, RUN_MODEL_FILE);
    if (path_exists(best.text)) {
        if (safetensors_open(file, best.text, error))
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
    if (path_exists(final.text))
        return safetensors_open(file, final.text, error);
    const Path namesake = path_in(RUNS_FOLDER, run_dir);
    if (ok && run_files_are_in(namesake.text))
        return error_set(error, "%s holds no model. Did you mean %s?", run_dir, namesake.text);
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
