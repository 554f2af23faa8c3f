/* Changes of a run's length while it trains: by a key, or to keep to its budget. Each is announced
 * and saved as a changed flag is, before the next step. */
#ifndef PARXL_TRAIN_AMEND_H
#define PARXL_TRAIN_AMEND_H

#include "session.h"

/* Works out the run's steps and its settings' JSON, from the settings. */
bool amend_settle(Session *session, Error *error);
/* Makes the changes that are due. Only between steps, and outside an evaluation. */
void amend_serve(Session *session);
/* After a change of the settings from `before`. Where it takes an annealed rate up again, scores
 * get worse for a while, so they are judged among themselves until the run ends. */
void amend_allow_for_reheating(Session *session, const Settings *before);

#endif
