/* The processes that train together. Without MPI, or without mpirun, it is a world of one rank. */
#ifndef PARXL_TRAIN_WORLD_H
#define PARXL_TRAIN_WORLD_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* Fails in a build without MPI that was started as one of several ranks. */
bool world_start(Error *error);
void world_finish(void);

int world_rank(void);
int world_size(void);
/* Started by mpirun or srun, where stdout may look like a terminal and is none. */
bool world_is_launched(void);
/* This rank's share of its host's cores. */
int world_cores(void);
/* Warns if the launcher's binding leaves cores of this host idle. */
void world_check_binding(const Progress *progress);

#endif
