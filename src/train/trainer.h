/* The parts of one call of run_train(). start.c makes them, loop.c drives them, and saving.c puts
 * them on disk. No other file sees them together. */
#ifndef PARXL_TRAIN_TRAINER_H
#define PARXL_TRAIN_TRAINER_H

#include "budget.h"
#include "learner.h"
#include "parxl/train/run.h"
#include "reporting.h"

typedef struct {
    double time;          /* of the last attempt, as clock_seconds() */
    int64_t attempt_step; /* of the same */
    bool is_stale;        /* there is something that no checkpoint holds */
    bool is_urgent;       /* and that is the plan */
    bool has_config;      /* config.json is up to date */
    bool has_failed;      /* the last attempt did, for the reason in `failure` */
    Error failure;
} Saving;

typedef struct {
    RunSpec spec;
    Progress progress;
    char run_dir[PATH_SIZE];
    RunFolder folder;
    Corpus *corpus;
    ModelFile *teacher; /* or NULL */
    uint32_t teacher_fingerprint;

    Plan plan;
    Budget budget;
    Learner learner;
    TrainingState state;
    Result result;
    Reporting reporting;
    Saving saving;
    Ending ending;
    bool is_scoring; /* an evaluation is under way */
} Trainer;

/* Gets ready for the first step, from the newest checkpoint if there is one. For a run that is
 * already finished it sets `ending` instead, and only clears up after a kill. */
bool trainer_start(Trainer *trainer, Error *error);

/* A save that fails becomes a standing warning, and is tried again. State that is not finite is
 * never written; it ends the run. */
bool saving_is_due(const Trainer *trainer);
/* Writes a checkpoint, and whatever could not be written earlier. False if anything failed. */
bool saving_checkpoint(Trainer *trainer);
/* The same, with a link in kept/. */
void saving_keep_checkpoint(Trainer *trainer);
/* Notes that no file has the present plan yet. */
void saving_note_new_plan(Trainer *trainer);
/* Makes the weights that were just validated the result, and writes that. */
void saving_new_result(Trainer *trainer);
/* The last saves, once there is an `ending`. Fails if the run diverged, in which case nothing is
 * saved, or if a save failed. */
bool saving_conclude(Trainer *trainer, Error *error);

#endif
