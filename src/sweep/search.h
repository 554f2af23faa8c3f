/* `parxl search` as a sweep over --architecture, whose values a supernet proposes. */
#ifndef PARXL_SWEEP_SEARCH_H
#define PARXL_SWEEP_SEARCH_H

#include "parxl/train/run.h"
#include "schedule.h"

#define SEARCH_SUPERNET_RUN "supernet"
#define FROM_SUPERNET "the search"

bool search_check_flags(const Settings *flags, Error *error);
/* Fills a new ledger with the supernet, and with the stacks of a search.json in `folder`. */
bool search_start(Ledger *ledger, const char *folder, Error *error);
/* For a new supernet. */
void search_keep_undecided(Settings *flags);
/* Adds the best few of its stacks and the hand-made ones, and takes its flags for them. */
void search_enter_stacks(Ledger *ledger, const RunOutcome *supernet);
/* Whether the verdict is measured against this stack. */
bool search_is_yardstick(const Trial *trial);
/* search.json. */
void search_format(Buffer *text, const Ledger *ledger, const Schedule *schedule);

#endif
