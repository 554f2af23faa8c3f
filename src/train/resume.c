#include "resume.h"

#include "assembly.h"
#include "checkpoint_state.h"
#include "parxl/config/option.h"
#include "resume_rules.h"
#include "saving.h"

#include <math.h>
#include <string.h>

static void restore_best(Session *session, const CheckpointNotes *notes) {
    TrainingState *state = &session->state;
    checkpoint_state_read_best(session);
    if (notes->valid_fingerprint != session->best.fingerprint)
        state->valid.step = session->latest.step = NO_STEP;
    /* The checkpoint may have been written where the best model could not be. */
    if (state->valid.step == state->step)
        saving_offer_best(session);
}

bool resume_run(Session *session, const ModelFile *checkpoint, Error *error) {
    CheckpointNotes notes;
    if (!checkpoint_state_read_notes(&notes, checkpoint, error) ||
        !resume_settings(session, checkpoint, &notes, error) ||
        !assembly_read_data(session, checkpoint->tokenizer, notes.data_fingerprint, error) ||
        !resume_position(session, checkpoint, &notes, error))
        return false;
    if (session->ending == ENDING_ALREADY_FINISHED)
        return true;
    if (!progress_advance(&session->progress, PHASE_RESTORING, NAN, error) ||
        !assembly_load_teacher(session, session->settings.teacher, error) ||
        !resume_check_teacher(session, &notes, error) || !assembly_create_model(session, error) ||
        !assembly_create_engine(session, error) ||
        !checkpoint_state_read_tensors(session, checkpoint, error))
        return false;

    assembly_begin(session, notes.report_mark);
    resume_announce(session, &checkpoint->settings);
    saving_note_checkpoint(session);
    restore_best(session, &notes);
    session->saving.is_stale = session->saving.is_urgent =
        option_next_difference(&checkpoint->settings, &session->settings, 0) < OPTION_COUNT ||
        strcmp(notes.asked_json, session->asked_json.data) != 0;
    return true;
}
