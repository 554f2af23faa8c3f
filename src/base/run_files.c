#include "parxl/base/run_files.h"

#include "parxl/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

RunFileName run_file_name(const char *pattern, int64_t number) {
    int before = (int)strcspn(pattern, "#"), digits = (int)strspn(pattern + before, "#");
    RunFileName name;
    if (digits == 0)
        snprintf(name.text, sizeof name.text, "%s", pattern);
    else
        snprintf(name.text, sizeof name.text, "%.*s%0*" PRId64 "%s", before, pattern, digits,
                 number, pattern + before + digits);
    return name;
}

int64_t run_file_number(const char *pattern, const char *name) {
    size_t before = strcspn(pattern, "#");
    if (strncmp(name, pattern, before) != 0)
        return -1;
    int64_t number = strtoll(name + before, NULL, 10);
    /* The largest is left out, so that a caller may add 1. */
    bool is_ours =
        number >= 0 && number < INT64_MAX && strcmp(run_file_name(pattern, number).text, name) == 0;
    return is_ours ? number : -1;
}

bool run_files_are_in(const char *folder) {
    static const char *const MARKS[] = {RUN_LOCK_FILE, SWEEP_LOCK_FILE, RUN_CACHE_FILES};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (path_exists(path_in(folder, MARKS[i]).text))
            return true;
    return false;
}

bool run_check_bare_name(const char *name, Error *error) {
    const Path folder = path_in(RUNS_FOLDER, name);
    return path_exists(name) || !run_files_are_in(folder.text) ||
           error_set(error, "%s does not exist. Did you mean %s?", name, folder.text);
}

/* Leaves the folder that holds the path's last part. */
static void go_up(char *path) {
    char *name = path + (path_name(path) - path);
    if (name == path)
        *name++ = '.';
    *name = '\0';
    path_trim_slashes(path);
}

bool run_stem_of_model(char stem[PATH_SIZE], const char *model, Error *error) {
    static const char SUFFIX[] = ".safetensors";
    if (!path_format(stem, error, "%s", model))
        return false;
    path_trim_slashes(stem);
    const char *name = path_name(stem);
    bool is_checkpoint = run_file_number(RUN_CHECKPOINT_PATTERN, name) >= 0;
    if (is_checkpoint || strcmp(name, RUN_BEST_FILE) == 0 || strcmp(name, RUN_MODEL_FILE) == 0)
        go_up(stem);
    else if (path_has_suffix(name, SUFFIX))
        stem[strlen(stem) - strlen(SUFFIX)] = '\0';
    name = path_name(stem);
    if (is_checkpoint &&
        (strcmp(name, RUN_CHECKPOINTS_FOLDER) == 0 || strcmp(name, RUN_KEPT_FOLDER) == 0))
        go_up(stem);

    name = path_name(stem);
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        return true;
    char real[PATH_SIZE];
    return realpath(stem, real) ? path_format(stem, error, "%s", real)
                                : error_from_errno(error, "read", model);
}
