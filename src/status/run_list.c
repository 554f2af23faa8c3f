#include "parxl/status/run_list.h"

#include "parxl/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEVELS = 2 }; /* runs/ may hold a search, which holds runs */

bool run_has_file(const char *folder, const char *name) {
    return path_exists(path_in(folder, name).text);
}

static bool add_run(RunList *list, const char *folder, Error *error) {
    struct stat info;
    if (stat(folder, &info) != 0)
        return error_from_errno(error, "read", folder);
    for (const ListedRun *run = list->runs; run && run < list->runs + list->count; run++)
        if ((run->device == info.st_dev && run->inode == info.st_ino) || !strcmp(run->path, folder))
            return true;
    if (list->count == RUN_LIST_LIMIT)
        return error_set(error, "there are more than %d runs, counting %s. Name fewer.",
                         RUN_LIST_LIMIT, folder);
    if (!list->runs)
        list->runs = memory_array(RUN_LIST_LIMIT, sizeof *list->runs);
    char *path = list->runs ? strdup(folder) : NULL;
    if (!path)
        return error_out_of_memory(error, "the list of runs");
    path_trim_slashes(path);
    list->runs[list->count++] = (ListedRun){path, info.st_dev, info.st_ino};
    return true;
}

/* Counts in `found`. Any program may have a config.json or a metrics.jsonl, so either alone makes a
 * run only of a folder that the user named. */
/* NOLINTNEXTLINE(misc-no-recursion): LEVELS bounds it */
static bool add_runs(RunList *list, int *found, const char *folder, int level, Error *error) {
    bool has_rows = run_has_file(folder, RUN_METRICS_FILE),
         has_config = run_has_file(folder, RUN_CONFIG_FILE);
    bool is_run = run_has_file(folder, RUN_LOCK_FILE) ||
                  (level == 0 ? has_rows || has_config : has_rows && has_config);
    int before = *found;
    FolderList names = {0};
    bool ok = (is_run && has_rows) || level == LEVELS || access(folder, R_OK | X_OK) != 0 ||
              !path_is_folder(folder) || folder_list(&names, folder, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        char path[PATH_SIZE];
        ok = path_format(path, error, path_has_suffix(folder, "/") ? "%s%s" : "%s/%s", folder,
                         names.names[i]) &&
             (names.names[i][0] == '.' || !path_is_folder(path) ||
              add_runs(list, found, path, level + 1, error));
    }
    folder_list_free(&names);
    if (!ok || !is_run || *found > before)
        return ok;
    ++*found;
    return add_run(list, folder, error);
}

bool run_list_add(RunList *list, const char *folder, Error *error) {
    int found = 0;
    if (!run_check_bare_name(folder, error))
        return false;
    if (access(folder, R_OK) != 0)
        return error_from_errno(error, "read", folder);
    return add_runs(list, &found, folder, 0, error) &&
           (found > 0 ||
            error_set(error,
                      "%s is not a run folder, and holds none. Name the folder that "
                      "holds " RUN_CONFIG_FILE ", such as runs/NAME, or the one above it.",
                      folder));
}

void run_list_free(RunList *list) {
    for (int i = 0; i < list->count; i++)
        free(list->runs[i].path);
    free(list->runs);
    *list = (RunList){0};
}
