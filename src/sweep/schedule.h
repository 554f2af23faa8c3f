/* What is to be trained next, who is out and who wins: a pure function of the ledger.
 *
 * All trials that are left go through a round before any begins the next. The rounds are the
 * set-up, the heats, the rest of the first run, and the leaders' other seeds. */
#ifndef PARXL_SWEEP_SCHEDULE_H
#define PARXL_SWEEP_SCHEDULE_H

#include "ledger.h"

typedef enum {
    FATE_GOES_ON,
    FATE_FINISHED,
    FATE_BEATEN, /* in a heat */
    FATE_DROPPED,
    FATE_BLOWN_UP
} Fate;

typedef struct {
    Fate fate;
    bool is_leader;         /* it gets all seeds */
    int runs;               /* that are finished and count */
    double score, min, max; /* over those; without any, that of its last heat, or NaN */
    double share;           /* of its first run that has a score */
} Standing;

enum { SET_UP = -1, COMMON_HEAT = 1 /* the last that all trials of a sweep come to, at 25% */ };

typedef struct {
    int trial, run; /* `run` counts the seeds from 0 */
    int heat;       /* SET_UP, a heat, or their number for the rest of the run */
    double share;   /* of the run that is made after it */
} Task;

typedef struct {
    Standing standings[MAX_TRIALS];
    int order[MAX_TRIALS]; /* those that have come furthest first, and among them the best */
    /* The present round's. There is none once the sweep is over. */
    int task_count;
    Task tasks[MAX_TRIALS * 4];
    int winner, runner_up;       /* or -1, as until the sweep is over */
    int best_run;                /* of the winner */
    double runs_made, runs_left; /* in whole runs; the second is a guess */
} Schedule;

void schedule_make(Schedule *schedule, const Ledger *ledger);
const char *fate_name(Fate fate);

#endif
