/* The pictures, as PNG bytes. Equal arguments give equal bytes. Check `png->failed`. */
#ifndef PARXL_PLOT_PLOTS_H
#define PARXL_PLOT_PLOTS_H

#include "parxl/base/buffer.h"
#include "parxl/status/view.h"

enum { PLOT_WIDTH = 1200, PLOT_HEIGHT = 800, PLOT_CURVES = 8 };

/* A heat map of the status's mixture, with its step and tau. Under it goes the way that each block
 * took there, if there is room. */
void plot_mixture(Buffer *png, const MixtureHistory *mixtures, const Status *status);
/* The loss with the status's best, over the learning rate, the gradient, tau and named metrics. */
void plot_curves(Buffer *png, const History *history, const Status *status);
/* Each block's mixture over time. */
void plot_search(Buffer *png, const History *history, const Status *status);

/* One without a finite cost and mean is left out. */
typedef struct {
    const char *label;
    double cost;           /* as a share of that of `sf` repeated */
    double mean, min, max; /* of the score over the seeds */
    bool is_hand_made, is_winner, was_dropped;
    /* For plot_comparison() alone, and there for the first PLOT_CURVES points. */
    const History *history;
    double tokens_per_step;
} CostPoint;

typedef struct {
    const char *title, *score_label; /* such as "validation perplexity" */
    const CostPoint *points;         /* the first get the best places for their labels */
    int count;
    double target_cost; /* 0 for none */
} CostPlot;

/* A search's stacks: score against cost. */
void plot_costs(Buffer *png, const CostPlot *plot);
/* Any runs: the same, beside their losses over the tokens. It needs a point. */
void plot_comparison(Buffer *png, const CostPlot *plot);

typedef struct {
    const char *name;
    const char *const *labels; /* of its values, from left to right */
    int count;
    const int *columns; /* for each of the plot's points, its place among those */
} SettingPanel;

/* A sweep's trials: score against each setting, in a row for each of two plots that have the same
 * trials. The points' labels and costs do not count. */
void plot_settings(Buffer *png, const CostPlot plots[2], const SettingPanel *panels, int count);

#endif
