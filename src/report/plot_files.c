#include "plot_files.h"

#include "parxl/base/run_files.h"
#include "parxl/plot/plots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void gallery_rewind(Gallery *gallery, const Place *place, int64_t step, bool has_rows) {
    char path[PATH_SIZE];
    FolderList list;
    Error unused;
    if (!path_format(path, &unused, "%s/" RUN_PLOTS_FOLDER, place->path) ||
        !folder_list(&list, path, &unused))
        return;
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.names[i];
        bool is_curves = strcmp(name, RUN_CURVES_PLOT) == 0,
             is_search = strcmp(name, RUN_SEARCH_PLOT) == 0;
        gallery->owes_curves |= is_curves && has_rows;
        gallery->owes_search |= is_search && has_rows;
        if ((run_file_number(RUN_MIXTURE_PATTERN, name) > step ||
             ((is_curves || is_search) && !has_rows)) &&
            path_format(path, &unused, "%s/" RUN_PLOTS_FOLDER "/%s", place->path, name))
            unlink(path);
    }
    folder_list_free(&list);
}

static void drop_oldest(Gallery *gallery) {
    buffer_free(&gallery->owed[0].png);
    memmove(gallery->owed, gallery->owed + 1,
            (size_t)--gallery->owed_count * sizeof *gallery->owed);
}

void gallery_add_mixture(Gallery *gallery, Board *board, const Status *status) {
    if (gallery->owed_count == GALLERY_BACKLOG)
        drop_oldest(gallery);
    MixturePicture *picture = &gallery->owed[gallery->owed_count++];
    *picture = (MixturePicture){.step = status->step};
    plot_mixture(&picture->png, status);
    board_add_plot(board, status->step, &picture->png);
}

/* Durable, since a resume from a later checkpoint cannot draw them again. */
static bool write_mixtures(Gallery *gallery, const Place *place, Error *error) {
    bool ok = true;
    while (ok && gallery->owed_count > 0) {
        char name[2 * sizeof(RunFileName)];
        snprintf(name, sizeof name, RUN_PLOTS_FOLDER "/%s",
                 run_file_name(RUN_MIXTURE_PATTERN, gallery->owed[0].step).text);
        ok = place_replace(place, name, &gallery->owed[0].png, FILE_DURABLE, error);
        if (ok || gallery->owed[0].png.failed)
            drop_oldest(gallery);
    }
    return ok;
}

/* Frees the picture. */
static bool write_overview(const Place *place, const char *name, Buffer *png, Error *error) {
    bool ok = place_replace(place, name, png, FILE_DURABLE, error);
    buffer_free(png);
    return ok;
}

bool gallery_flush(Gallery *gallery, const Place *place, const History *logged, bool is_supernet,
                   Error *error) {
    bool ok = write_mixtures(gallery, place, error);
    Buffer png = {0};
    if (gallery->owes_curves) {
        plot_curves(&png, logged, is_supernet);
        gallery->owes_curves =
            !write_overview(place, RUN_PLOTS_FOLDER "/" RUN_CURVES_PLOT, &png, error);
    }
    if (gallery->owes_search) {
        plot_search(&png, &logged->mixtures, is_supernet);
        gallery->owes_search =
            !write_overview(place, RUN_PLOTS_FOLDER "/" RUN_SEARCH_PLOT, &png, error);
    }
    return ok && !gallery->owes_curves && !gallery->owes_search;
}

void gallery_free(Gallery *gallery) {
    while (gallery->owed_count > 0)
        drop_oldest(gallery);
}
