/* Where the run of a command line is, and which data it means. The options of `flags` count only
 * where they are given. */
#ifndef PARXL_TRAIN_RUN_PATHS_H
#define PARXL_TRAIN_RUN_PATHS_H

#include "parxl/base/error.h"
#include "parxl/base/file.h"
#include "parxl/config/settings.h"
#include "parxl/train/run.h"

#include <stdbool.h>

/* Refuses a run folder that is also a folder of the data: such a run could never resume. */
bool flags_check_apart(const Settings *flags, const char *run_dir, Error *error);
/* For a new run without TEXT: adds those of the original script's paths that exist, or else the
 * data of `search`, which is NULL unless the run is derived. If that leaves no training data, the
 * error shows how to start. */
bool flags_find_data(Settings *flags, const Settings *search, Error *error);
/* Where a vocabulary exists already, "auto" for its size or cutoffs agrees with it. */
void flags_drop_automatic(Settings *flags);

#endif
