/* One training run as a function: it starts the run or carries it on, until it ends or is stopped.
 * plan.h decides its length, result.h its model, and health.h how it is doing. */
#ifndef PARXL_TRAIN_RUN_H
#define PARXL_TRAIN_RUN_H

#include "parxl/report/reporter.h"
#include "parxl/store/run_folder.h"
#include "parxl/train/health.h"
#include "parxl/train/plan.h"
#include "parxl/train/result.h"

/* How far the run has come. The step alone gives the place in the data and all randomness. */
typedef struct {
    int64_t step;    /* updates made */
    double tau;      /* of the last update */
    StepScore valid; /* the latest that the schedule called for */
    Choice choice;   /* a search's, at that validation */
    StepScore test;  /* of the result, if that was scored at this step */
    Health health;
    bool is_finished; /* nothing is left to do, and the models are written */
} TrainingState;

typedef enum {
    ENDING_NONE,
    ENDING_FINISHED,
    ENDING_ALREADY_FINISHED,
    ENDING_REQUESTED,
    ENDING_AT_STEP,
    ENDING_OUT_OF_TIME,
    ENDING_DIVERGED,
    ENDING_FAILED,
} Ending;

/* What a run hands back. Zeroed, it may be freed. The fields after `run_dir` count only if there is
 * an ending. */
typedef struct {
    Ending ending; /* ENDING_NONE: it was stopped, or failed, before training began */
    char run_dir[PATH_SIZE];
    Plan plan;
    Result result;
    TrainingState state;
    StepScore latest;  /* validation, scheduled or requested */
    Buffer cautions;   /* why its scores may flatter, a line each */
    Buffer confusions; /* the result's, in words, a line each */
    Buffer sample;     /* after ENDING_FINISHED: some text of the result's */
    bool knows_text;   /* the tokenizer can encode a prompt */
    RunFolder folder;  /* still locked, so that the caller may add to its log */
} RunOutcome;

typedef struct {
    const Settings *flags; /* they count where they are given */
    Reporter *reporter;    /* serves this run alone, and is left in a state that is an end */
    Requests *requests;
    /* The rest is for a run that is one of several, and may be left zero. */
    const char *sibling;  /* a run on the same text, or this one, whose prepared data it takes */
    bool is_stage;        /* no key may change its length, and a stop draws no plots */
    bool refuses_changes; /* a resume must have the settings that the run began with */
    bool stops_early;     /* at this share of its steps, with a validation unless that is 0 */
    double stop_share;
} RunSpec;

/* A stop is no failure. */
bool run_train(RunOutcome *outcome, const RunSpec *spec, Error *error);
/* Whether a new run with these flags has somewhere to look for its training data. */
bool run_has_data(const Settings *flags);
/* What can be checked of a new run without reading its data. `settings` gets those that it would
 * start from, and `flags` the data that it would find, with absolute paths. */
bool run_check(Settings *settings, Settings *flags, Error *error);
/* Makes the stored paths absolute, so that they hold from any working directory. */
bool flags_anchor_paths(Settings *flags, Error *error);
/* The folder that these flags name, or else one that is named after their data. */
bool run_folder_of_flags(char run_dir[PATH_SIZE], const Settings *flags, Error *error);
/* Free the reporter first. */
void run_outcome_free(RunOutcome *outcome);

#endif
