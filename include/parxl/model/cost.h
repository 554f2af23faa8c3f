/* What a stack of blocks costs. */
#ifndef PARXL_MODEL_COST_H
#define PARXL_MODEL_COST_H

#include "parxl/model/model.h"

/* Multiply-adds a token of one branch, at the shape's seq_len and mem_len. */
double model_branch_cost(const ModelShape *shape, Branch branch);
/* The same summed over the letters. */
double model_architecture_cost(const ModelShape *shape, const char *letters);

/* `sf` repeated, in `depth` letters: the stack that costs are measured against. */
void model_alternating_stack(char *letters, int depth);
/* The cost that users see and that --target_cost limits: a share of that stack's. */
double model_relative_cost(const ModelShape *shape, const char *letters, int depth);

#endif
