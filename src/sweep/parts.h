/* The stages of a sweep, from its flags to its verdict. */
#ifndef PARXL_SWEEP_PARTS_H
#define PARXL_SWEEP_PARTS_H

#include "folder.h"
#include "parxl/sweep/sweep.h"
#include "parxl/train/run.h"

#include <sys/types.h>

/* grid.c: from --try to a ledger's trials */

/* Fills a ledger that has its shared flags and no trials, with all combinations of their
 * lists or a sample of them. Without lists it makes some. Each combination is checked, as far as
 * that can be done without the data. */
bool grid_fill(Ledger *ledger, Error *error);
/* Adds a trial with new values. If its name is taken, a checksum of them tells the two apart. */
Trial *grid_enter(Ledger *ledger, const char *name, const char *const *values);
/* Fails if a model that the trial starts or learns from is no longer as it was. */
bool grid_check_models(const Ledger *ledger, const Trial *trial, Error *error);

/* search.c: `parxl search` as a sweep over --architecture, whose values a supernet proposes */

#define SEARCH_SUPERNET_RUN "supernet"
#define FROM_SUPERNET "the search"

bool search_check_flags(const Settings *flags, Error *error);
/* Fills a new ledger with the supernet, and with the stacks of a search.json in `folder`. */
bool search_start(Ledger *ledger, const char *folder, Error *error);
/* For a new supernet. */
void search_keep_undecided(Settings *flags);
/* Adds the best few of its stacks and the hand-made ones, and takes its flags for them. */
void search_enter_stacks(Ledger *ledger, const RunOutcome *supernet);
/* Whether the verdict is measured against this stack. */
bool search_is_yardstick(const Trial *trial);
/* search.json. */
void search_format(Buffer *text, const Ledger *ledger, const Schedule *schedule);

/* opening.c: what a command does to a sweep's folder before its jobs start */

/* Makes the folder and its ledger, or joins them and adds what is new. After a refusal the folder
 * is as it was. */
Folder *opening_open(const Settings *command, bool is_search, Error *error);
/* After a failure: removes a sweep in which no run has made a step. */
void opening_undo(Folder *folder);

/* job.c: one process, which takes the next free task, trains it and notes the score */

/* What the jobs of one command share, in memory that all of their processes map. */
typedef struct {
    Requests requests;
    atomic_bool is_headless, has_told_time, has_failed;
    atomic_int phase, percent; /* of a run that has not made its first step; else PHASE_TRAINING */
    Error error;               /* of the first that failed */
} Crew;

struct Sweep {
    Settings command; /* with absolute paths */
    Folder *folder;
    Crew *crew;
    double deadline; /* as clock_seconds(), or INFINITY */
    pid_t parent;    /* the jobs end with it; 0 if this process is the one job */
    int job_count;   /* that are still at work */
    pid_t jobs[MAX_JOBS];
    int lost_status; /* as waitpid() gave it for a job that did not end in order; else 0 */
};

/* Until the sweep is over or is stopped. A failure stops the crew, and is left with it. */
void job_run(const Sweep *sweep);

/* That the whole run takes at its present speed; NaN if unknown. */
double job_run_seconds(const Status *status);
/* The first run that has the trial's tokens, or an empty name. */
RunName job_find_data(const Folder *folder, const Trial *trial);
/* The settings that a run has stored. */
bool job_read_settings(Settings *settings, const Folder *folder, const char *run, Error *error);

/* rehearsal.c */

/* Sets up each wanted run beside the folder's own and removes it again, so that a mistake shows
 * before --skip_restore removes anything. Not for a pipe, which can be read only once. */
bool rehearsal_run(const Folder *folder, const Ledger *wanted, DeviceKind device, Error *error);

/* sweep.c */

/* Whether all jobs have ended. It does not wait. */
bool sweep_is_over(Sweep *sweep);

/* verdict.c: how a sweep ended, in words and in a picture. All of these need a winner */

/* Whether the winner's lead over the next one is larger than the spread between either's seeds. */
bool verdict_is_clear(const Ledger *ledger, const Schedule *schedule);
/* A row for each trial, the best first. */
void verdict_table(Buffer *text, const Ledger *ledger, const Schedule *schedule);
/* A sentence a line: which trial won, whether its lead means anything, and what to try next. */
void verdict_sentences(Buffer *lines, const Ledger *ledger, const Schedule *schedule);
/* The score against each setting; for a search, against the cost. */
void verdict_plot(Buffer *png, const Ledger *ledger, const Schedule *schedule, const char *title);

typedef struct {
    char text[VALUE_SIZE];
} ShownValue;
/* Safe to print, and a path without the folder that all values share. It needs no winner. */
ShownValue verdict_value(const Tried *axis, int place);

#endif
