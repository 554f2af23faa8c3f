/* The three pictures, as PNG bytes. Equal arguments give equal bytes. Check `png->failed`. */
#ifndef PARXL_PLOT_PLOTS_H
#define PARXL_PLOT_PLOTS_H

#include "parxl/base/buffer.h"
#include "parxl/status/view.h"

enum { PLOT_WIDTH = 1200, PLOT_HEIGHT = 800 };

/* A heat map of the status's mixture, with its step and tau. */
void plot_mixture(Buffer *png, const Status *status);
/* Loss, perplexity, learning rate and, in a search, tau. */
void plot_curves(Buffer *png, const History *history, bool is_supernet);
/* Each block's mixture over time. */
void plot_search(Buffer *png, const MixtureHistory *mixtures, bool is_supernet);

#endif
