/* From a command line to its run. */
#ifndef PARXL_TRAIN_START_H
#define PARXL_TRAIN_START_H

#include "session.h"

/* Gets ready for the first step, from the newest checkpoint if there is one. For a run that is
 * already finished it sets `ending` instead, and changes nothing. */
bool session_start(Session *session, Error *error);

#endif
