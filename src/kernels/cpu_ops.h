/* The members of cpu_ops that have files of their own. */
#ifndef PARXL_KERNELS_CPU_OPS_H
#define PARXL_KERNELS_CPU_OPS_H

#include "parxl/kernels/ops.h"

void *cpu_lay_out_attention(Arena *arena, AttentionShape shape);
void cpu_attend(const Attention *all);
void cpu_attend_backward(const HeadArrays *d, const Attention *all);

size_t cpu_update_scratch(int count, int side, int length);
void cpu_update(const Update *updates, int count, float *scratch);

#endif
