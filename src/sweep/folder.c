#include "folder.h"

#include "parts.h"
#include "parxl/base/checksum.h"
#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/status/log_line.h"
#include "parxl/store/checkpoints.h"
#include "parxl/sweep/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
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

bool sweep_is_in(const char *folder) {
    return run_has_file(folder, SWEEP_LEDGER_FILE) && run_has_file(folder, SWEEP_LOCK_FILE);
}

bool sweep_has_winner(const char *path) {
    Error unused;
    Folder *folder = folder_open(path, &unused);
    bool has_winner = folder && folder_read(folder, &unused) && folder->ledger.winner_run[0];
    folder_free(folder);
    return has_winner;
}

Folder *folder_open(const char *path, Error *error) {
    bool has_room = strlen(path) < PATH_SIZE - 2 * sizeof(RunName) ||
                    error_usage(error, "the path is too long. Use a shorter one than %s", path);
    Folder *folder = has_room ? calloc(1, sizeof *folder) : NULL;
    if (has_room && !folder)
        error_out_of_memory(error, "the sweep");
    if (!folder)
        return NULL;
    memcpy(folder->path, path, strlen(path));
    path_trim_slashes(folder->path);
    Path lock = path_in(path, SWEEP_LOCK_FILE);
    folder->lock = open(lock.text, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (folder->lock < 0)
        folder->lock = open(lock.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return folder;
}

void folder_free(Folder *folder) {
    if (folder && folder->lock >= 0)
        close(folder->lock);
    free(folder);
}

bool folder_join(Folder *folder, Error *error) {
    Path lock = path_in(folder->path, SWEEP_LOCK_FILE);
    if (!folder_create(folder->path, error))
        return false;
    if (folder->lock < 0)
        folder->lock = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock < 0)
        return error_from_errno(error, "write", lock.text);
    return set_lock(folder, F_SETLK, F_RDLCK, MEMBERS_BYTE) ||
           error_set(error, "cannot lock %s: %s. Use a --run_dir on a file system with locks.",
                     lock.text, strerror(errno));
}

bool folder_is_ours_alone(const Folder *folder) {
    return !is_locked(folder, MEMBERS_BYTE);
}

bool folder_read_ledger(Ledger *ledger, const Folder *folder, Error *error) {
    Path path = path_in(folder->path, SWEEP_LEDGER_FILE);
    Buffer text = {0};
    ledger->count = 0;
    bool ok = !path_exists(path.text) ||
              (file_read(&text, path.text, LEDGER_SIZE_LIMIT, error) &&
               (ledger_parse(ledger, buffer_text(&text)) ||
                error_set(error,
                          "%s is damaged, or from a newer parxl. Remove it, and the first command "
                          "will go by the runs.",
                          path.text)));
    buffer_free(&text);
    return ok;
}

bool folder_read(Folder *folder, Error *error) {
    file_limit_readers(path_in(folder->path, SWEEP_LEDGER_FILE).text);
    folder->schedule.task_count = 0;
    folder->schedule.winner = -1;
    bool ok = folder_read_ledger(&folder->ledger, folder, error);
    if (folder->ledger.count > 0)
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
    bool ok = content->failed ? error_out_of_memory(error, name)
                              : file_replace(path_in(folder->path, name).text, content->data,
                                             content->size, FILE_DURABLE, error);
    buffer_free(content);
    return ok;
}

bool folder_write(Folder *folder, Error *error) {
    Ledger *ledger = &folder->ledger;
    Schedule *schedule = &folder->schedule;
    schedule_make(schedule, ledger);
    const Trial *winner = &ledger->trials[MAX(schedule->winner, 0)];
    if (schedule->winner >= 0 &&
        strcmp(ledger->winner_run, ledger_run_name(ledger, winner, schedule->best_run).text) != 0)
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

int64_t folder_saved_step(const Folder *folder, const char *run) {
    CheckpointList list = {0};
    Error unused;
    int64_t step = !checkpoint_list(&list, path_in(folder->path, run).text, &unused) ? INT64_MAX
                   : list.count ? list.steps[list.count - 1]
                                : -1;
    free(list.steps);
    return step;
}

bool folder_run_is_changed(const Folder *folder, const char *run) {
    SafetensorsFile file = {0};
    Error unused;
    bool found = false;
    checkpoint_open_newest(&file, &found, path_in(folder->path, run).text, NULL, &unused);
    bool is_changed = found && safetensors_metadata(&file, "revised");
    safetensors_close(&file);
    return is_changed;
}

bool folder_refuse_run(const Folder *folder, const char *run, const char *state, Error *error) {
    return error_set(error,
                     "%s/%s %s, so the sweep cannot use it. Drop its trial in parxl watch. Or, to "
                     "train it again, move that run and " SWEEP_LEDGER_FILE
                     " away, and give the first command.",
                     folder->path, run, state);
}

bool folder_has_begun(const Folder *folder, const char *run) {
    int64_t step = folder_saved_step(folder, run);
    return step >= 0 && step < INT64_MAX;
}

/* One write each, so that the lines of several processes stay whole. A failure costs only the line,
 * and so does an output that nobody reads. */
void folder_log(const Folder *folder, bool prints, NoticeLevel level, const char *format, ...) {
    char line[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    Buffer text = {0};
    size_t stamp = log_line_format(&text, clock_wall_seconds(), level, line, strlen(line));
    int fd = open(path_in(folder->path, SWEEP_LOG_FILE).text,
                  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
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
    if (!run_files_are_in(path))
        return true;
    bool ok = run_folder_open(&run, path, error) && run_folder_clear(&run, error);
    if (ok && unlink(path_in(path, RUN_LOCK_FILE).text) == 0)
        rmdir(path);
    run_folder_close(&run);
    return ok;
}

bool folder_clear_trial(const Folder *folder, const Trial *trial, Error *error) {
    size_t length = strlen(trial->name);
    const char *ending = ledger_is_supernet(&folder->ledger, trial) ? "" : "-seed#";
    FolderList names = {0};
    bool ok = folder_list(&names, folder->path, error);
    for (size_t i = 0; ok && i < names.count; i++)
        if (strncmp(names.names[i], trial->name, length) == 0 &&
            run_file_number(ending, names.names[i] + length) >= 0)
            ok = clear_run(path_in(folder->path, names.names[i]).text, error);
    folder_list_free(&names);
    return ok;
}

/* The ledger says which runs are the sweep's own, so it goes last. It loses its scores first, so
 * that a kill leaves no score without its run. */
bool folder_clear(Folder *folder, Error *error) {
    static const char *const FILES[] = {RUN_BEST_FILE,      SWEEP_PLOT_FILE, SEARCH_PLOT_FILE,
                                        SEARCH_RESULT_FILE, SWEEP_LOG_FILE,  SWEEP_LEDGER_FILE};
    Ledger *ledger = &folder->ledger;
    for (int i = 0; i < ledger->count; i++)
        trial_forget_results(&ledger->trials[i]);
    ledger->winner_run[0] = '\0';
    bool ok = ledger->count == 0 || folder_write(folder, error);
    for (int i = 0; ok && i < ledger->count; i++)
        ok = folder_clear_trial(folder, &ledger->trials[i], error);
    for (size_t i = 0; ok && ledger->count > 0 && i < COUNT_OF(FILES); i++) {
        Path path = path_in(folder->path, FILES[i]);
        ok = unlink(path.text) == 0 || errno == ENOENT ||
             error_from_errno(error, "remove", path.text);
    }
    ledger->count = 0;
    return ok;
}
