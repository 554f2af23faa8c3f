/* A run folder and its lock. Nothing here changes a file that parxl did not write. */
#ifndef PARXL_STORE_RUN_FOLDER_H
#define PARXL_STORE_RUN_FOLDER_H

#include "parxl/base/file.h"
#include "parxl/base/run_files.h"

#include <sys/types.h>

/* Held by one trainer. Zeroed, it is closed. */
typedef struct {
    char path[PATH_SIZE]; /* as given, without trailing slashes */
    bool is_open;
    bool is_new;      /* it held no run before run_folder_open() */
    int made_folders; /* how many of the path's last parts run_folder_open() made */
    int lock;
    size_t checkpoints; /* at most so many are there; 0 until they have been counted */
} RunFolder;

/* Makes the folder if need be, locks it, and removes what a killed trainer left half done. A run
 * that ended in order is left as it is. Refuses a file, a folder that is not writable, one that
 * another trainer holds (naming its process id), and one that is no run's but has files under our
 * names. The lock ends with the process, however that ends. */
bool run_folder_open(RunFolder *folder, const char *path, Error *error);
void run_folder_close(RunFolder *folder);
/* Closes it after a failed start-up, and if it is new and has no checkpoint yet, removes our files
 * and the folders that were made for it. Close the log and the other writers first. */
void run_folder_undo(RunFolder *folder);

/* For --skip_restore: removes the files that parxl wrote, but for kept/. After a kill the old run
 * is whole, or the next run_folder_open() finishes the job. Call it once the new run's settings
 * and inputs are known to be good, and before the log is opened. Mapped files stay readable. */
bool run_folder_clear(RunFolder *folder, Error *error);
/* Whether that would remove the file to which `path` leads. False for a folder that is closed. */
bool run_folder_would_clear(const RunFolder *folder, const char *path);

/* Makes sure that the path still leads to the folder that we hold. One that was removed is made
 * and locked again; one that another run has taken since is refused. */
bool run_folder_hold(RunFolder *folder, Error *error);

/* Whether a trainer holds the folder. *pid is its process id, or 0 if it runs on another machine or
 * in another container. This takes no lock and writes nothing. The holder itself must not ask:
 * POSIX would drop its lock. */
bool run_folder_holder(pid_t *pid, const char *path);

#endif
