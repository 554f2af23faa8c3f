/* The training loop. */
#ifndef PARXL_TRAIN_LOOP_H
#define PARXL_TRAIN_LOOP_H

#include "session.h"

/* Trains until there is an `ending`. */
void session_train(Session *session);

#endif
