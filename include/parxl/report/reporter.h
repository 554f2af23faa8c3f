/* All that flows out of the training thread: the monitor, standard output, and the run folder's
 * training.log, metrics.jsonl, checkpoint_metrics.tsv, status.json, logs/ and plots/.
 *
 * Nothing here fails or waits for a reader. What cannot be written gives one standing warning and
 * is tried again later; the process must ignore SIGXFSZ. Texts need not be safe to print.
 * Call from one thread at a time; reporter_set_headless() and reporter_notice() suit any thread. */
#ifndef PARXL_REPORT_REPORTER_H
#define PARXL_REPORT_REPORTER_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"
#include "parxl/base/score.h"
#include "parxl/config/settings.h"
#include "parxl/status/monitor.h"

typedef struct Reporter Reporter;

/* Touches no file until reporter_attach(); the lines so far then go to training.log. The monitor is
 * borrowed, and forgets any earlier run. Headless, lines also go to the descriptor `output`. */
Reporter *reporter_create(Monitor *monitor, int output, bool headless, Error *error);
/* Writes status.json a last time, and gives `output` a moment to take the last lines. */
void reporter_free(Reporter *reporter);

/* For when the dashboard is gone: after a hang-up, or before the summary. The first warnings that
 * it showed are then printed, since they may have scrolled past unread. */
void reporter_set_headless(Reporter *reporter, bool headless);
void reporter_set_name(Reporter *reporter, const char *name);

/* As cheap as a step. Both show that the run is not stalled. reporter_step() goes back to
 * PHASE_TRAINING. */
void reporter_phase(Reporter *reporter, Phase phase, double fraction);
/* Feeds reporter_phase() and reporter_notice(), and interrupts the work on REQUEST_STOP. */
Progress reporter_progress(Reporter *reporter);

/* A line for the log and the dashboard's events. An event's starts with the present step. */
void reporter_notice(Reporter *reporter, NoticeLevel level, const char *format, ...) PRINTF_LIKE(3);
void reporter_event(Reporter *reporter, NoticeLevel level, const char *format, ...) PRINTF_LIKE(3);
/* Lines for the log and headless output alone, such as the summary. */
void reporter_print(Reporter *reporter, const char *text);
/* A warning that stands until NULL takes it back. It is logged whenever its text changes. */
void reporter_set_warning(Reporter *reporter, const char *text);

/* The logs' state at a checkpoint, half-filled means included: one line of ASCII for its metadata.
 * It holds no time, so equal runs have equal marks. */
typedef struct {
    char text[256 + 96 * MAX_METRICS];
} ReportMark;

typedef struct {
    const char *folder;       /* exists, and is locked by this process */
    const Settings *settings; /* for the log and plot frequencies */
    const char *config_json;  /* the text of config.json */
    int64_t step;             /* of the checkpoint that was restored, else 0 */
    const char *mark;         /* that checkpoint's; NULL on a fresh start */
    int64_t total_steps, steps_per_epoch, tokens_per_step;
    int64_t validation_period;  /* in steps */
    uint32_t valid_fingerprint; /* validations compare only where it is the same */
    int64_t parameters;
    int threads, ranks;
    const char *backend;
    const char *device; /* a GPU and its memory; empty or NULL on the CPU */
    int blocks;
    bool is_supernet;
    const float *mixture; /* BRANCH_COUNT weights a block, at `step` */
    double tau;           /* that of update `step`; at step 0, the first one's */
    bool skips_plots_at_stop;
} ReportPlan;

/* Starts to write, once. First it takes every file back to the mark, and reads the history, the
 * validations and the times from what is left. Do not attach to a run that must stay unchanged. */
void reporter_attach(Reporter *reporter, const ReportPlan *plan);

/* The run's length has changed, and with it the text of config.json. */
void reporter_replan(Reporter *reporter, int64_t total_steps, const char *config_json);

typedef struct {
    int64_t step; /* updates made, this one included */
    double loss, lr, tau, grad_norm;
    double seconds;       /* that this step took */
    const float *mixture; /* BRANCH_COUNT weights a block, after the update */
    Metrics metrics;      /* the objective's, each a mean over this step's targets */
    double muon_lr;       /* of the blocks' matrices; 0 if they have no rate of their own */
} StepReport;

/* Call after every update, before that step's evaluation and checkpoint. It writes the train row
 * and the plots when their frequencies say so, and both at the last step; on other steps it does no
 * I/O and allocates nothing. */
void reporter_step(Reporter *reporter, const StepReport *report);

/* Whether the run has more rows than --log_frequency asks for: a new run has, unless that flag is
 * given, and the mark keeps it so. Its train rows then come oftener at first. One that has not
 * should get no SCORED_PARTIAL either. */
bool reporter_is_detailed(const Reporter *reporter);

/* An evaluation at the present step: its rows and its event. `architecture` has the letters that a
 * search chose by measurement (NULL or empty for none), whose headline_chosen_name() and
 * CHOSEN_COST are among the metrics. `best` is the run's result, this score counted. */
void reporter_score(Reporter *reporter, ScoredSplit split, const Score *score,
                    const char *architecture, Validation best);

/* For the dashboard and status.json; it logs nothing. `since` is a step or -1, and `text` may be
 * NULL. Call it after reporter_attach() too: a resume does not remember it. */
void reporter_set_health(Reporter *reporter, HealthKind kind, int64_t since, const char *text);

/* Flushes the logs durably. Call just before each checkpoint is written, and store the result. */
ReportMark reporter_mark(Reporter *reporter);
/* For the status: a checkpoint of the present step is on disk, and the next is due at `next_step`,
 * or -1. Call it after a restore too. It logs nothing. */
void reporter_checkpoint(Reporter *reporter, int64_t next_step);

/* The plots at the present step, on request. */
void reporter_plot(Reporter *reporter);
/* For the dashboard, status.json and TensorBoard. The text starts with its prompt. */
void reporter_sample(Reporter *reporter, const char *text);

/* RUN_PAUSED stops the clock. An end (finished, stopped, failed) brings curves.png, search.png and
 * status.json up to date. */
void reporter_set_state(Reporter *reporter, RunState state);

#endif
