/* All that a dashboard shows of one run, as plain data that assignment copies. Every string in it
 * is valid UTF-8 without control characters. A figure that is not known is NaN, a step -1. */
#ifndef PARXL_STATUS_VIEW_H
#define PARXL_STATUS_VIEW_H

#include "parxl/base/progress.h"
#include "parxl/base/score.h"
#include "parxl/base/utf8.h"
#include "parxl/config/branch.h"
#include "parxl/config/settings.h"
#include "parxl/status/history.h"

typedef enum {
    RUN_RUNNING,
    RUN_PAUSED,
    RUN_FINISHED,
    RUN_STOPPED, /* saved and ended early */
    RUN_FAILED,
    RUN_DEAD, /* it ended without saying so */
    RUN_STATE_COUNT
} RunState;

typedef struct {
    int64_t step;
    double loss;
} Validation;

/* A validation on request and a partial one are logged and charted, but are never the best. */
typedef enum {
    SCORED_VALID,
    SCORED_ON_REQUEST,
    SCORED_PARTIAL, /* on part of the validation text, or before the first step */
    SCORED_TEST
} ScoredSplit;

/* False for the metrics that put the loss another way or belong to a stack's letters. The others
 * get a place of their own in the log's lines, the dashboard's figures and the plots. */
bool metric_stands_alone(const char *name);

/* Bits per byte by which tokenizers can be ranked. A model need not spell an unknown token, so each
 * of its bytes is charged 8 bits. Some stored runs have only the share of the tokens. */
double bits_with_unknowns(double bits_per_byte, double byte_share, double token_share);

enum { STATUS_NAME_SIZE = 128, MESSAGE_SIZE = 512 };

typedef enum {
    HEALTH_UNKNOWN, /* nobody has judged, as in a run of format 1 */
    HEALTH_SOUND,
    HEALTH_FLATTERING, /* the validation score is better than the model */
    HEALTH_NOT_LEARNING,
    HEALTH_OVERFITTING,
    HEALTH_BLOWN_UP,
    HEALTH_STALLED, /* it is running, and has long made no step */
    HEALTH_KINDS
} HealthKind;

typedef struct {
    HealthKind kind;
    int64_t since;           /* a step, or -1 */
    char text[MESSAGE_SIZE]; /* the evidence, or what helps; may be empty */
} RunHealth;

typedef struct {
    char name[STATUS_NAME_SIZE];
    RunHealth health;
    RunState state;
    Phase phase;
    double phase_fraction; /* in [0, 1], or NaN */

    int64_t step, total_steps;           /* updates made; both 0 until the run is planned */
    int64_t epoch, epochs;               /* the last update's epoch, from 1; 0 until planned */
    int64_t epoch_step, steps_per_epoch; /* updates made in that epoch */
    int64_t tokens_per_step;

    bool is_encoder;        /* it has no perplexity, and writes no sample */
    Figures figures;        /* the loss and the metrics are smoothed over the last few steps */
    double muon_lr;         /* the rate of the blocks' matrices, where it is not `lr` */
    double quiet_seconds;   /* of running, since the trainer last showed progress */
    bool is_stalled;        /* that is far longer than it should be */
    double elapsed_seconds; /* over all of the run's starts, without pauses */
    double seconds_left;
    double validation_seconds; /* that the last one took */

    Validation last_validation, best_validation;
    ScoredSplit last_split;   /* of the last validation */
    Metrics valid_metrics;    /* the best validation's; before there is one, the last's */
    int64_t best_fingerprint; /* of the text and settings that gave the best */
    int64_t checkpoint_step, next_checkpoint_step;
    double checkpoint_time; /* as clock_wall_seconds() */

    int blocks;
    bool is_supernet; /* false: a fixed stack, whose weights are 0 or 1 and whose tau is idle */
    float mixture[MAX_BLOCKS][BRANCH_COUNT];
    char architecture[MAX_BLOCKS + 1]; /* the most likely letters */
    char chosen[MAX_BLOCKS + 1]; /* chosen by measurement at the best validation; else empty */
    double chosen_headline, chosen_cost;

    int64_t parameters, threads, ranks; /* 0 until planned */
    char backend[STATUS_NAME_SIZE], device[STATUS_NAME_SIZE];
    double memory_bytes, cpu_percent; /* the process's; a busy core is 100 */
    int64_t pid;
    char host[STATUS_NAME_SIZE];

    char warning[MESSAGE_SIZE]; /* stands until its cause is gone; else empty */
    unsigned pending;           /* 1U << Request, for each that is posted and not yet taken up */
} Status;

typedef struct {
    double time; /* as clock_wall_seconds() */
    NoticeLevel level;
    char text[MESSAGE_SIZE]; /* one line, which names its step where it has one */
} Event;

enum { EVENT_LOG_SIZE = 256, SETTINGS_TEXT_SIZE = 8192, SAMPLE_SIZE = 4096 };

/* The newest events. */
typedef struct {
    int64_t total; /* ever added */
    Event ring[EVENT_LOG_SIZE];
} EventLog;

/* A megabyte: keep it off the stack. */
typedef struct {
    Status status;
    History history;
    EventLog events;
    char settings[SETTINGS_TEXT_SIZE]; /* "name = value\n" for each; empty until known */
    char sample[SAMPLE_SIZE];          /* the latest generated text; may hold newlines and tabs */
    int64_t sample_step;
    int64_t samples; /* made so far: a change means a new one */
} RunView;

/* A run of which nothing is known yet: running, in PHASE_STARTING. */
void view_clear(RunView *view);

/* Sets the step, and the epoch and position that follow from it. */
void status_set_step(Status *status, int64_t step);
/* Sets the loss, and the perplexity if there is one. */
void status_set_loss(Status *status, double loss);
/* Sets the blocks, their weights and their letters. */
void status_set_mixture(Status *status, const float *mixture, int blocks);
/* Those of a search that have yet to settle on one branch. */
int status_open_blocks(const Status *status);
/* Says so in place of the health, the speed and the time left. */
void status_show_stall(Status *status, double seconds);
/* The chosen stack, unless a block has settled otherwise since; else the most likely. */
const char *status_stack(const Status *status);
/* Copies as much of the text as fits in whole characters, and makes it safe. */
void view_copy_text(char *target, size_t size, const char *text, Utf8Lines lines);

typedef struct {
    char text[PATH_SIZE];
} SafeText;

/* The same as a value, on one line. */
SafeText safe_line(const char *text);

/* A "name = value" line for each key of a config.json that concerns its objective. */
void settings_text_from_json(char text[SETTINGS_TEXT_SIZE], const char *json);

int event_log_count(const EventLog *log);
/* 0 is the oldest that is kept. */
const Event *event_log_at(const EventLog *log, int index);
/* Makes the text safe, and cuts it to fit. */
void event_log_add(EventLog *log, double time, NoticeLevel level, const char *text);

/* Finished, stopped, failed or dead. */
bool run_state_is_end(RunState state);
const char *run_state_name(RunState state); /* "running" */
const char *health_name(HealthKind kind);   /* "blown up" */
const char *phase_name(Phase phase);        /* "training the tokenizer" */

#endif
