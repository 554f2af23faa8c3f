/* One training run as a function: it starts the run or carries it on, until it ends or is stopped.
 */
#ifndef PARXL_TRAIN_RUN_H
#define PARXL_TRAIN_RUN_H

#include "parxl/base/score.h"
#include "parxl/model/choice.h"
#include "parxl/model/model.h"
#include "parxl/report/reporter.h"
#include "parxl/store/run_folder.h"
#include "parxl/train/health.h"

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
    Choice choice;         /* a search's, at the last of those validations */
    Health health;
    bool is_finished; /* nothing is left to do, and model.safetensors is written */
} TrainingState;

/* The best scheduled validation. best.safetensors is its only record, so they cannot disagree. */
typedef struct {
    int64_t step; /* NO_STEP: there is none yet */
    double loss;
    Metrics metrics; /* an encoder's, like the next */
    Confusions confusions;
    Choice choice;
    Setting_PATTERN architecture;
} Best;

typedef enum {
    ENDING_NONE,
    ENDING_FINISHED,
    ENDING_ALREADY_FINISHED,
    ENDING_REQUESTED,
    ENDING_AT_STEP,
    ENDING_OUT_OF_TIME,
    ENDING_DIVERGED,
} Ending;

/* Zeroed, it may be freed. All but `ending` and `run_dir` count only if there is an ending. */
typedef struct {
    Ending ending; /* ENDING_NONE: it was stopped, or failed, before training began */
    char run_dir[PATH_SIZE];
    Settings settings; /* resolved */
    Settings asked;    /* what all of its command lines gave, with absolute paths */
    Buffer changes;    /* how they differ from the checkpoint's, in words */
    int64_t total_steps, steps_per_epoch;
    bool has_spare_time; /* its text was too small for its budget */
    TrainingState state;
    StepScore latest; /* validation, scheduled or requested */
    Best best;
    Buffer cautions;   /* why its scores may flatter, a line each */
    Buffer confusions; /* the best model's, in words, a line each */
    bool knows_text;   /* the tokenizer can encode a prompt */
    /* After ENDING_FINISHED: the last step's blocks, and some text of the model's. */
    int blocks;
    char architecture[MAX_BLOCKS + 1];
    float mixture[MAX_BLOCKS][BRANCH_COUNT];
    Buffer sample;
    RunFolder folder; /* still locked, so that the caller may add to its log */
} RunOutcome;

typedef struct {
    const Settings *flags; /* they count where they are given */
    Reporter *reporter;    /* serves this run alone, and is left in a state that is an end */
    Requests *requests;
    /* The rest is for a run that is one of several, and may be left zero. */
    const char
        *sibling;  /* a run on the same text, whose tokenizer and token cache a new run takes */
    bool is_stage; /* no key may change its length */
    bool refuses_changes;   /* a resume must have the settings that the run began with */
    bool validates_at_stop; /* --stop_at_step ends with a validation, as on request */
    double runs_after; /* the work still to come, in runs like this one, for the time estimate */
} RunSpec;

/* A stop is no failure. */
bool run_train(RunOutcome *result, const RunSpec *spec, Error *error);
/* The folder that these flags name, or else one that is named after their data. */
bool run_folder_of_flags(char run_dir[PATH_SIZE], const Settings *flags, Error *error);
/* Free the reporter first. */
void run_outcome_free(RunOutcome *result);

#endif
