/* One process's part of a sweep: it takes the next free task, trains it and notes the score. */
#ifndef PARXL_SWEEP_JOB_H
#define PARXL_SWEEP_JOB_H

#include "folder.h"
#include "parxl/status/requests.h"
#include "parxl/status/view.h"

#include <sys/types.h>

/* What the jobs of one command share, in memory that all of their processes map. */
typedef struct {
    Requests requests;
    atomic_bool is_headless, has_told_time, has_failed;
    atomic_int phase, percent; /* of a run that has not made its first step; else PHASE_TRAINING */
    Error error;               /* of the first that failed */
} Crew;

typedef struct {
    Folder *folder;
    const Settings *command;
    Crew *crew;
    double deadline; /* as clock_seconds(), or INFINITY */
    pid_t parent;    /* the job ends with it; 0 for none */
} JobSpec;

/* Until the sweep is over or is stopped. A failure stops the crew, and is left with it. */
void job_run(const JobSpec *spec);

/* Sets up each wanted run beside the folder's own and removes it again, so that a mistake shows
 * before --skip_restore removes anything. Not for a pipe, which can be read only once. */
bool job_rehearse(const Folder *folder, const Ledger *wanted, Error *error);

/* That the whole run takes at its present speed; NaN if unknown. */
double job_run_seconds(const Status *status);
/* The first run that has the trial's tokens, or an empty name. */
RunName job_find_data(const Folder *folder, const Trial *trial);
/* The settings that a run has stored. */
bool job_read_settings(Settings *settings, const Folder *folder, const char *run, Error *error);

#endif
