#include "owned_files.h"

#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/store/safetensors.h"
#include "safetensors_format.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLEARING_MARKER "parxl.clearing"
#define SPOOL_FILE ".parxl-??????"

enum { MAX_PATTERNS = 16 };

/* A folder comes before the one that holds it. */
static const struct {
    const char *folder;
    const char *patterns[MAX_PATTERNS];
} PLACES[] = {
    {"/" RUN_CHECKPOINTS_FOLDER, {RUN_CHECKPOINT_PATTERN, RUN_CHECKPOINT_PATTERN DAMAGED_SUFFIX}},
    {"/" RUN_KEPT_FOLDER, {NULL}},
    {"/" RUN_PLOTS_FOLDER, {RUN_MIXTURE_PATTERN, RUN_CURVES_PLOT, RUN_SEARCH_PLOT}},
    {"/" RUN_EVENTS_FOLDER "/train", {RUN_EVENTS_PATTERN}},
    {"/" RUN_EVENTS_FOLDER "/valid", {RUN_EVENTS_PATTERN}},
    {"/" RUN_EVENTS_FOLDER "/test", {RUN_EVENTS_PATTERN}},
    {"/" RUN_EVENTS_FOLDER "/partial", {RUN_EVENTS_PATTERN}},
    {"/" RUN_EVENTS_FOLDER, {NULL}},
    {"",
     {RUN_CONFIG_FILE, RUN_BEST_FILE, RUN_MODEL_FILE, RUN_LOG_FILE, RUN_METRICS_FILE,
      RUN_TABLE_FILE, RUN_STATUS_FILE, RUN_REQUESTS_FILE, RUN_MANIFEST_FILE, RUN_CACHE_FILES}},
};

bool owned_folder_name(char run_dir[PATH_SIZE], const char *given, Error *error) {
    bool fits = path_format(run_dir, error, "%s", given);
    path_trim_slashes(run_dir);
    return fits;
}

static bool matches_any(const char *name, const char *const patterns[MAX_PATTERNS]) {
    for (int i = 0; i < MAX_PATTERNS && patterns[i]; i++)
        if (run_file_number(patterns[i], name) >= 0)
            return true;
    return false;
}

/* The tokenizer's spool has a name, made by mkstemp(), for an instant. */
static bool is_temporary(const char *name) {
    return path_has_suffix(name, FILE_TEMPORARY_SUFFIX) || fnmatch(SPOOL_FILE, name, 0) == 0;
}

typedef enum { NAMES_OF_A_RUN, TEMPORARY_NAMES } Names;
/* False ends the walk. */
typedef bool (*Visit)(const char *path, void *context, Error *error);

static bool walk(const char *run_dir, Names names, Visit visit, void *context, Error *error) {
    bool ok = true;
    for (size_t place = 0; ok && place < COUNT_OF(PLACES); place++) {
        char folder[PATH_SIZE];
        FolderList list = {0};
        ok = path_format(folder, error, "%s%s", run_dir, PLACES[place].folder) &&
             (!path_is_folder(folder) || folder_list(&list, folder, error));
        for (size_t i = 0; ok && i < list.count; i++) {
            const char *name = list.names[i];
            if (names == TEMPORARY_NAMES ? is_temporary(name)
                                         : matches_any(name, PLACES[place].patterns))
                ok = visit(path_in(folder, name).text, context, error);
        }
        folder_list_free(&list);
    }
    return ok;
}

/* parxl makes no symbolic links, so one is the user's whatever its name. */
static bool is_plain_file(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool owned_has_signature(const char *path) {
    Error ignored;
    FileMap map;
    if (!is_plain_file(path) || !file_map(&map, path, &ignored))
        return false;
    bool found = store_has_signature(map.data, map.size);
    file_unmap(&map);
    return found;
}

/* For a file under one of our names. Only files of tensors show who wrote them. */
static bool is_ours(const char *path) {
    if (!is_plain_file(path))
        return false;
    if (!path_has_suffix(path, ".safetensors") || owned_has_signature(path))
        return true;
    Error error;
    SafetensorsFile file;
    bool ours = safetensors_open(&file, path, &error) || error.kind == ERROR_DAMAGED;
    safetensors_close(&file);
    return ours;
}

static bool stop_at_signature(const char *path, void *found, Error *error) {
    (void)error;
    *(bool *)found = owned_has_signature(path);
    return !*(bool *)found;
}

bool owned_has_tensors(const char *run_dir) {
    Error ignored;
    bool found = false;
    walk(run_dir, NAMES_OF_A_RUN, stop_at_signature, &found, &ignored);
    return found;
}

static bool stop_at_first(const char *path, void *first, Error *error) {
    path_format(first, error, "%s", path);
    return false;
}

bool owned_find_name(char path[PATH_SIZE], const char *run_dir) {
    Error ignored;
    path[0] = '\0';
    walk(run_dir, NAMES_OF_A_RUN, stop_at_first, path, &ignored);
    return path[0] != '\0';
}

typedef struct {
    char real_path[PATH_SIZE];
    bool is_found;
} Search;

static bool stop_at_match(const char *path, void *context, Error *error) {
    (void)error;
    Search *search = context;
    char real_path[PATH_SIZE];
    search->is_found =
        realpath(path, real_path) && strcmp(real_path, search->real_path) == 0 && is_ours(path);
    return !search->is_found;
}

bool owned_includes(const char *run_dir, const char *path) {
    Error ignored;
    Search search = {0};
    if (realpath(path, search.real_path))
        walk(run_dir, NAMES_OF_A_RUN, stop_at_match, &search, &ignored);
    return search.is_found;
}

static bool remove_if_ours(const char *path, void *context, Error *error) {
    (void)context;
    return !is_ours(path) || file_remove(path, error);
}

bool owned_remove_temporaries(const char *run_dir, Error *error) {
    return walk(run_dir, TEMPORARY_NAMES, remove_if_ours, NULL, error);
}

static bool refuse_foreign_tensors(const char *path, void *context, Error *error) {
    (void)context;
    return !path_has_suffix(path, ".safetensors") || is_ours(path) ||
           error_set(error, "parxl did not write %s, and a new run needs that name. Move it away.",
                     path);
}

/* Removes the folders that are empty now, and flushes the others. */
static bool settle_folders(const char *run_dir, Error *error) {
    for (size_t place = 0; place < COUNT_OF(PLACES); place++) {
        char folder[PATH_SIZE];
        if (!path_format(folder, error, "%s%s/", run_dir, PLACES[place].folder))
            return false;
        if (PLACES[place].folder[0])
            rmdir(folder);
        if (path_is_folder(folder) && !folder_sync_parent(folder, error))
            return false;
    }
    return true;
}

bool owned_is_clearing(const char *run_dir) {
    return path_exists(path_in(run_dir, CLEARING_MARKER).text);
}

/* The marker is empty, so that this works on a full disk. */
bool owned_clear(const char *run_dir, Error *error) {
    const Path marker = path_in(run_dir, CLEARING_MARKER);
    return walk(run_dir, NAMES_OF_A_RUN, refuse_foreign_tensors, NULL, error) &&
           file_replace(marker.text, "", 0, FILE_DURABLE, error) &&
           walk(run_dir, NAMES_OF_A_RUN, remove_if_ours, NULL, error) &&
           owned_remove_temporaries(run_dir, error) && settle_folders(run_dir, error) &&
           file_remove(marker.text, error) && folder_sync_parent(marker.text, error);
}
