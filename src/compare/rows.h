/* What a comparison holds. */
#ifndef PARXL_COMPARE_ROWS_H
#define PARXL_COMPARE_ROWS_H

#include "parxl/compare/comparison.h"
#include "parxl/config/option.h"
#include "parxl/status/run_list.h"
#include "parxl/status/view.h"

/* Beside the names of metrics. */
#define FIGURE_LOSS "loss"
#define FIGURE_PERPLEXITY "perplexity"

typedef enum { SCORE_BEST, SCORE_TEST, SCORE_KINDS } ScoreKind;

typedef struct ComparedRun {
    const char *path;
    struct ComparedRun *next; /* of its row, which is in order of the best loss */
    int64_t seed, step, best_step, parameters;
    int64_t changed_at; /* the step at which its recipe was last changed, or 0 */
    RunState state;
    HealthKind health;
    double seconds;
    Score scores[SCORE_KINDS]; /* a loss of NaN for none */
    Setting_PATTERN architecture;
    double multiply_adds; /* of its blocks, for one token */
    uint32_t tokenizer_id;
    uint32_t text_id;     /* of the validation text; 0 if its cache is gone */
    uint32_t fingerprint; /* of the validation's tokens and settings; 0 before the first */
} ComparedRun;

typedef struct {
    char name[PATH_SIZE]; /* safe to print */
    ComparedRun *best;
    int count;
    double cost; /* of its best run, by a measure that all rows share */
    double rank; /* the mean of the leading figure */
    Settings settings;
} ComparedRow;

struct Comparison {
    RunList list;
    ComparedRun *runs;
    ComparedRow **rows;
    int count;
    bool differs[OPTION_COUNT];
    bool leads_with_bits; /* perplexities do not compare */
    bool has_encoder;     /* which has no perplexity, so the rows go by the loss */
    Metrics named;        /* every name that a run has */
};

/* Over those of a row's runs that have it; NaN where none has. `spread` is the sample's standard
 * deviation, which takes two. */
typedef struct {
    double mean, spread, min, max;
} Figure;

/* The name of the figure that the rows go by. */
const char *comparison_lead(const Comparison *comparison);
Figure row_figure(const ComparedRow *row, ScoreKind kind, const char *name);
double row_seconds(const ComparedRow *row);
/* The worst of its runs'. */
HealthKind row_health(const ComparedRow *row);

#endif
