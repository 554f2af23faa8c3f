/* The rows that a run logs, in metrics.jsonl, checkpoint_metrics.tsv and TensorBoard, and the mark
 * that a resume takes them back to. */
#ifndef PARXL_REPORT_METRICS_LOG_H
#define PARXL_REPORT_METRICS_LOG_H

#include "output_folder.h"
#include "parxl/report/reporter.h"
#include "parxl/status/row.h"
#include "tensorboard.h"

/* The steps since the last train row, or the last progress line. */
typedef struct {
    int64_t steps;
    double loss_sum, loss_min, loss_max, grad_norm_sum, grad_norm_max;
    Metrics sums, counts;        /* of the steps that had each */
    double timed_steps, seconds; /* of this process, so a mark lacks them */
} Tally;

void tally_add(Tally *tally, const StepReport *report);

/* A file's rows are in order of step, but a checkpoint may come between two rows of one step. So a
 * mark counts the rows of its own step. Unlike an offset, that holds in an edited file too. */
typedef struct {
    GrowingFile growing;
    int64_t last_step, rows_at_last_step;
} RowFile;

/* Zeroed, it is ready for metrics_log_rewind(). */
typedef struct {
    RowFile metrics, table;
    TensorboardLog tensorboard;
    Tally tally;
    bool is_detailed; /* as reporter_is_detailed() */
    RunView logged;   /* what a reader of metrics.jsonl sees; the plots are drawn from it */
} MetricsLog;

/* Drops the rows past the plan's mark, and reads the others into `logged`. False if a file could
 * not be read: then it is left as it is, and the records still work. */
bool metrics_log_rewind(MetricsLog *metrics_log, const OutputFolder *destination,
                        const ReportPlan *plan, const char *settings_text, Error *error);
ReportMark metrics_log_mark(const MetricsLog *metrics_log, int64_t step);

/* The row is written by the next flush. */
void metrics_log_add(MetricsLog *metrics_log, const Row *row, const Status *status);
bool metrics_log_flush(MetricsLog *metrics_log, const OutputFolder *destination,
                       FileDurability durability, Error *error);
void metrics_log_free(MetricsLog *metrics_log);

#endif
