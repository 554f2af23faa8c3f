/* The optimizers' slots and coefficients, by Keras's rules. */
#ifndef PARXL_ENGINE_OPTIMIZER_H
#define PARXL_ENGINE_OPTIMIZER_H

#include "parxl/config/settings.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/model.h"

enum { OPTIMIZER_SLOTS = 2 };

/* What an optimizer keeps for each weight of a tensor. */
typedef struct {
    UpdateRule rule;
    const char *slots[OPTIMIZER_SLOTS]; /* as named in a checkpoint; NULL where unused */
    float first_start;                  /* the first slot's; the second starts at 0 */
} OptimizerTraits;

OptimizerTraits optimizer_traits(OptimizerKind kind, TensorRole role);

/* The coefficients of update number `t`, from 1, for a tensor of this role. The caller adds the
 * arrays and the gradient's scale, which starts as 1. */
Update optimizer_update(const Settings *settings, const Tensor *tensor, double lr, int64_t t);

#endif
