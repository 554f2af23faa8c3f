/* The answer of a search: the stack that measures best inside the trained supernet. Each block's
 * largest logit can be far off, as when the work is spread thinly over several attention branches.
 */
#ifndef PARXL_MODEL_CHOICE_H
#define PARXL_MODEL_CHOICE_H

#include "parxl/model/model.h"

enum { SHORTLIST_SIZE = 8 };

/* Zeroed, there is none. */
typedef struct {
    int count;
    /* The chosen stack, a letter a block, then the runners-up. They differ in more than the places
     * of their identity blocks. */
    Setting_PATTERN stacks[SHORTLIST_SIZE];
    double loss,
        cost; /* the chosen one's, on all the validation text, and as model_relative_cost() */
} Choice;

/* Gives a stack's loss on the same held-out text each time. False ends the choosing. */
typedef struct {
    bool (*measure)(void *context, const char *stack, double *loss, Error *error);
    void *context;
} StackScorer;

/* About how many stacks choice_make() measures. */
int choice_usual_trials(const Model *supernet);
/* Looks for the lowest loss + cost_weight x cost share among the stacks within target_cost. It
 * leaves `loss` NaN. A settled supernet within the target has made its choice. The result depends
 * on the weights, the settings and the losses alone. */
bool choice_make(Choice *choice, const Model *supernet, const Settings *settings,
                 StackScorer scorer, Error *error);
/* Once choice->loss is known: a stack with a better objective on the same text takes the first
 * place. */
void choice_challenge(Choice *choice, const Model *supernet, const Settings *settings,
                      const char *stack, double loss);
/* Whether the chosen stack is to stand in for a mixture with this loss: every block has settled,
 * and it scores as well. */
bool choice_suffices(const Choice *choice, const Model *supernet, double mixture_loss,
                     const Settings *settings);
/* The stack that a model stands for: the chosen one, or without a choice its likeliest branches. */
void choice_architecture(Setting_PATTERN letters, const Choice *choice, const Model *model);

#endif
