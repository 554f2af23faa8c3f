/* What a session saves once it has an `ending`. */
#ifndef PARXL_TRAIN_ENDING_H
#define PARXL_TRAIN_ENDING_H

#include "parxl/base/error.h"
#include "parxl/train/session.h"

#include <stdbool.h>

/* Fails if the run diverged, in which case nothing is saved, or if the last save failed. */
bool ending_conclude(Session *session, Error *error);

#endif
