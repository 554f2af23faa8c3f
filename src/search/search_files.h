/* What lies in a search's folder beside its runs. */
#ifndef PARXL_SEARCH_SEARCH_FILES_H
#define PARXL_SEARCH_SEARCH_FILES_H

#include "parxl/search/entrants.h"

/* The name of an entrant's run, such as sfsfff-seed0. */
typedef struct {
    char text[96];
} StageName;
StageName search_stage_name(const Entrant *entrant, int64_t seed);

/* Fills in the heat losses that an earlier start has saved. */
bool search_files_read(Entrants *entrants, const char *folder, Error *error);
/* Whether the search has got past its supernet. */
bool search_files_have_stacks(const char *folder);
/* Saves how far the entrants have come. `winner_run` is NULL until the end. */
bool search_files_write(const Entrants *entrants, const char *winner_run, const char *folder,
                        Error *error);
/* Copies the winner's model into the folder and draws the plot, before it writes the result. */
bool search_files_conclude(const Entrants *entrants, const char *winner_run, const char *folder,
                           Error *error);
/* Refuses a folder that is a run's, or that has somebody's files under a search's names. */
bool search_files_check(const char *folder, Error *error);
/* Removes these files, and the runs of the stacks. */
bool search_files_clear(const char *folder, Error *error);

#endif
