/* How a sweep ended, in words and in a picture. All of these need a winner. */
#ifndef PARXL_SWEEP_VERDICT_H
#define PARXL_SWEEP_VERDICT_H

#include "schedule.h"

/* Whether the winner's lead over the next one is larger than the spread between either's seeds. */
bool verdict_is_clear(const Ledger *ledger, const Schedule *schedule);
/* A row for each trial, the best first. */
void verdict_table(Buffer *text, const Ledger *ledger, const Schedule *schedule);
/* A sentence a line: which trial won, whether its lead means anything, and what to try next. */
void verdict_sentences(Buffer *lines, const Ledger *ledger, const Schedule *schedule);
/* The score against each setting; for a search, against the cost. */
void verdict_plot(Buffer *png, const Ledger *ledger, const Schedule *schedule, const char *title);

typedef struct {
    char text[VALUE_SIZE];
} ShownValue;
/* Safe to print, and a path without the folder that all values share. It needs no winner. */
ShownValue verdict_value(const Tried *axis, int place);

#endif
