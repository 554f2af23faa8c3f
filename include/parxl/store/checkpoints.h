/* The rolling checkpoints of a run folder, ordered by step number and never by time. */
#ifndef PARXL_STORE_CHECKPOINTS_H
#define PARXL_STORE_CHECKPOINTS_H

#include "parxl/base/progress.h"
#include "parxl/store/run_folder.h"
#include "parxl/store/safetensors.h"

/* RUN/checkpoints/step-000001000.safetensors */
Path checkpoint_path(const char *run_dir, int64_t step);

typedef struct {
    int64_t *steps; /* rising; the caller frees it with free() */
    size_t count;
} CheckpointList;

/* By name alone. A missing folder gives an empty list. */
bool checkpoint_list(CheckpointList *list, const char *run_dir, Error *error);

typedef struct {
    int newest;         /* so many stay */
    int64_t sound_step; /* and so does the newest at or before this step */
} Keeping;

/* Before a checkpoint is written, with the metadata `step`, to its path. */
bool checkpoint_make_way(RunFolder *folder, Error *error);
/* Only once that of step `saved` is on disk: removes those that are not to be kept. Failing to
 * remove one is only a warning. */
void checkpoint_prune(RunFolder *folder, int64_t saved, Keeping keeping, const Progress *progress);
/* Removes the checkpoints after the newest one at or before `sound_step`, or after the oldest if
 * there is no such one. *newest is the step that is left, or -1. */
bool checkpoint_go_back(int64_t *newest, const RunFolder *folder, int64_t sound_step, Error *error);
/* Moves a model file of the run, of that step, into kept/, and gives its path there. */
bool checkpoint_retire(Path *kept, const RunFolder *folder, const char *name, int64_t step,
                       Error *error);

/* Links a saved checkpoint into kept/, or copies it where links do not work, and gives its path
 * there. A different file of that name stays, and this one gets a numbered name. */
bool checkpoint_keep(Path *kept, const RunFolder *folder, int64_t step, Error *error);

/* Opens the newest good checkpoint, passing over damaged ones with a warning, and changes nothing.
 * *found is false if the folder has no checkpoint or does not exist. Fails if all are damaged, or
 * on meeting one that is too new, unreadable or foreign. */
bool checkpoint_open_newest(SafetensorsFile *file, bool *found, const char *run_dir,
                            const Progress *progress, Error *error);

/* The same for the trainer: once a good one is found, the damaged ones after it are renamed to
 * *.damaged. A refusal changes nothing, so it repeats. *found false means a start from step 0. */
bool checkpoint_restore(SafetensorsFile *file, bool *found, const RunFolder *folder,
                        const Progress *progress, Error *error);

/* Refuses such a start if it would overwrite a model. */
bool checkpoint_check_fresh_start(const char *run_dir, Error *error);

/* Opens what a user names as MODEL: a file, or a run folder's best model, else its newest good
 * checkpoint, else its final model. Safe beside a running trainer. file->path says which it was. */
bool checkpoint_open_model(SafetensorsFile *file, const char *model, const Progress *progress,
                           Error *error);

#endif
