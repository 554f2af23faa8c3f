/* One block: its branches, each with its norm, dropout and residual, and their mixture. */
#ifndef PARXL_MODEL_BLOCK_H
#define PARXL_MODEL_BLOCK_H

#include "parxl/model/layout.h"
#include "parxl/model/pass.h"

/* From the block's input to the next block's. */
void block_forward(Pass *pass, const Segment *segment, int block);
/* From pass->d_above to pass->d_below. */
void block_backward(Pass *pass, const Segment *segment, Gradient gradient, int block);

#endif
