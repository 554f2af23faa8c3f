#include "plot_files.h"

#include "parxl/plot/plots.h"
#include "parxl/status/run_list.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const OVERVIEW_FILES[OVERVIEWS] = {RUN_PLOTS_FOLDER "/" RUN_CURVES_PLOT,
                                                      RUN_PLOTS_FOLDER "/" RUN_SEARCH_PLOT};

void plot_files_rewind(PlotFiles *plots, const OutputFolder *destination, int64_t step,
                       bool has_rows) {
    for (int i = 0; i < OVERVIEWS; i++) {
        if (!has_rows)
            unlink(path_in(destination->path, OVERVIEW_FILES[i]).text);
        plots->owes_overview[i] = has_rows && run_has_file(destination->path, OVERVIEW_FILES[i]);
    }
    output_folder_prune(destination, RUN_PLOTS_FOLDER, RUN_MIXTURE_PATTERN, step);
}

static void drop_oldest(PlotFiles *plots) {
    buffer_free(&plots->owed[0].png);
    memmove(plots->owed, plots->owed + 1, (size_t)--plots->owed_count * sizeof *plots->owed);
}

void plot_files_add_mixture(PlotFiles *plots, TensorboardLog *tensorboard, const History *logged,
                            const Status *status) {
    if (plots->owed_count == PLOT_BACKLOG)
        drop_oldest(plots);
    MixturePicture *picture = &plots->owed[plots->owed_count++];
    *picture = (MixturePicture){.step = status->step};
    plot_mixture(&picture->png, &logged->mixtures, status);
    tensorboard_log_add_plot(tensorboard, status->step, &picture->png);
}

/* Durable, since a resume from a later checkpoint cannot draw them again. */
static bool write_mixtures(PlotFiles *plots, const OutputFolder *destination, Error *error) {
    bool ok = true;
    while (ok && plots->owed_count > 0) {
        char name[2 * sizeof(RunFileName)];
        snprintf(name, sizeof name, RUN_PLOTS_FOLDER "/%s",
                 run_file_name(RUN_MIXTURE_PATTERN, plots->owed[0].step).text);
        ok = output_folder_replace(destination, name, &plots->owed[0].png, FILE_DURABLE, error);
        if (ok || plots->owed[0].png.failed)
            drop_oldest(plots);
    }
    return ok;
}

bool plot_files_flush(PlotFiles *plots, const OutputFolder *destination, const History *logged,
                      const Status *status, Error *error) {
    bool ok = write_mixtures(plots, destination, error);
    for (int i = 0; i < OVERVIEWS; i++) {
        if (!plots->owes_overview[i])
            continue;
        Buffer png = {0};
        (i == OVERVIEW_CURVES ? plot_curves : plot_search)(&png, logged, status);
        plots->owes_overview[i] =
            !output_folder_replace(destination, OVERVIEW_FILES[i], &png, FILE_DURABLE, error);
        ok &= !plots->owes_overview[i];
        buffer_free(&png);
    }
    return ok;
}

void plot_files_free(PlotFiles *plots) {
    while (plots->owed_count > 0)
        drop_oldest(plots);
}
