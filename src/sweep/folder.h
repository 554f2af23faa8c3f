/* A sweep's folder, which any number of processes share. They meet through POSIX locks on the bytes
 * of one empty file, which end with a process however that ends. So a process has one Folder open
 * for a path, since closing another would drop its locks. */
#ifndef PARXL_SWEEP_FOLDER_H
#define PARXL_SWEEP_FOLDER_H

#include "parxl/base/progress.h"
#include "parxl/status/run_list.h"
#include "schedule.h"

/* The ledger and the schedule are those of the last read or write. */
typedef struct {
    char path[PATH_SIZE];
    int lock; /* or -1 */
    Ledger ledger;
    Schedule schedule;
} Folder;

/* It need not exist, and is not read yet. Its path leaves room for path_in() to all within it. */
Folder *folder_open(const char *path, Error *error);
void folder_free(Folder *folder);
/* Makes the folder if need be, and counts this process among those that work on it. */
bool folder_join(Folder *folder, Error *error);
/* Whether no other has joined. */
bool folder_is_ours_alone(const Folder *folder);

/* Without a file the ledger has no trials. */
bool folder_read_ledger(Ledger *ledger, const Folder *folder, Error *error);
/* The same for its own, and makes the schedule. */
bool folder_read(Folder *folder, Error *error);
/* Waits until nobody else changes the ledger, and reads it. End the change whatever the result. */
bool folder_begin_change(Folder *folder, Error *error);
bool folder_write(Folder *folder, Error *error);
void folder_end_change(const Folder *folder);

/* A process trains only a run that it has claimed. */
bool folder_claim(const Folder *folder, const char *run);
void folder_release(const Folder *folder, const char *run);
/* By another process. */
bool folder_is_claimed(const Folder *folder, const char *run);

/* Whether the user has resumed the run with other settings, so that it compares with none. */
bool folder_run_is_changed(const Folder *folder, const char *run);
/* Always false. `state` says what is wrong with the run. */
bool folder_refuse_run(const Folder *folder, const char *run, const char *state, Error *error);
#define CHANGED_OUTSIDE "was changed outside the sweep"
/* That of the run's newest checkpoint: -1 without one, and INT64_MAX if they cannot be listed. */
int64_t folder_saved_step(const Folder *folder, const char *run);
bool folder_has_begun(const Folder *folder, const char *run);
/* Frees the content. */
bool folder_replace(const Folder *folder, const char *name, Buffer *content, Error *error);
/* Adds a line to the log, and if asked to standard output. */
void folder_log(const Folder *folder, bool prints, NoticeLevel level, const char *format, ...)
    PRINTF_LIKE(4);

/* Removes the trial's runs. Kept checkpoints and the user's own files stay. */
bool folder_clear_trial(const Folder *folder, const Trial *trial, Error *error);
/* The same for all trials, and then the sweep's own files. */
bool folder_clear(Folder *folder, Error *error);

#endif
