#include "parxl/model/cost.h"

#include "parxl/model/branch.h"

double model_branch_cost(const ModelShape *shape, Branch branch) {
    return branch_computes(branch) ? BRANCH_CODES[branch]->cost(shape) : 0;
}

double model_architecture_cost(const ModelShape *shape, const char *letters) {
    double cost = 0;
    for (; *letters; letters++)
        cost += model_branch_cost(shape, branch_of_letter(*letters));
    return cost;
}

double model_cost_share(const ModelShape *shape, int depth, double cost) {
    double every_branch = 0;
    for (int branch = 0; branch < BRANCHES_SEARCHED; branch++)
        every_branch += model_branch_cost(shape, branch);
    return cost / (depth * every_branch);
}

void model_alternating_stack(char *letters, int depth) {
    for (int block = 0; block < depth; block++)
        letters[block] = BRANCHES[block % 2 ? BRANCH_FEED_FORWARD : BRANCH_ATTENTION].letter;
    letters[depth] = '\0';
}

static double time_of(const ModelShape *shape, const char *letters) {
    double time = 0;
    for (; *letters; letters++) {
        Branch branch = branch_of_letter(*letters);
        time += BRANCH_CODES[branch]->time ? BRANCH_CODES[branch]->time(shape)
                                           : model_branch_cost(shape, branch);
    }
    return time;
}

double model_relative_cost(const ModelShape *shape, const char *letters, int depth) {
    Setting_PATTERN alternating;
    model_alternating_stack(alternating, depth);
    return time_of(shape, letters) / time_of(shape, alternating);
}

/* Sums in another order may differ in the last bit. */
bool model_cost_meets(double relative_cost, double target) {
    return target == 0 || relative_cost <= target * (1 + 1e-9);
}
