/* A sweep's trials and all that they have scored, as plain data. It holds no time and no decision:
 * schedule.h works those out, so they do not depend on who trained what, or when. */
#ifndef PARXL_SWEEP_LEDGER_H
#define PARXL_SWEEP_LEDGER_H

#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/config/option.h"

enum { MAX_AXES = 8, MAX_VALUES = 256, VALUE_SIZE = 512, TRIAL_NAME_SIZE = 160 };
enum { MAX_HEATS = 3, MAX_SEEDS = 32 };

/* A setting that is tried, and its values as option_text() gives them. */
typedef struct {
    OptionId id;
    int count;
    char values[MAX_VALUES][VALUE_SIZE];
} Tried;

/* One combination of values. It has a run for each seed, and its heats are stops of the first. */
typedef struct {
    char name[TRIAL_NAME_SIZE];
    int places[MAX_AXES]; /* among the values of each tried setting */
    int64_t data;         /* equal for trials that have the same tokens */
    int64_t models;       /* a checksum of those that it starts or learns from; 0 for none */
    int64_t steps;        /* of a whole run; 0 until its first has been set up */
    double heats[MAX_HEATS], scores[MAX_SEEDS]; /* lower is better; NaN until known */
    bool has_blown_up;
    bool is_dropped, is_kept; /* by the user; the second also for a search's yardstick */
    char warnings[1024];      /* about its first run, a line each */
    /* A search's. */
    char from[96];
    double cost, penalty; /* as model_relative_cost(); what cost_weight adds to its score */
    bool is_over_target;
} Trial;

typedef enum { BY_PERPLEXITY, BY_LOSS, BY_BITS, BY_ERRORS, MEASURE_COUNT } Measure;

/* Some megabytes: keep it off the stack. */
typedef struct {
    bool is_search;  /* then the first trial is the supernet, which does not compete */
    bool is_adopted; /* another release may have begun that, so new runs take all its settings */
    Measure measure; /* scores by perplexity are its logarithm */
    int64_t seeds, combinations; /* the trials may be a sample of those */
    int64_t text_id;             /* of the validation text; 0 until known */
    char winner_run[256];        /* whose model was copied, until another run wins; or empty */
    Settings flags;              /* those that all trials share */
    int axis_count, count;
    Tried axes[MAX_AXES];
    Trial trials[MAX_TRIALS];
} Ledger;

/* -1 if there is none. */
int ledger_find(const Ledger *ledger, const char *name);
/* The trial of that name, which is added, without scores, if it is new. NULL if there is no room.
 * `values` has one for each axis. */
Trial *ledger_enter(Ledger *ledger, const char *name, const char *const *values);
const char *ledger_value(const Ledger *ledger, const Trial *trial, int axis);
/* The shared flags under the trial's values. */
bool ledger_flags(Settings *flags, const Ledger *ledger, const Trial *trial, Error *error);
bool ledger_tries(const Ledger *ledger, OptionId id);
bool ledger_is_supernet(const Ledger *ledger, const Trial *trial);
/* Whether any trial has a score. */
bool ledger_has_results(const Ledger *ledger);
bool trial_has_results(const Trial *trial);
void trial_forget_results(Trial *trial);

typedef struct {
    char text[TRIAL_NAME_SIZE + 32];
} RunName;
/* `run` counts the seeds from 0. */
int64_t ledger_seed(const Ledger *ledger, int run);
RunName ledger_run_name(const Ledger *ledger, const Trial *trial, int run);

/* A score as people are told it. */
const char *measure_name(Measure measure);
double measure_shown(Measure measure, double score);
Formatted measure_text(Measure measure, double score);

/* sweep.json. `states` has a word for each trial, for other programs to read. */
void ledger_format(Buffer *text, const Ledger *ledger, const char *const *states);
/* False unless the text is a ledger of this version, or an earlier one. */
bool ledger_parse(Ledger *ledger, const char *text);

#endif
