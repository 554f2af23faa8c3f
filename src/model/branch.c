#include "parxl/model/branch.h"

const BranchCode IDENTITY_CODE = {0};

#define BRANCH_CODE(id, code, ...) &(code),
const BranchCode *const BRANCH_CODES[BRANCH_COUNT] = {BRANCH_TABLE(BRANCH_CODE)};
