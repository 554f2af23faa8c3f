#include "plot_files.h"

#include "parxl/base/run_files.h"
#include "parxl/plot/plots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void plot_files_rewind(PlotFiles *plots, const OutputFolder *destination, int64_t step,
                       bool has_rows) {
    char path[PATH_SIZE];
    FolderList list;
    Error unused;
    if (!path_format(path, &unused, "%s/" RUN_PLOTS_FOLDER, destination->path) ||
        !folder_list(&list, path, &unused))
        return;
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.names[i];
        bool is_curves = strcmp(name, RUN_CURVES_PLOT) == 0,
             is_search = strcmp(name, RUN_SEARCH_PLOT) == 0;
        plots->owes_curves |= is_curves && has_rows;
        plots->owes_search |= is_search && has_rows;
        if ((run_file_number(RUN_MIXTURE_PATTERN, name) > step ||
             ((is_curves || is_search) && !has_rows)) &&
            path_format(path, &unused, "%s/" RUN_PLOTS_FOLDER "/%s", destination->path, name))
            unlink(path);
    }
    folder_list_free(&list);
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

/* Frees the picture. */
static bool write_overview(const OutputFolder *destination, const char *name, Buffer *png,
                           Error *error) {
    bool ok = output_folder_replace(destination, name, png, FILE_DURABLE, error);
    buffer_free(png);
    return ok;
}

bool plot_files_flush(PlotFiles *plots, const OutputFolder *destination, const History *logged,
                      const Status *status, Error *error) {
    bool ok = write_mixtures(plots, destination, error);
    Buffer png = {0};
    if (plots->owes_curves) {
        plot_curves(&png, logged, status);
        plots->owes_curves =
            !write_overview(destination, RUN_PLOTS_FOLDER "/" RUN_CURVES_PLOT, &png, error);
    }
    if (plots->owes_search) {
        plot_search(&png, &logged->mixtures, status);
        plots->owes_search =
            !write_overview(destination, RUN_PLOTS_FOLDER "/" RUN_SEARCH_PLOT, &png, error);
    }
    return ok && !plots->owes_curves && !plots->owes_search;
}

void plot_files_free(PlotFiles *plots) {
    while (plots->owed_count > 0)
        drop_oldest(plots);
}
