/* A local search: the best of a few starting stacks is cut down to the cost target, and then
 * improved by changing one block or swapping two, until nothing helps or the trials are spent. */
#include "parxl/model/choice.h"

#include "parxl/base/memory.h"
#include "parxl/model/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_TRIALS = 24, TRIALS_A_BLOCK = 12, MOST_TRIALS = 256 };
/* A branch with less weight has hardly been trained of late, and is not tried. */
static const float TRAINED_WEIGHT = 0.02F;
static const double AS_GOOD = 0.005; /* nats, or half a percent of a perplexity */

typedef struct {
    Setting_PATTERN letters;
    double objective; /* INFINITY if it was not measured */
} Trial;

typedef struct {
    const Model *model;
    const Settings *settings;
    StackScorer scorer;
    Error *error;
    bool has_failed;
    float mixture[MAX_BLOCKS][BRANCH_COUNT];
    Trial trials[MOST_TRIALS];
    int count, limit;
} Chooser;

int choice_usual_trials(const Model *supernet) {
    return MIN(MOST_TRIALS, 4 + 6 * supernet->blocks);
}

static double cost_of(const Chooser *chooser, const Trial *trial) {
    return model_relative_cost(&chooser->model->shape, trial->letters, chooser->model->blocks);
}

static bool is_within_target(const Chooser *chooser, const Trial *trial) {
    return model_cost_meets(cost_of(chooser, trial), chooser->settings->target_cost);
}

static bool is_worth_trying(const Chooser *chooser, int block, int branch) {
    return branch == BRANCH_IDENTITY || chooser->mixture[block][branch] >= TRAINED_WEIGHT;
}

static double penalised(const Model *model, const Settings *settings, const char *stack,
                        double loss) {
    double cost = model_architecture_cost(&model->shape, stack);
    return isfinite(loss)
               ? loss + settings->cost_weight * model_cost_share(&model->shape, model->blocks, cost)
               : INFINITY;
}

static Trial measured(Chooser *chooser, Trial trial) {
    for (int i = 0; i < chooser->count; i++)
        if (strcmp(chooser->trials[i].letters, trial.letters) == 0)
            return chooser->trials[i];
    double loss = NAN;
    trial.objective = INFINITY;
    if (chooser->count >= chooser->limit || chooser->has_failed)
        return trial;
    chooser->has_failed =
        !chooser->scorer.measure(chooser->scorer.context, trial.letters, &loss, chooser->error);
    trial.objective = penalised(chooser->model, chooser->settings, trial.letters, loss);
    return chooser->trials[chooser->count++] = trial;
}

static Trial changed(Trial trial, int block, int branch) {
    trial.letters[block] = BRANCHES[branch].letter;
    return trial;
}

/* The likeliest branches; the same without identity; and as much as can be of each other kind. */
static Trial best_start(Chooser *chooser) {
    Trial likeliest = {0}, full = {0};
    model_architecture(likeliest.letters, chooser->model);
    for (int block = 0; block < chooser->model->blocks; block++) {
        float weights[BRANCH_COUNT];
        memcpy(weights, chooser->mixture[block], sizeof weights);
        weights[BRANCH_IDENTITY] = TRAINED_WEIGHT;
        full = changed(full, block, branch_likeliest(weights));
    }
    Trial best = measured(chooser, likeliest);
    for (int kind = 0; kind < BRANCHES_SEARCHED; kind++) {
        Trial start = full;
        for (int block = 0; kind != BRANCH_IDENTITY && block < chooser->model->blocks; block++)
            if (is_worth_trying(chooser, block, kind))
                start = changed(start, block, kind);
        start = measured(chooser, start);
        best = start.objective < best.objective ? start : best;
    }
    return best;
}

/* The change that loses least for the cost that it saves. Once the trials are spent, it drops the
 * branch with the least weight. */
static Trial cheaper(Chooser *chooser, Trial from) {
    Trial best = from, weakest = from;
    double least_price = INFINITY, least_weight = INFINITY, cost = cost_of(chooser, &from);
    for (int block = 0; block < chooser->model->blocks; block++) {
        Branch present = branch_of_letter(from.letters[block]);
        if (present != BRANCH_IDENTITY && chooser->mixture[block][present] < least_weight) {
            least_weight = chooser->mixture[block][present];
            weakest = changed(from, block, BRANCH_IDENTITY);
        }
        for (int branch = 0; branch < BRANCHES_SEARCHED; branch++) {
            Trial trial = changed(from, block, branch);
            double saved = cost - cost_of(chooser, &trial);
            if (saved <= 0 || !is_worth_trying(chooser, block, branch))
                continue;
            trial = measured(chooser, trial);
            double price = (trial.objective - from.objective) / saved;
            if (price < least_price) {
                least_price = price;
                best = trial;
            }
        }
    }
    return isfinite(least_price) ? best : measured(chooser, weakest);
}

static bool improve(Chooser *chooser, Trial *best, Trial trial) {
    if (chooser->count >= chooser->limit || !is_within_target(chooser, &trial))
        return false;
    trial = measured(chooser, trial);
    if (!(trial.objective < best->objective))
        return false;
    *best = trial;
    return true;
}

static bool improve_by_changes(Chooser *chooser, Trial *best) {
    bool has_improved = false;
    for (int block = 0; block < chooser->model->blocks; block++)
        for (int branch = 0; branch < BRANCHES_SEARCHED; branch++)
            if (is_worth_trying(chooser, block, branch))
                has_improved |= improve(chooser, best, changed(*best, block, branch));
    return has_improved;
}

/* At the target no block can be added before another goes. Near blocks come first. */
static bool improve_by_swaps(Chooser *chooser, Trial *best) {
    bool has_improved = false;
    for (int gap = 1; gap < chooser->model->blocks; gap++)
        for (int low = 0, high = gap; high < chooser->model->blocks; low++, high++) {
            Branch up = branch_of_letter(best->letters[low]),
                   down = branch_of_letter(best->letters[high]);
            if (up != down && is_worth_trying(chooser, low, down) &&
                is_worth_trying(chooser, high, up))
                has_improved |=
                    improve(chooser, best, changed(changed(*best, low, down), high, up));
        }
    return has_improved;
}

static bool is_listed(const Choice *choice, const char *letters) {
    Setting_PATTERN wanted, listed;
    branch_drop_identity(wanted, letters);
    for (int i = 0; i < choice->count; i++) {
        branch_drop_identity(listed, choice->stacks[i]);
        if (strcmp(wanted, listed) == 0)
            return true;
    }
    return false;
}

static void add_runners_up(Choice *choice, const Chooser *chooser) {
    while (choice->count < SHORTLIST_SIZE) {
        const Trial *next = NULL;
        for (const Trial *t = chooser->trials; t < chooser->trials + chooser->count; t++)
            if (t->objective < (next ? next->objective : INFINITY) &&
                is_within_target(chooser, t) && !is_listed(choice, t->letters))
                next = t;
        if (!next)
            return;
        memcpy(choice->stacks[choice->count++], next->letters, sizeof next->letters);
    }
}

bool choice_make(Choice *choice, const Model *supernet, const Settings *settings,
                 StackScorer scorer, Error *error) {
    Chooser *chooser = memory_array(1, sizeof *chooser);
    if (!chooser)
        return error_out_of_memory(error, "choosing a stack");
    chooser->model = supernet;
    chooser->settings = settings;
    chooser->scorer = scorer;
    chooser->error = error;
    chooser->limit = MIN(MOST_TRIALS, FIRST_TRIALS + TRIALS_A_BLOCK * supernet->blocks);
    for (int block = 0; block < supernet->blocks; block++)
        model_mixture(chooser->mixture[block], supernet, block);
    Trial best = {0};
    model_architecture(best.letters, supernet);
    if (!model_open_blocks(supernet) && is_within_target(chooser, &best))
        chooser->limit = 0;
    best = best_start(chooser);
    while (!is_within_target(chooser, &best))
        best = cheaper(chooser, best);
    /* A stack that was measured on the way there may be better still. */
    for (int i = 0; i < chooser->count; i++)
        if (chooser->trials[i].objective < best.objective &&
            is_within_target(chooser, &chooser->trials[i]))
            best = chooser->trials[i];
    while (improve_by_changes(chooser, &best) || improve_by_swaps(chooser, &best))
        continue;
    *choice = (Choice){.count = 1, .loss = NAN, .cost = cost_of(chooser, &best)};
    memcpy(choice->stacks[0], best.letters, sizeof best.letters);
    add_runners_up(choice, chooser);
    bool ok = !chooser->has_failed;
    free(chooser);
    return ok;
}

void choice_challenge(Choice *choice, const Model *supernet, const Settings *settings,
                      const char *stack, double loss) {
    Choice next = {.count = 1,
                   .loss = loss,
                   .cost = model_relative_cost(&supernet->shape, stack, supernet->blocks)};
    if (!model_cost_meets(next.cost, settings->target_cost) ||
        penalised(supernet, settings, stack, loss) >=
            penalised(supernet, settings, choice->stacks[0], choice->loss))
        return;
    memcpy(next.stacks[0], stack, (size_t)supernet->blocks);
    for (int i = 0; i < choice->count && next.count < SHORTLIST_SIZE; i++)
        if (!is_listed(&next, choice->stacks[i]))
            memcpy(next.stacks[next.count++], choice->stacks[i], sizeof choice->stacks[i]);
    *choice = next;
}

bool choice_suffices(const Choice *choice, const Model *supernet, double mixture_loss,
                     const Settings *settings) {
    return choice->count && settings->arch_settle_steps && !model_open_blocks(supernet) &&
           choice->loss <= mixture_loss + AS_GOOD;
}

void choice_architecture(Setting_PATTERN letters, const Choice *choice, const Model *model) {
    if (choice->count)
        memcpy(letters, choice->stacks[0], sizeof choice->stacks[0]);
    else
        model_architecture(letters, model);
}
