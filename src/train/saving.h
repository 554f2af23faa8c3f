/* When a session saves, and how it carries on when the disk fails: a failure becomes a standing
 * warning and is tried again. State that is not finite is never written; it ends the session. */
#ifndef PARXL_TRAIN_SAVING_H
#define PARXL_TRAIN_SAVING_H

#include "session.h"

#include <stdbool.h>

bool saving_is_due(const Session *session);
/* Writes a checkpoint, and whatever could not be written earlier. False if anything failed. */
bool saving_checkpoint(Session *session);
/* The same, with a link in kept/. */
void saving_keep_checkpoint(Session *session);
/* Replaces the best model if the validation just made beats it. */
void saving_offer_best(Session *session);
/* Maps best.safetensors, which session->best describes. */
void saving_hold_best(Session *session);
/* Tells the reporter that the present step is on disk. */
void saving_note_checkpoint(Session *session);
/* The last saves, once there is an `ending`. Fails if the run diverged, in which case nothing is
 * saved, or if a save failed. */
bool saving_conclude(Session *session, Error *error);

#endif
