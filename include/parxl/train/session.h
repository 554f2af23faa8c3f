/* One invocation of `parxl train`, as the files of src/train share it:
 *
 *     startup.c    finds the run, and leaves it to new_run.c or resume.c, which use assembly.c
 *     loop.c       trains, with scoring.c for evaluations and serving.c for requests
 *     saving.c     decides when to write, snapshot.c what, and ending.c what comes last
 *     narration.c  says how it is going, and summary.c how it went
 */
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

#include <stdbool.h>
#include <stdint.h>

enum { NO_STEP = -1 };

typedef struct {
    int64_t step; /* NO_STEP: there is none yet */
    Score report;
} StepScore;

/* How far the run has come. The step alone gives the place in the data and all randomness. */
typedef struct {
    int64_t step;          /* updates made */
    double tau;            /* of the last update */
    StepScore valid, test; /* the latest that the schedule called for */
    bool is_finished;      /* nothing is left to do, and model.safetensors is written */
} TrainingState;

/* The best scheduled validation. best.safetensors is its only record, so they cannot disagree. */
typedef struct {
    int64_t step; /* NO_STEP: there is none yet */
    double loss;
    char architecture[MAX_BLOCKS + 1];
    uint32_t fingerprint; /* of this session's validation */
    Model *unsaved;       /* a copy of its weights, for as long as writing them fails */
} Best;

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

typedef enum {
    ENDING_NONE,
    ENDING_FINISHED,
    ENDING_ALREADY_FINISHED,
    ENDING_REQUESTED,
    ENDING_AT_STEP,
    ENDING_OUT_OF_TIME,
    ENDING_DIVERGED,
} Ending;

typedef struct {
    Reporter *reporter; /* borrowed, like the requests */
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
    int64_t steps_per_epoch, total_steps;
    Model *model;
    ModelFile *teacher; /* or NULL */
    uint32_t teacher_fingerprint;
    Engine *engine;
    Evaluator evaluator;
    Batch batch;
    float mixture[MAX_BLOCKS][BRANCH_COUNT];

    TrainingState state;
    Best best;
    Saving saving;
    Ending ending;

    int64_t first_step;  /* where this invocation began */
    double step_seconds; /* spent in its steps */
    StepScore latest;    /* validation, scheduled or requested */
    bool is_paused;
    bool is_scoring;      /* an evaluation is under way */
    bool is_score_wanted; /* and was asked for, so a pause does not hold it up */
    uint64_t samples;     /* drawn on request */
} Session;

Session *session_create(const Settings *flags, Reporter *reporter, Requests *requests,
                        Error *error);
/* Free the reporter first. A run that never began leaves no folder behind. */
void session_free(Session *session);

/* Sets `ending`, unless there is one already. Returns false, for `return session_end(...)`. */
bool session_end(Session *session, Ending ending);

/* Gets ready for the first step, from the newest checkpoint if there is one. For a run that is
 * already finished it sets `ending` instead, and changes nothing. */
bool session_start(Session *session, Error *error);
/* Trains until there is an `ending`. Fails if it diverged, or if the last save failed. */
bool session_train(Session *session, Error *error);
/* Appends what to tell the user after a session that did not fail. `seconds` is the run's time over
 * all of its starts. */
void session_summarize(Buffer *text, const Session *session, double seconds);

#endif
