/* A run's plan: its length, its schedules, and the regularisation that suits them. Once a run has
 * begun only plan_apply() changes it, and that is a pure function of the plan and an event. The
 * clock and the keys act through events alone. */
#ifndef PARXL_TRAIN_PLAN_H
#define PARXL_TRAIN_PLAN_H

#include "parxl/base/buffer.h"
#include "parxl/config/settings.h"
#include "parxl/engine/engine.h"

/* A budget leaves a run at least so many steps, to anneal in. */
enum { PLAN_FEWEST_STEPS = 10 };

/* Ends the message of a refusal. */
#define WAYS_TO_A_NEW_RUN                                                                          \
    "start a new run with another --model_name or --run_dir, or start this one afresh with "       \
    "--skip_restore."

/* Plain data, which a checkpoint holds. */
typedef struct {
    Settings settings; /* resolved */
    Settings asked;    /* what all of the run's command lines gave, in their own words */
    int64_t steps_per_epoch;
    /* The last step at which the user changed the recipe, or 0. After that, no new run with these
     * settings gives the same model. */
    int64_t changed_at;
    bool is_revised; /* the user has changed anything that it learns or is scored by, at any step */
} Plan;

/* The length that the schedules are laid over. */
int64_t plan_full_steps(const Plan *plan);
/* Where the run ends: sooner, if it is to finish early. */
int64_t plan_last_step(const Plan *plan);
/* The most steps that the text is good for, whatever the budget. */
int64_t plan_most_steps(const Plan *plan);
int64_t plan_validation_period(const Plan *plan);
/* The rate and tau of the update that follows `step` updates. */
StepPlan plan_update(const Plan *plan, int64_t step);

/* The user has given --epochs or --total_steps. */
bool plan_has_given_length(const Plan *plan);
/* The clock sets the length: there is a budget, no given length and no early finish. */
bool plan_follows_budget(const Plan *plan);
/* It does, and the text is too small to use all of the time. */
bool plan_has_spare_time(const Plan *plan);

typedef enum {
    PLAN_FINISH,    /* the key f */
    PLAN_EXTEND,    /* the key + */
    PLAN_FLAGS,     /* a resume */
    PLAN_MORE_TIME, /* follows flags that raise the budget, and may reopen a finished run */
    PLAN_PACE,      /* the machine's speed is known anew */
} PlanEventKind;

typedef struct {
    PlanEventKind kind;
    int64_t step; /* updates made */
    /* PLAN_FLAGS: the command line, and the plan's settings under it. */
    const Settings *flags, *wanted;
    /* Of time: the further steps that it affords, and how many more or fewer are near enough. */
    double affordable_steps, tolerated_steps;
} PlanEvent;

/* Why a key's event cannot be met, or NULL. */
const char *plan_obstacle(const Plan *plan, PlanEvent event);
/* Refuses an event that has an obstacle, or that would leave no steps to anneal in. The plan then
 * stays as it was. */
bool plan_apply(Plan *plan, PlanEvent event, Error *error);

/* Whether the change takes the rate at `step` well back up its schedule. */
bool plan_reheats(const Plan *before, const Plan *after, int64_t step);
/* Appends "max_lr 0.1 -> 0.2, ...". A file that only moved is no change. */
void plan_list_changes(Buffer *list, const Settings *before, const Settings *after);
/* Whether one of those may lead to other weights or scores. */
bool plan_differs(const Settings *before, const Settings *after);

#endif
