/* The processes that train together. Without MPI, or without mpirun, it is a world of one rank. */
#ifndef PARXL_ENGINE_RANKS_H
#define PARXL_ENGINE_RANKS_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* Fails in a build without MPI that was started as one of several ranks. */
bool world_start(Error *error);
void world_finish(void);

int world_rank(void);
int world_size(void);
/* The ranks on this host, with this one. */
int world_neighbours(void);
/* Started by mpirun or srun, where stdout may look like a terminal and is none. */
bool world_is_launched(void);
/* This rank's share of its host's cores. */
int world_cores(void);
/* Warns if the launcher's binding leaves cores of this host idle. */
void world_check_binding(const Progress *progress);

/* The share of `total` things that falls to one of `parts`, as even as can be. */
typedef struct {
    int first, count;
} Share;

Share share_of(int total, int part, int parts);
/* This rank's. */
Share world_share(int total);

/* Every rank makes the calls below together. With one rank they do nothing. */

/* From rank 0. */
void world_broadcast(void *bytes, size_t total);
/* The same for a small message that may be long in coming: the others wait without spinning. */
void world_announce(void *bytes, size_t total);
void world_sum(float *values, size_t count);
void world_max(double *values, int count);
/* Each rank has filled its world_share() of the items, and gets all. */
void world_exchange(void *items, int count, size_t item_size);

/* Ends every rank. */
_Noreturn void world_abort(const Error *error);

#endif
