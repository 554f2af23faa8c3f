/* How a search ended, in words. */
#ifndef PARXL_SEARCH_VERDICT_H
#define PARXL_SEARCH_VERDICT_H

#include "parxl/search/entrants.h"

/* The entrant's letters; a stack without blocks is "-", as --architecture takes it. */
const char *verdict_name(const Entrant *entrant);
/* A row for each entrant, the best first. */
void verdict_table(Buffer *text, const Entrants *entrants);
/* A sentence a line: which stack won, at what cost, and whether its lead means anything. */
void verdict_sentences(Buffer *lines, const Entrants *entrants);
/* Whether the winner's lead over the next one is larger than the spread between either's seeds. */
bool verdict_is_clear(const Entrants *entrants);

#endif
