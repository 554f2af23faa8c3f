/* Starts a run at step 0. The cheap checks come first, and nothing is written to the run folder
 * until all of them have passed. */
#ifndef PARXL_TRAIN_NEW_RUN_H
#define PARXL_TRAIN_NEW_RUN_H

#include "parxl/base/error.h"
#include "parxl/train/session.h"

#include <stdbool.h>

bool new_run_start(Session *session, Error *error);

#endif
