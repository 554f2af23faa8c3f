/* The rules for carrying on a run with a command line that may differ from the last. */
#ifndef PARXL_TRAIN_RESUME_RULES_H
#define PARXL_TRAIN_RESUME_RULES_H

#include "checkpoint_state.h"
#include "parxl/base/error.h"
#include "parxl/infer/model_file.h"
#include "session.h"

#include <stdbool.h>

/* Sets session->settings and session->asked from the checkpoint's under the flags. Refuses a
 * change that the saved state cannot survive. */
bool resume_settings(Session *session, const ModelFile *checkpoint, const CheckpointNotes *notes,
                     Error *error);
/* Once total_steps is known: lists session->changes, and takes up the checkpoint's position. Sets
 * `ending` if the run is finished and gets no more steps. */
bool resume_position(Session *session, const ModelFile *checkpoint, const CheckpointNotes *notes,
                     Error *error);
/* Whether the two may lead to different weights or scores. */
bool resume_differs(const Settings *stored, const Settings *wanted);
/* Refuses a teacher other than the checkpoint's. */
bool resume_check_teacher(const Session *session, const CheckpointNotes *notes, Error *error);
/* Logs where the run carries on, and what changes. `stored` are the checkpoint's settings. */
void resume_announce_changes(const Session *session, const Settings *stored);

#endif
