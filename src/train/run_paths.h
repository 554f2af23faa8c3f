/* What a command line asks of `parxl train`: where its run is, and which data it means. A request
 * is a Settings whose options count only where they are marked given. */
#ifndef PARXL_TRAIN_RUN_PATHS_H
#define PARXL_TRAIN_RUN_PATHS_H

#include "parxl/base/error.h"
#include "parxl/base/file.h"
#include "parxl/config/settings.h"

#include <stdbool.h>

/* Named after the data or, where a derived run names none, beside its search. None is named after a
 * TEXT that is itself a run. */
bool request_run_dir(char run_dir[PATH_SIZE], const Settings *request, Error *error);
/* Refuses a run folder that is also a folder of the data: such a run could never resume. */
bool request_check_apart(const Settings *request, const char *run_dir, Error *error);
/* For a new run without TEXT: adds those of the original script's paths that exist, or else the
 * data of `search`, which is NULL unless the run is derived. If that leaves no training data, the
 * error shows how to start. */
bool request_find_data(Settings *request, const Settings *search, Error *error);
/* Makes the stored paths absolute, so that they hold from any working directory. */
bool request_anchor_paths(Settings *request, Error *error);
/* Where a vocabulary exists already, "auto" for its size or cutoffs agrees with it. */
void request_drop_automatic(Settings *request);

#endif
