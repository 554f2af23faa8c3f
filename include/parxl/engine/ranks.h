/* The processes that train together. Without MPI, or without mpirun, it is a world of one rank. */
#ifndef PARXL_ENGINE_RANKS_H
#define PARXL_ENGINE_RANKS_H

#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

/* Fails in a build without MPI that was started as one of several ranks. */
bool ranks_start(Error *error);
void ranks_finish(void);

int ranks_own(void);
int ranks_count(void);
/* The ranks on this host, with this one. */
int ranks_neighbours(void);
/* Started by mpirun or srun, where stdout may look like a terminal and is none. */
bool ranks_is_launched(void);
/* This rank's share of the cores that the ranks on its host may run on. */
int ranks_cores(void);
/* Says how many ranks there are, if several, and how to stop them. */
void ranks_introduce(const Progress *progress);
/* Warns if the launcher's binding leaves cores of this host idle. */
void ranks_check_binding(const Progress *progress);

/* The share of `total` things that falls to one of `parts`, as even as can be. */
typedef struct {
    int first, count;
} Share;

Share share_of(int total, int part, int parts);
/* This rank's. */
Share ranks_share(int total);

/* Every rank makes the calls below together. With one rank they do nothing. */

/* From rank 0. */
void ranks_broadcast(void *bytes, size_t total);
/* The same for a small message that may be long in coming: the others wait without spinning. */
void ranks_announce(void *bytes, size_t total);
void ranks_sum(float *values, size_t count);
void ranks_max(double *values, int count);
/* Each rank has filled its ranks_share() of the items, and gets all. */
void ranks_exchange(void *items, int count, size_t item_size);

/* Ends every rank. */
_Noreturn void ranks_abort(const Error *error);

#endif
