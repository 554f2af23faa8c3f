#include "folder.h"

#include "parxl/base/checksum.h"
#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/status/log_line.h"
#include "parxl/store/checkpoints.h"
#include "parxl/sweep/sweep.h"
#include "search.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEDGER_SIZE_LIMIT = 1 << 24, READER_WAIT_MILLISECONDS = 100 };
/* The bytes of the lock. A run's follows from its name. */
enum { LEDGER_BYTE, MEMBERS_BYTE, FIRST_RUN_BYTE };

static bool set_lock(const Folder *folder, int command, short type, off_t byte) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(folder->lock, command, &lock) == 0;
}

static bool is_locked(const Folder *folder, off_t byte) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(folder->lock, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static off_t byte_of(const char *run) {
    return FIRST_RUN_BYTE + (crc32c(0, run, strlen(run)) >> 2);
}

bool folder_path(char path[PATH_SIZE], const Folder *folder, const char *name, Error *error) {
    return path_format(path, error, "%s/%s", folder->path, name);
}

bool sweep_is_in(const char *folder) {
    char path[PATH_SIZE];
    Error unused;
    return path_format(path, &unused, "%s/" SWEEP_LEDGER_FILE, folder) && path_exists(path) &&
           path_format(path, &unused, "%s/" SWEEP_LOCK_FILE, folder) && path_exists(path);
}

Folder *folder_open(const char *path, Error *error) {
    char lock[PATH_SIZE];
    Folder *folder = calloc(1, sizeof *folder);
    if (!folder)
        error_out_of_memory(error, "the sweep");
    if (!folder || !path_format(folder->path, error, "%s", path) ||
        !folder_path(lock, folder, SWEEP_LOCK_FILE, error)) {
        free(folder);
        return NULL;
    }
    path_trim_slashes(folder->path);
    folder->lock = open(lock, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (folder->lock < 0)
        folder->lock = open(lock, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return folder;
}

void folder_free(Folder *folder) {
    if (folder && folder->lock >= 0)
        close(folder->lock);
    free(folder);
}

bool folder_join(Folder *folder, Error *error) {
    char lock[PATH_SIZE];
    if (!folder_path(lock, folder, SWEEP_LOCK_FILE, error) || !folder_create(folder->path, error))
        return false;
    if (folder->lock < 0)
        folder->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock < 0)
        return error_from_errno(error, "write", lock);
    return set_lock(folder, F_SETLK, F_RDLCK, MEMBERS_BYTE) ||
           error_set(error, "cannot lock %s: %s. Use a --run_dir on a file system with locks.",
                     lock, strerror(errno));
}

bool folder_is_ours_alone(const Folder *folder) {
    return !is_locked(folder, MEMBERS_BYTE);
}

bool folder_read(Folder *folder, Error *error) {
    char path[PATH_SIZE];
    Buffer text = {0};
    folder->ledger.count = folder->schedule.task_count = 0;
    folder->schedule.winner = -1;
    if (!folder_path(path, folder, SWEEP_LEDGER_FILE, error))
        return false;
    if (!path_exists(path))
        return true;
    file_limit_readers(path);
    bool ok = file_read(&text, path, LEDGER_SIZE_LIMIT, error) &&
              (ledger_parse(&folder->ledger, buffer_text(&text)) ||
               error_set(error,
                         "%s is damaged, or from a newer parxl. Remove it, and the first command "
                         "will go by the runs.",
                         path));
    buffer_free(&text);
    if (ok)
        schedule_make(&folder->schedule, &folder->ledger);
    return ok;
}

bool folder_begin_change(Folder *folder, Error *error) {
    while (!set_lock(folder, F_SETLKW, F_WRLCK, LEDGER_BYTE))
        if (errno != EINTR)
            return error_set(error, "cannot change the sweep in %s: %s.", folder->path,
                             strerror(errno == EBADF ? EACCES : errno));
    return folder_read(folder, error);
}

void folder_end_change(const Folder *folder) {
    set_lock(folder, F_SETLK, F_UNLCK, LEDGER_BYTE);
}

bool folder_replace(const Folder *folder, const char *name, Buffer *content, Error *error) {
    char path[PATH_SIZE];
    bool ok =
        folder_path(path, folder, name, error) &&
        (content->failed ? error_out_of_memory(error, path)
                         : file_replace(path, content->data, content->size, FILE_DURABLE, error));
    buffer_free(content);
    return ok;
}

bool folder_write(Folder *folder, Error *error) {
    Ledger *ledger = &folder->ledger;
    Schedule *schedule = &folder->schedule;
    schedule_make(schedule, ledger);
    if (schedule->winner < 0 ||
        strcmp(
            ledger->winner_run,
            ledger_run_name(ledger, &ledger->trials[schedule->winner], schedule->best_run).text) !=
            0)
        ledger->winner_run[0] = '\0';
    const char *states[MAX_TRIALS];
    for (int i = 0; i < ledger->count; i++)
        states[i] = fate_name(schedule->standings[i].fate);
    Buffer text = {0};
    ledger_format(&text, ledger, states);
    if (!folder_replace(folder, SWEEP_LEDGER_FILE, &text, error))
        return false;
    if (!ledger->is_search || !schedule->standings[0].runs)
        return true;
    search_format(&text, ledger, schedule);
    return folder_replace(folder, SEARCH_RESULT_FILE, &text, error);
}

bool folder_claim(const Folder *folder, const char *run) {
    return set_lock(folder, F_SETLK, F_WRLCK, byte_of(run));
}

void folder_release(const Folder *folder, const char *run) {
    set_lock(folder, F_SETLK, F_UNLCK, byte_of(run));
}

bool folder_is_claimed(const Folder *folder, const char *run) {
    return is_locked(folder, byte_of(run));
}

bool folder_has_begun(const Folder *folder, const char *run) {
    char path[PATH_SIZE];
    CheckpointList list = {0};
    Error unused;
    bool has_begun = folder_path(path, folder, run, &unused) &&
                     checkpoint_list(&list, path, &unused) && list.count;
    free(list.steps);
    return has_begun;
}

/* One write each, so that the lines of several processes stay whole. A failure costs only the line,
 * and so does an output that nobody reads. */
void folder_log(const Folder *folder, bool prints, NoticeLevel level, const char *line) {
    char path[PATH_SIZE];
    Error unused;
    Buffer text = {0};
    log_line_stamp(&text, clock_wall_seconds());
    size_t stamp = text.size;
    buffer_printf(&text, "%s", level == NOTICE_WARNING ? WARNING_PREFIX : "");
    buffer_append_line(&text, line, strlen(line));
    int fd = folder_path(path, folder, SWEEP_LOG_FILE, &unused)
                 ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666)
                 : -1;
    if (fd >= 0) {
        file_write_all(fd, text.data, text.size);
        close(fd);
    }
    if (prints && !text.failed &&
        poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, READER_WAIT_MILLISECONDS) > 0)
        file_write_all(STDOUT_FILENO, text.data + stamp, text.size - stamp);
    buffer_free(&text);
}

static bool clear_run(const char *path, Error *error) {
    RunFolder run = {0};
    char lock[PATH_SIZE];
    bool ok = path_format(lock, error, "%s/" RUN_LOCK_FILE, path) &&
              run_folder_open(&run, path, error) && run_folder_clear(&run, error);
    if (ok && unlink(lock) == 0)
        rmdir(path);
    run_folder_close(&run);
    return ok;
}

bool folder_clear_trial(const Folder *folder, const Trial *trial, Error *error) {
    char path[PATH_SIZE];
    size_t length = strlen(trial->name);
    const char *ending = ledger_is_supernet(&folder->ledger, trial) ? "" : "-seed#";
    FolderList names = {0};
    bool ok = folder_list(&names, folder->path, error);
    for (size_t i = 0; ok && i < names.count; i++)
        if (strncmp(names.names[i], trial->name, length) == 0 &&
            run_file_number(ending, names.names[i] + length) >= 0)
            ok = folder_path(path, folder, names.names[i], error) &&
                 (!run_files_are_in(path) || clear_run(path, error));
    folder_list_free(&names);
    return ok;
}

/* The ledger says which runs are the sweep's own, so it goes last. It loses its scores first, so
 * that a kill leaves no score without its run. */
bool folder_clear(Folder *folder, Error *error) {
    static const char *const FILES[] = {RUN_BEST_FILE,      SWEEP_PLOT_FILE, SEARCH_PLOT_FILE,
                                        SEARCH_RESULT_FILE, SWEEP_LOG_FILE,  SWEEP_LEDGER_FILE};
    Ledger *ledger = &folder->ledger;
    char path[PATH_SIZE];
    for (int i = 0; i < ledger->count; i++)
        trial_forget_results(&ledger->trials[i]);
    bool ok = ledger->count == 0 || folder_write(folder, error);
    for (int i = 0; ok && i < ledger->count; i++)
        ok = folder_clear_trial(folder, &ledger->trials[i], error);
    for (size_t i = 0; ok && ledger->count > 0 && i < COUNT_OF(FILES); i++)
        ok = folder_path(path, folder, FILES[i], error) &&
             (unlink(path) == 0 || errno == ENOENT || error_from_errno(error, "remove", path));
    ledger->count = 0;
    return ok;
}
