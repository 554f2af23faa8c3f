/* The files in plots/. A picture that cannot be written is owed until it can. */
#ifndef PARXL_REPORT_PLOT_FILES_H
#define PARXL_REPORT_PLOT_FILES_H

#include "output_folder.h"
#include "parxl/status/view.h"
#include "tensorboard.h"

enum { PLOT_BACKLOG = 16 };
enum { OVERVIEW_CURVES, OVERVIEW_SEARCH, OVERVIEWS };

typedef struct {
    int64_t step;
    Buffer png;
} MixturePicture;

/* Zeroed, it owes nothing. */
typedef struct {
    MixturePicture owed[PLOT_BACKLOG]; /* the newest, oldest first */
    int owed_count;
    bool owes_overview[OVERVIEWS];
} PlotFiles;

/* Removes the mixture plots past `step`. The other two are removed if no rows are left, else owed,
 * where they exist, since they may show steps that were abandoned. */
void plot_files_rewind(PlotFiles *plots, const OutputFolder *destination, int64_t step,
                       bool has_rows);
/* Draws the status's mixture, for the next flush and for TensorBoard. */
void plot_files_add_mixture(PlotFiles *plots, TensorboardLog *tensorboard, const History *logged,
                            const Status *status);
/* Writes what is owed. */
bool plot_files_flush(PlotFiles *plots, const OutputFolder *destination, const History *logged,
                      const Status *status, Error *error);
void plot_files_free(PlotFiles *plots);

#endif
