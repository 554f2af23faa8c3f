/* Follows a run folder into a RunView, for `parxl watch`. It writes nothing and trusts nothing: a
 * file that is missing, torn, huge or hostile gives missing readings, never a failure. */
#ifndef PARXL_STATUS_FOLLOWER_H
#define PARXL_STATUS_FOLLOWER_H

#include "parxl/base/error.h"
#include "parxl/status/view.h"

#include <stdbool.h>

typedef struct Follower Follower;

/* Fails only for want of memory, or on too long a path. */
Follower *follower_create(const char *run_folder, Error *error);
void follower_free(Follower *follower);

/* Reads what is new, across rewinds and restarts; cheap when nothing is. The caller knows from the
 * folder's lock whether a trainer is alive: without one, a run that claims to be going on is
 * RUN_DEAD. One call reads a few megabytes at most, and returns false while there is more. */
bool follower_update(Follower *follower, bool trainer_is_alive);

/* Valid until follower_free(); changed by each update. */
const RunView *follower_view(const Follower *follower);

#endif
