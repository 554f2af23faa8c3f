/* The dashboard of a sweep, fed from its folder. */
#ifndef PARXL_SWEEP_VIEWER_H
#define PARXL_SWEEP_VIEWER_H

#include "job.h"

/* With no crew it only watches. */
typedef struct {
    Folder *folder;
    Crew *crew;
    bool (*is_over)(void *context);
    void *context;
    bool ascii;
} ViewerSpec;

/* With `frame`, appends one frame as text instead. */
bool viewer_show(const ViewerSpec *spec, Buffer *frame, Error *error);

#endif
