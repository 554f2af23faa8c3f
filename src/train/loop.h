/* The training loop. */
#ifndef PARXL_TRAIN_LOOP_H
#define PARXL_TRAIN_LOOP_H

#include "session.h"

/* Trains until there is an `ending`. Fails if it diverged, or if the last save failed. */
bool session_train(Session *session, Error *error);

#endif
