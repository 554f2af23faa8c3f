/* A trainer without a model, for the reporter's tests: its figures are functions of the step. */
#ifndef PARXL_TESTS_SUPPORT_REPORT_H
#define PARXL_TESTS_SUPPORT_REPORT_H

#include "support.h"

#include "parxl/report/reporter.h"

#include <math.h>

/* Unlike cmocka's assert_float_equal(), it fails on NaN. */
#define assert_within(value, expected, margin) assert_true(fabs((value) - (expected)) <= (margin))

enum { PRETEND_BLOCKS = 2, PRETEND_EPOCH = 6, PRETEND_TOKENS = 100 };
#define PRETEND_STEP_SECONDS 0.5

typedef struct {
    int64_t step;
    bool is_validated; /* at that step */
    ReportMark mark;
} PretendCheckpoint;

/* Set the fields down to `has_metric`, then call pretend_start(). */
typedef struct {
    const char *name; /* of a scratch folder */
    int64_t total_steps, log_frequency, plot_frequency;
    int output;       /* headless to this descriptor, unless it is 0 */
    bool is_detailed; /* log_frequency was not given */
    bool has_metric;  /* "sparkle", which the program has never heard of */
    Monitor *monitor;
    Reporter *reporter;
    int64_t step;
    bool is_validated;
} Pretend;

double pretend_loss(int64_t step);
void pretend_mixture(float *mixture, int blocks, int64_t step);

/* The monitor and the reporter. */
void pretend_create(Pretend *run);
void pretend_attach(Pretend *run, const PretendCheckpoint *from);
/* Both. `from` is NULL for a fresh start. */
void pretend_start(Pretend *run, const PretendCheckpoint *from);
void pretend_step(Pretend *run);
void pretend_validate(Pretend *run);
/* Steps, with the validations that are due at epoch ends, also one that a checkpoint cut short. */
void pretend_train(Pretend *run, int64_t last_step);
PretendCheckpoint pretend_save(Pretend *run);
/* Trains to the end, scores the test split, and frees the run. */
void pretend_finish(Pretend *run);
/* Without a word of how it ended, as after a kill. */
void pretend_free(Pretend *run);

/* Valid until the next call. */
const RunView *pretend_view(Pretend *run);
ScratchPath pretend_path(const Pretend *run, const char *name);
Buffer pretend_read(const Pretend *run, const char *name);
void pretend_append(const Pretend *run, const char *name, const char *text);

void add_validation(History *history, int64_t step, double loss);
int count_occurrences(const char *text, const char *part);
/* All that view.h and history.h promise a dashboard. */
void assert_view_is_sound(const RunView *view);

#endif
