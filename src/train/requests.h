/* Serves what keys and signals ask of a session, and --max_minutes. None of it changes what the
 * model learns. */
#ifndef PARXL_TRAIN_REQUESTS_H
#define PARXL_TRAIN_REQUESTS_H

#include "parxl/base/progress.h"
#include "parxl/train/session.h"

#include <stdbool.h>

/* Returns at once, unless the run is paused. False once there is an `ending`. */
bool serving_requests(Session *session);
/* Does the same between the batches of an evaluation. */
Progress serving_between_batches(Session *session);

#endif
