/* A run's state into a checkpoint, and back. */
#ifndef PARXL_TRAIN_CHECKPOINT_STATE_H
#define PARXL_TRAIN_CHECKPOINT_STATE_H

#include "learner.h"
#include "parxl/train/run.h"

/* What a checkpoint says beside the plan and the tensors. The strings are borrowed. Only a run with
 * a budget stores a time, so equal runs write equal bytes. */
typedef struct {
    TrainingState state;
    const char *data_fingerprint, *report_mark;
    uint32_t teacher_fingerprint, valid_fingerprint;
    double spent_seconds, step_seconds, validation_seconds; /* the budget's */
} CheckpointNotes;

/* Once the state's checkpoint is on disk: removes the older ones that the run does not keep. */
void checkpoint_state_prune(RunFolder *folder, const Plan *plan, const TrainingState *state,
                            const Progress *progress);
/* Then prunes the older checkpoints. */
bool checkpoint_state_write(RunFolder *folder, const Plan *plan, Learner *learner,
                            const CheckpointNotes *notes, const Progress *progress, Error *error);
/* The plan then lacks only steps_per_epoch, which the corpus gives. */
bool checkpoint_state_read(Plan *plan, CheckpointNotes *notes, const ModelFile *checkpoint,
                           Error *error);

#endif
