/* Many runs as one experiment, in one folder: `parxl sweep`, and `parxl search`.
 *
 *     sweep_open(); sweep_start(); ... sweep_show() ...; sweep_finish(); sweep_free();
 *
 * Each job is a process that takes the next free task from the folder, as do the jobs of any other
 * command that is started there. */
#ifndef PARXL_SWEEP_SWEEP_H
#define PARXL_SWEEP_SWEEP_H

#include "parxl/base/buffer.h"
#include "parxl/config/settings.h"
#include "parxl/status/requests.h"

typedef struct Sweep Sweep;

/* Checks the flags, and makes the folder or joins it. `flags` is borrowed. */
Sweep *sweep_open(const Settings *flags, bool is_search, Error *error);
void sweep_free(Sweep *sweep);
/* They reach all jobs: a stop, and for the run in hand a checkpoint or an evaluation. */
Requests *sweep_requests(Sweep *sweep);

/* Starts the jobs; the process must have no other thread at work. Under MPI it does the work
 * itself. Headless, each event is a line of standard output. */
void sweep_start(Sweep *sweep, bool is_headless);
/* The dashboard, until the jobs have ended or it is detached. They go on headless. */
bool sweep_show(Sweep *sweep, Error *error);

/* Zeroed, it may be freed. */
typedef struct {
    char folder[PATH_SIZE];
    bool is_finished; /* else it was stopped, and the rest does not count */
    int trials, seeds;
    double runs;                     /* the steps that were made, in whole runs */
    Buffer table, verdict, warnings; /* the last two have a sentence a line */
    Settings flags;                  /* that make the winner's best run */
    ObjectiveKind objective;
} SweepResult;

/* Waits for the jobs. If nothing is left to train, the folder gets the winner's model and the plot.
 * A stop is no failure. */
bool sweep_finish(Sweep *sweep, SweepResult *result, Error *error);
void sweep_result_free(SweepResult *result);

/* For `parxl watch`. */
bool sweep_is_in(const char *folder);
/* Whether no other run has won since its model was copied there. */
bool sweep_has_winner(const char *path);
/* Shows the dashboard; or with `frame`, appends one frame as text. */
bool sweep_watch(const char *folder, Buffer *frame, bool ascii, Error *error);

#endif
