/* Follows a run folder into a RunView, for `parxl watch`. It writes nothing and trusts nothing: a
 * file that is missing, torn, huge or hostile gives missing readings, never a failure. */
#ifndef PARXL_STATUS_FOLLOWER_H
#define PARXL_STATUS_FOLLOWER_H

#include "parxl/status/tail.h"
#include "parxl/status/view.h"

/* Plain data, as large as its view. Zeroed, it follows no folder yet. */
typedef struct {
    char folder[PATH_SIZE];
    Tail metrics, log;
    Status from_rows; /* the status as far as metrics.jsonl tells */
    Status blank;
    int64_t live_pid, live_step; /* of the last reading that the history took from status.json */
    RunView view;
} Follower;

/* Turns to that folder, unless it is there already. */
void follower_turn_to(Follower *follower, const char *run_folder);
/* Reads what is new, across rewinds and restarts; cheap when nothing is. The caller knows from the
 * folder's lock whether a trainer is alive: without one, a run that claims to be going on is
 * RUN_DEAD. One call reads a few megabytes at most, and returns false while there is more. */
bool follower_update(Follower *follower, bool trainer_is_alive);

#endif
