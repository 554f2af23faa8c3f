/* The names in a run folder. Users' scripts rely on them, so none may change. store/owned_files.c
 * lists those that --skip_restore removes. */
#ifndef PARXL_BASE_RUN_FILES_H
#define PARXL_BASE_RUN_FILES_H

#include "parxl/base/file.h"

#define RUNS_FOLDER "runs" /* holds the runs that have no --run_dir */

#define RUN_LOCK_FILE "parxl.lock"
#define RUN_CONFIG_FILE "config.json"
#define RUN_BEST_FILE "best.safetensors"
#define RUN_MODEL_FILE "model.safetensors"
#define RUN_LOG_FILE "training.log"
#define RUN_METRICS_FILE "metrics.jsonl"
#define RUN_TABLE_FILE "checkpoint_metrics.tsv"
#define RUN_STATUS_FILE "status.json"
#define RUN_REQUESTS_FILE "parxl.requests"
#define RUN_MANIFEST_FILE "tokens-manifest.jsonl"
/* In the order of SplitRole. */
#define RUN_CACHE_FILES "tokens-train.cache", "tokens-valid.cache", "tokens-test.cache"

#define RUN_CHECKPOINTS_FOLDER "checkpoints"
#define RUN_KEPT_FOLDER "kept"
#define RUN_EVENTS_FOLDER "logs"
#define RUN_PLOTS_FOLDER "plots"
#define RUN_CURVES_PLOT "curves.png"
#define RUN_SEARCH_PLOT "search.png"

/* Beside the runs of a sweep or a search. */
#define SWEEP_LOCK_FILE "sweep.lock"
#define SWEEP_LEDGER_FILE "sweep.json"
#define SWEEP_LOG_FILE "sweep.log"
#define SWEEP_PLOT_FILE "sweep.png"
#define SEARCH_RESULT_FILE "search.json"
#define SEARCH_PLOT_FILE "cost.png"

/* In a pattern, a run of # stands for a number, padded with zeros to at least as many digits. */
#define RUN_CHECKPOINT_PATTERN "step-#########.safetensors"
#define RUN_MIXTURE_PATTERN "step#.png"
#define RUN_EVENTS_PATTERN "events.out.tfevents.##########.parxl"

typedef struct {
    char text[64];
} RunFileName;

/* `number` is at least 0. */
RunFileName run_file_name(const char *pattern, int64_t number);
/* The number for which run_file_name() gives exactly this name, else -1. A pattern without a #
 * gives 0 for itself. */
int64_t run_file_number(const char *pattern, const char *name);

/* Whether a trainer or a sweep has left its lock or its token cache in the folder. */
bool run_files_are_in(const char *folder);
/* Fails, with the right path, if `name` leads nowhere but is that of a run in RUNS_FOLDER. */
bool run_check_bare_name(const char *name, Error *error);
/* The run folder that a MODEL is or lies in, or else its file without the extension. It goes by
 * the names alone, so the answer outlasts the model. */
bool run_stem_of_model(char stem[PATH_SIZE], const char *model, Error *error);

#endif
