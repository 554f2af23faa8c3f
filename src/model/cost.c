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

void model_alternating_stack(char *letters, int depth) {
    for (int block = 0; block < depth; block++)
        letters[block] = BRANCHES[block % 2 ? BRANCH_FEED_FORWARD : BRANCH_ATTENTION].letter;
    letters[depth] = '\0';
}

double model_relative_cost(const ModelShape *shape, const char *letters, int depth) {
    Setting_PATTERN alternating;
    model_alternating_stack(alternating, depth);
    return model_architecture_cost(shape, letters) / model_architecture_cost(shape, alternating);
}
