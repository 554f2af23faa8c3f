/* A run's curves in bounded memory. Plain data: zeroed it is empty, and assignment copies it. */
#ifndef PARXL_STATUS_HISTORY_H
#define PARXL_STATUS_HISTORY_H

#include "parxl/base/score.h"
#include "parxl/config/branch.h"

#include <math.h>

/* Perplexity is exp() of the loss. */
typedef enum {
    SERIES_LOSS,
    SERIES_LR,
    SERIES_TAU,
    SERIES_GRAD_NORM,
    SERIES_SPEED,
    SERIES_NAMED, /* plus the place of a metric among the history's names */
    SERIES_COUNT = SERIES_NAMED + MAX_METRICS
} Series;

/* Of one step, or the means of several. NaN where one is not known. */
typedef struct {
    double loss, perplexity, lr, tau, grad_norm, tokens_per_second;
    Metrics metrics; /* the objective's */
} Figures;

#define NO_FIGURES ((Figures){NAN, NAN, NAN, NAN, NAN, NAN, {0}})

/* All three are finite, or all three are NaN: no reading. */
typedef struct {
    double min, max, mean;
} Spread;

/* The steps from first_step to last_step. Merging keeps the extremes, so one spike always shows. */
typedef struct {
    int64_t first_step, last_step;
    double seconds; /* that the run had taken by last_step; NaN if unknown */
    Spread series[SERIES_COUNT];
} Bucket;

enum { TIMELINE_BUCKETS = 512, MIXTURE_SNAPSHOTS = 256, MIXTURE_POOL = 64 * 256 };

/* Buckets in order of step, oldest first. */
typedef struct {
    int count;
    int64_t width; /* steps that share a bucket; doubles whenever the timeline is full */
    Bucket buckets[TIMELINE_BUCKETS];
} Timeline;

/* Evenly thinned snapshots, oldest first; the last is always the newest. */
typedef struct {
    int count, blocks;
    int64_t width;
    int64_t steps[MIXTURE_SNAPSHOTS];
    float weights[MIXTURE_POOL][BRANCH_COUNT]; /* snapshot i, block b: [i * blocks + b] */
} MixtureHistory;

typedef struct {
    Timeline whole;      /* the whole run */
    Timeline recent;     /* the last 384 to 512 readings, unmerged */
    Timeline validation; /* the loss and named metrics; draw `mean` at `last_step` */
    Timeline partial;    /* likewise, of the scores on part of the validation text */
    MixtureHistory mixtures;
    Metrics named; /* the first that came, in that order; only their names count */
} History;

/* One reading; a missing one if the value is not finite. */
Spread spread_of(double value);

/* The history learns the names of the metrics. */
Bucket history_reading(History *history, int64_t step, double seconds, const Figures *figures);
/* SERIES_COUNT if no metric of that name has come. */
Series history_series(const History *history, const char *name);

/* -1 if it is empty. */
int64_t timeline_last_step(const Timeline *timeline);

/* The mean around a bucket, over `share` of the timeline's steps on either side, so that a line
 * does not lag. It narrows towards step 0, where curves are steep. NaN if the bucket has none. */
double timeline_smoothed(const Timeline *timeline, int index, Series series, double share);

/* Steps are >= 0 and should rise. What the history already covers only widens its extremes. */
void history_add(History *history, const Bucket *reading);
/* To `validation` or `partial`. */
void timeline_add_score(Timeline *scores, const Bucket *reading);
/* `mixture` holds BRANCH_COUNT weights for each block. */
void history_add_mixture(History *history, int64_t step, const float *mixture, int blocks);

/* Whether one branch has all of a block's weight. */
bool mixture_is_settled(const float weights[BRANCH_COUNT]);
/* The first snapshot's step at which the block had settled, or -1. */
int64_t mixtures_settled_step(const MixtureHistory *mixtures, int block);
/* The last step worth drawing, given a snapshot: the newest, or one soon after all had settled. */
int64_t mixtures_search_end(const MixtureHistory *mixtures);

#endif
