/* What a session writes into checkpoints and model files, and reads back. No file holds a time, so
 * equal runs write equal bytes. */
#ifndef PARXL_TRAIN_CHECKPOINT_STATE_H
#define PARXL_TRAIN_CHECKPOINT_STATE_H

#include "parxl/base/error.h"
#include "parxl/infer/model_file.h"
#include "session.h"

#include <stdbool.h>
#include <stdint.h>

/* What a checkpoint says beside its tensors. The strings are the file's. */
typedef struct {
    TrainingState state;
    Pace pace;
    const char *asked_json, *data_fingerprint, *report_mark;
    uint32_t teacher_fingerprint, valid_fingerprint;
    int passes; /* gradient_accumulation_steps, on which the last bits depend */
} CheckpointNotes;

/* Whether the weights and the engine's state are fit to be saved. */
bool checkpoint_state_is_finite(Session *session);
bool checkpoint_state_write_checkpoint(Session *session, Error *error);
bool checkpoint_state_read_notes(CheckpointNotes *notes, const ModelFile *checkpoint, Error *error);
/* Overwrites the weights and the engine's state. */
bool checkpoint_state_read_tensors(Session *session, const ModelFile *checkpoint, Error *error);

/* `model` has the weights that session->best describes. */
bool checkpoint_state_write_best(const Session *session, const Model *model, Error *error);
/* Takes session->best from the run's file, if that was scored as this session will score. */
void checkpoint_state_read_best(Session *session);
bool checkpoint_state_write_final(const Session *session, Error *error);

#endif
