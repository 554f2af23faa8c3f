/* The lock is a POSIX record lock on an empty file that stays in the folder. The kernel names its
 * holder and ends it with the process, so nothing is written and nothing goes stale. */
#include "parxl/store/run_folder.h"

#include "owned_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { LOCK_ATTEMPTS = 100 };

static const struct flock WHOLE_FILE = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

static bool is_locked_by_other(pid_t *pid, int fd) {
    struct flock lock = WHOLE_FILE;
    bool locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    *pid = locked && lock.l_pid > 0 ? lock.l_pid : 0;
    return locked;
}

bool run_folder_holder(pid_t *pid, const char *path) {
    *pid = 0;
    int fd = open(path_in(path, RUN_LOCK_FILE).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = is_locked_by_other(pid, fd);
    close(fd);
    return locked;
}

static bool refuse_second_trainer(const char *run_dir, pid_t pid, Error *error) {
    if (pid)
        error_set(error, "process %ld", (long)pid);
    else
        error_set(error, "on another machine or in another container");
    return error_set(error,
                     "another parxl (%s) is already training in %s. Follow it with `parxl watch`, "
                     "stop it, or give this run another --model_name or --run_dir.",
                     error->message, run_dir);
}

/* Returns the locked file, or -1. It tries again if the holder lets go before it can be named, or
 * if it undid the folder and so left us a lock on a file without a name. */
static int take_lock(const char *run_dir, Error *error) {
    const Path path = path_in(run_dir, RUN_LOCK_FILE);
    pid_t pid = 0;
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0) {
            error_from_errno(error, "write in the run folder", run_dir);
            return -1;
        }
        bool taken = fcntl(fd, F_SETLK, &WHOLE_FILE) == 0;
        int cause = errno;
        if (taken && path_leads_to(path.text, fd))
            return fd;
        bool held = !taken && is_locked_by_other(&pid, fd);
        close(fd);
        if (held)
            break;
        if (!taken && cause != EACCES && cause != EAGAIN) {
            error_set(error, "cannot lock %s: %s. Use a --run_dir on a file system with locks.",
                      path.text, strerror(cause));
            return -1;
        }
    }
    refuse_second_trainer(run_dir, pid, error);
    return -1;
}

/* Cuts the last part off a path. False if it has only one. */
static bool go_up(char *path) {
    char *slash = strrchr(path, '/');
    while (slash && slash > path && slash[-1] == '/')
        slash--;
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

static int count_missing_folders(const RunFolder *folder) {
    char path[PATH_SIZE];
    memcpy(path, folder->path, sizeof path);
    int missing = 0;
    for (bool more = true; more && !path_exists(path); more = go_up(path))
        missing++;
    return missing;
}

/* rmdir() spares any that has been given content since. */
static void remove_made_folders(const RunFolder *folder) {
    char path[PATH_SIZE];
    memcpy(path, folder->path, sizeof path);
    for (int i = 0; i < folder->made_folders; i++) {
        rmdir(path);
        go_up(path);
    }
}

static bool check_writable(const char *path, Error *error) {
    return folder_create(path, error) &&
           (access(path, W_OK | X_OK) == 0 || error_from_errno(error, "write in the folder", path));
}

/* Sets is_new, and refuses a folder where a new run would overwrite somebody's files. */
static bool check_owner(RunFolder *folder, Error *error) {
    char taken[PATH_SIZE];
    if (path_exists(path_in(folder->path, SWEEP_LOCK_FILE).text))
        return error_usage(error,
                           "%s holds a sweep or a search, which `parxl sweep` or `parxl search` "
                           "carries on. A run needs a --run_dir of its own.",
                           folder->path);
    /* In this order, because a trainer that starts now makes its lock before any other file. */
    bool has_our_names = owned_find_name(taken, folder->path);
    folder->is_new =
        !path_exists(path_in(folder->path, RUN_LOCK_FILE).text) && !owned_has_tensors(folder->path);
    return !folder->is_new || !has_our_names ||
           error_set(error,
                     "%s is not a run folder, and a run there would overwrite %s. Move that file, "
                     "or use another --run_dir.",
                     folder->path, taken);
}

static bool tidy(const char *run_dir, Error *error) {
    return owned_is_clearing(run_dir) ? owned_clear(run_dir, error)
                                      : owned_remove_temporaries(run_dir, error);
}

bool run_folder_open(RunFolder *folder, const char *path, Error *error) {
    *folder = (RunFolder){0};
    if (!path[0])
        return error_usage(error, "the run folder has no name. Give one with --run_dir.");
    if (!owned_folder_name(folder->path, path, error))
        return false;
    const Path checkpoints = path_in(folder->path, RUN_CHECKPOINTS_FOLDER);
    folder->made_folders = count_missing_folders(folder);
    if (!check_writable(folder->path, error) ||
        (path_exists(checkpoints.text) && !check_writable(checkpoints.text, error)) ||
        !check_owner(folder, error) || (folder->lock = take_lock(folder->path, error)) < 0) {
        remove_made_folders(folder);
        return false;
    }
    folder->is_open = true;
    if (tidy(folder->path, error))
        return true;
    run_folder_undo(folder);
    return false;
}

void run_folder_close(RunFolder *folder) {
    if (folder->is_open)
        close(folder->lock);
    folder->is_open = false;
}

void run_folder_undo(RunFolder *folder) {
    const Path lock = path_in(folder->path, RUN_LOCK_FILE);
    if (folder->is_open && folder->is_new && !owned_has_tensors(folder->path) &&
        path_leads_to(lock.text, folder->lock) && owned_clear(folder->path, &(Error){0})) {
        unlink(lock.text);
        remove_made_folders(folder);
    }
    run_folder_close(folder);
}

bool run_folder_clear(RunFolder *folder, Error *error) {
    return run_folder_hold(folder, error) && owned_clear(folder->path, error);
}

bool run_folder_would_clear(const RunFolder *folder, const char *path) {
    return folder->is_open && owned_includes(folder->path, path);
}

bool run_folder_hold(RunFolder *folder, Error *error) {
    const Path path = path_in(folder->path, RUN_LOCK_FILE);
    if (path_leads_to(path.text, folder->lock))
        return true;
    if (path_exists(path.text))
        return error_set(error,
                         "%s was replaced by another run's folder. Put this run's folder back.",
                         folder->path);
    int lock = folder_create(folder->path, error) ? take_lock(folder->path, error) : -1;
    if (lock < 0)
        return false;
    close(folder->lock);
    folder->lock = lock;
    return true;
}
