/* What a stack of blocks costs. */
#ifndef PARXL_MODEL_COST_H
#define PARXL_MODEL_COST_H

#include "parxl/model/model.h"

/* Multiply-adds a token of one branch, at the shape's seq_len and mem_len. */
double model_branch_cost(const ModelShape *shape, Branch branch);
/* The same summed over the letters. */
double model_architecture_cost(const ModelShape *shape, const char *letters);

/* Multiply-adds as a share of those of a whole supernet, which is what cost_weight multiplies. */
double model_cost_share(const ModelShape *shape, int depth, double cost);
/* `sf` repeated, in `depth` letters: the stack that costs are measured against. */
void model_alternating_stack(char *letters, int depth);
/* The cost that users see and that --target_cost limits: the blocks' training time, as a share of
 * that stack's. It is worked out from the shape, so it is the same on every machine. */
double model_relative_cost(const ModelShape *shape, const char *letters, int depth);
/* A target of 0 is none. */
bool model_cost_meets(double relative_cost, double target);

#endif
