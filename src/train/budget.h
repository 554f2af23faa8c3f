/* --budget_minutes: the first plan of a run, and the changes of its length that keep it on time.
 * The clock decides, but only through settings, which are saved before they apply. */
#ifndef PARXL_TRAIN_BUDGET_H
#define PARXL_TRAIN_BUDGET_H

#include "session.h"

/* Whether the clock sets the run's length: it has a budget, and no length was asked for. */
bool budget_sets_length(const Session *session);
/* The same, unless the run is to finish early. */
bool budget_steers(const Session *session);
/* Seconds over all of the run's starts, without pauses and without work that a kill has lost. */
double budget_spent(const Session *session);
/* The most steps that the text is good for. */
int64_t budget_most_steps(const Session *session);

/* For a new run whose corpus is open: times the machine, and fits the model and the steps. */
bool budget_plan(Session *session, Error *error);
/* For a resumed run whose budget has grown: sets the steps that the time left is good for. */
bool budget_plan_more(Session *session, double old_minutes, Error *error);
void budget_announce(const Session *session);

/* Call after each step, and with the seconds of each scheduled validation. */
void budget_note_step(Session *session);
void budget_note_validation(Session *session, double seconds);
/* The length that the run should have from now on: its own, while that is near enough. */
int64_t budget_due_steps(const Session *session);

#endif
