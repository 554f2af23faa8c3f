/* The files in plots/. A picture that cannot be written is owed until it can. */
#ifndef PARXL_REPORT_PLOT_FILES_H
#define PARXL_REPORT_PLOT_FILES_H

#include "output_folder.h"
#include "parxl/status/view.h"
#include "tensorboard_log.h"

#include <stdbool.h>
#include <stdint.h>

enum { GALLERY_BACKLOG = 16 };

typedef struct {
    int64_t step;
    Buffer png;
} MixturePicture;

/* Zeroed, it owes nothing. */
typedef struct {
    MixturePicture owed[GALLERY_BACKLOG]; /* the newest, oldest first */
    int owed_count;
    bool owes_curves, owes_search;
} Gallery;

/* Removes the mixture plots past `step`. The other two are removed if no rows are left, else owed,
 * where they exist, since they may show steps that were abandoned. */
void gallery_rewind(Gallery *gallery, const Place *place, int64_t step, bool has_rows);
/* Draws the status's mixture, for the next flush and for TensorBoard. */
void gallery_add_mixture(Gallery *gallery, Board *board, const Status *status);
/* Writes what is owed. */
bool gallery_flush(Gallery *gallery, const Place *place, const History *logged, bool is_supernet,
                   Error *error);
void gallery_free(Gallery *gallery);

#endif
