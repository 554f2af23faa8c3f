/* Changes of a run's length while it trains: by a key, or to keep to its budget. Each is announced
 * and saved as a changed flag is, before the next step. */
#ifndef PARXL_TRAIN_AMEND_H
#define PARXL_TRAIN_AMEND_H

#include "session.h"

/* Works out the run's steps and its settings' JSON, from the settings. */
bool amend_settle(Session *session, Error *error);
/* Whether the validation at this step has ended the run, whatever its length. */
bool amend_is_out_of_patience(const Session *session);
/* Whether a key waits for amend_serve(). One that cannot be met is declined at once. */
bool amend_is_waiting(Session *session);
/* Makes the changes that are due. Only between steps, and outside an evaluation. */
void amend_serve(Session *session);
/* Tells the run's health if the change from `before` moves it well back up its schedule. */
void amend_note_reheating(Session *session, const Settings *before);

#endif
