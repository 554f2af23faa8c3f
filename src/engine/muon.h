/* Muon's update of the blocks' matrices. */
#ifndef PARXL_ENGINE_MUON_H
#define PARXL_ENGINE_MUON_H

#include "parxl/kernels/kernels.h"
#include "parxl/model/model.h"

#include <stddef.h>

/* Floats of scratch that muon_apply() needs for this matrix. */
size_t muon_scratch_size(const Tensor *tensor);
/* The update of a whole matrix under RULE_MUON. `products` is NULL for float32. */
void muon_apply(Update update, const Tensor *tensor, const Bfloat16Products *products,
                float *scratch);

#endif
