/* One call of run_train(), as the files of src/train share it: start.c gets it ready, loop.c
 * trains, budget.c and amend.c change its length, saving.c decides when to write and
 * checkpoint_state.c what, and reporting.c tells how it goes. */
#ifndef PARXL_TRAIN_SESSION_H
#define PARXL_TRAIN_SESSION_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/config/settings.h"
#include "parxl/data/corpus.h"
#include "parxl/engine/engine.h"
#include "parxl/engine/evaluation.h"
#include "parxl/infer/model_file.h"
#include "parxl/report/reporter.h"
#include "parxl/status/requests.h"
#include "parxl/store/run_folder.h"
#include "parxl/train/run.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t step;         /* of the newest good checkpoint, or NO_STEP */
    double time;          /* of the last attempt, as clock_seconds() */
    int64_t attempt_step; /* of the same */
    bool is_stale;        /* there is something that no checkpoint holds */
    bool is_urgent;       /* and that is the settings */
    bool has_config;      /* config.json is up to date */
    bool has_failed;      /* the last attempt did, for the reason in `failure` */
    Error failure;
} Saving;

/* How fast a run with a budget goes. Times count as budget_spent() does. */
typedef struct {
    double spent_before, paused;             /* by earlier starts; in this one */
    double step_seconds, validation_seconds; /* a recent mean, and the last; 0 if unknown */
    double steps;                            /* in that mean */
    double noted_at, planned_at;
    bool is_short; /* the budget that this start added is too little for any steps */
} Pace;

typedef struct {
    RunSpec spec;
    Reporter *reporter; /* the spec's, like the requests */
    Requests *requests;
    Progress progress;
    double start_time; /* as clock_seconds() */

    Settings flags;    /* this command line */
    Settings asked;    /* what all of the run's command lines gave, in their own words */
    Settings settings; /* resolved */
    Buffer config_json, asked_json;
    Buffer changes; /* how the settings differ from the checkpoint's, in words */
    char run_dir[PATH_SIZE];
    RunFolder folder;
    bool has_begun; /* the folder has been written to */

    Corpus *corpus;
    double *token_losses; /* of guessing each id, or each label, from its frequency */
    int64_t steps_per_epoch, step_tokens; /* the second on average */
    int64_t planned_steps, total_steps;   /* the second is less after an early finish */
    Model *model;
    ModelFile *teacher; /* or NULL */
    uint32_t teacher_fingerprint;
    Engine *engine;
    Evaluator evaluator;
    Batch batch;

    TrainingState state;
    Best best;
    Model *unsaved_best;        /* a copy of its weights, for as long as writing them fails */
    FileMap best_file;          /* as last written, to write it again if it goes */
    uint32_t valid_fingerprint; /* validations compare only where it is the same */
    Saving saving;
    Pace pace;
    Ending ending;

    int64_t first_step;  /* where this invocation began */
    double step_seconds; /* spent in its steps */
    StepScore latest;    /* validation, scheduled or requested */
    Trend announced_trend;
    bool is_paused;
    bool is_scoring;      /* an evaluation is under way */
    bool is_score_wanted; /* and was asked for, so a pause does not hold it up */
    uint64_t samples;     /* drawn on request */
} Session;

/* Sets `ending`, unless there is one already. Returns false, for `return session_end(...)`. */
static inline bool session_end(Session *session, Ending ending) {
    if (session->ending == ENDING_NONE)
        session->ending = ending;
    return false;
}

#endif
