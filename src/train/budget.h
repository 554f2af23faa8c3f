/* --budget_minutes: times the machine, and tells the plan what the time affords. */
#ifndef PARXL_TRAIN_BUDGET_H
#define PARXL_TRAIN_BUDGET_H

#include "parxl/data/corpus.h"
#include "parxl/train/plan.h"

/* How fast a run goes. Times count as budget_spent() does. */
typedef struct {
    const Plan *plan; /* borrowed, like the next two */
    Corpus *corpus;
    const Model *teacher;                    /* or NULL */
    double start_time;                       /* as clock_seconds() */
    double spent_before, paused;             /* by earlier starts; in this one */
    double step_seconds, validation_seconds; /* a recent mean, and the last; 0 if unknown */
    double steps;                            /* in that mean */
    int64_t timed_steps;                     /* in this start */
    double noted_at, planned_at; /* the last step or validation, and the last change of the plan */
    bool is_short;               /* the time that this start added is too little for any steps */
} Budget;

/* Seconds over all of the run's starts, without pauses and without work that a kill has lost. */
double budget_spent(const Budget *budget);

/* For a new run: gives the settings the largest model that can be trained well in the time, and its
 * steps. The recipe has yet to fit them. */
bool budget_choose_size(Settings *settings, Budget *budget, const Progress *progress, Error *error);
/* The event for a resumed run whose budget has grown from `old_minutes`. */
bool budget_more_time(PlanEvent *event, Budget *budget, int64_t step, double old_minutes,
                      const Progress *progress, Error *error);
/* Says what is left at the start of training, and what keeps it from being used. */
void budget_announce(const Budget *budget, int64_t step, const Progress *progress);

/* Call after each step, and with the seconds of each scheduled validation. */
void budget_note_step(Budget *budget);
void budget_note_validation(Budget *budget, double seconds);
/* The event for the present speed. False if there is none to go by, or no budget to follow. */
bool budget_pace(PlanEvent *event, const Budget *budget, int64_t step);

#endif
