/* The paper's whole procedure: train a supernet, shortlist its best stacks, and train those against
 * hand-made ones. Each stage is an ordinary run in the search's folder, so a search that is started
 * again goes through the same stages, and finds the first ones done. */
#ifndef PARXL_SEARCH_SEARCH_H
#define PARXL_SEARCH_SEARCH_H

#include "parxl/search/entrants.h"
#include "parxl/status/monitor.h"
#include "parxl/train/run.h"

#define SEARCH_SUPERNET_RUN "supernet"
#define SEARCH_RESULT_FILE "search.json"
#define SEARCH_PLOT_FILE "cost.png"

/* Runs one stage as run_train() does, with a reporter for it, after it has freed `result`. `title`
 * says which stage it is. */
typedef struct {
    bool (*run)(void *context, RunOutcome *result, RunSpec spec, const char *title, Error *error);
    void *context;
} StageRunner;

/* Zeroed, it may be freed. */
typedef struct {
    char folder[PATH_SIZE];
    bool is_finished; /* else it was stopped, and the rest does not count */
    Entrants entrants;
    char winner_run[PATH_SIZE];
    RunOutcome stage; /* the last one's */
    Buffer cautions;  /* why the result may mislead, a line each */
} SearchResult;

/* A stop is no failure. */
bool search_run(SearchResult *result, const Settings *flags, StageRunner runner, Error *error);
/* Free the last stage's reporter first. */
void search_result_free(SearchResult *result);

#endif
