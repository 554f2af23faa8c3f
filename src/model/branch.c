#include "parxl/model/branch.h"

const BranchCode IDENTITY_CODE = {0};

#define BRANCH_CODE(id, code, ...) &(code),
const BranchCode *const BRANCH_CODES[BRANCH_COUNT] = {BRANCH_TABLE(BRANCH_CODE)};

double model_branch_cost(const ModelShape *shape, Branch branch) {
    return branch_computes(branch) ? BRANCH_CODES[branch]->cost(shape) : 0;
}

double model_architecture_cost(const ModelShape *shape, const char *letters) {
    double cost = 0;
    for (; *letters; letters++)
        cost += model_branch_cost(shape, branch_of_letter(*letters));
    return cost;
}
