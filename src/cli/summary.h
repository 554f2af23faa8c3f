/* The last words of `parxl train` and `parxl search`. Every command in them can be pasted into a
 * shell. */
#ifndef PARXL_CLI_SUMMARY_H
#define PARXL_CLI_SUMMARY_H

#include "parxl/search/search.h"
#include "parxl/train/run.h"

/* For a run that did not fail. `seconds` is its time over all of its starts. */
void summary_of_run(Buffer *text, const RunOutcome *run, double seconds);
void summary_of_search(Buffer *text, const SearchResult *result, const Settings *flags);

#endif
