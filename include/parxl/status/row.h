/* A line of metrics.jsonl, and its counterpart in checkpoint_metrics.tsv. */
#ifndef PARXL_STATUS_ROW_H
#define PARXL_STATUS_ROW_H

#include "parxl/base/buffer.h"
#include "parxl/status/view.h"

#define TABLE_HEADER "step\tepoch\tloss\tperplexity\tbits_per_byte\targmax_perplexity\ttokens\n"

typedef enum { ROW_TRAIN, ROW_VALID, ROW_TEST, ROW_PARTIAL, ROW_KINDS } RowKind;

extern const char *const ROW_KIND_NAMES[ROW_KINDS];

typedef struct {
    RowKind kind;
    int64_t step, epoch;
    double seconds;
    Figures figures; /* an evaluation has only its loss, perplexity and metrics */
    /* A train row's. Means and extremes are over the steps since the row before. */
    double loss_min, loss_max, grad_norm_max;
    int blocks;
    float mixture[MAX_BLOCKS * BRANCH_COUNT];
    /* An evaluation's. */
    int64_t tokens;
    char architecture[MAX_BLOCKS + 1]; /* chosen by measurement; else empty */
    Validation best; /* the run's result once this score is made; a test row is its score */
    /* A validation's. */
    bool requested;
    int64_t valid_fingerprint;
} Row;

void row_format(Buffer *line, const Row *row);
void row_format_table(Buffer *line, const Row *row);

/* False unless the line has a kind and a step. What else it lacks is NaN. */
bool row_parse(Row *row, const char *line);
/* -1 if the line is not a row of the table. */
int64_t row_parse_table_step(const char *line);

/* Adds the row to the view's history, and takes the status's figures from it. */
void row_apply(RunView *view, const Row *row);

#endif
