/* Transformer-XL's attention between the projections, for one row of a batch at a time. */
#ifndef PARXL_MODEL_HEADS_H
#define PARXL_MODEL_HEADS_H

#include "parxl/base/memory.h"
#include "parxl/model/segment.h"

/* Scratch for one row, small enough to stay in cache. */
typedef struct {
    size_t ld_keys, ld_model;            /* strides of arrays that are K and D wide */
    float *turned;                       /* (D, K): the keys forward, the values backward */
    float *gathered;                     /* (K, D): the other of the two */
    float *by_content, *by_position;     /* (T, D): the queries plus each bias */
    float *content, *position;           /* (KERNEL_LANES, K): the scores of some queries */
    float *d_by_content, *d_by_position; /* (T, D) */
    float *d_keys, *d_values;            /* (K, D) */
} Heads;

/* One row's arrays, or their gradients. */
typedef struct {
    float *queries;            /* (T, D) */
    float *memory_kv, *own_kv; /* (M, 2D) and (T, 2D): keys, then values */
    float *mixed;              /* (T, D): the heads' outputs side by side */
} HeadsRow;

void heads_lay_out(Heads *heads, Arena *arena, const Model *model, PassShape shape);
/* Floats in one row's attention weights. */
size_t heads_weights_size(const Heads *heads, const Model *model, int length);

/* Fills row->mixed, and `weights` unless it is NULL. */
void heads_forward(const HeadsRow *row, float *weights, const Heads *heads, const Segment *segment,
                   int block);
/* From d_row->mixed, overwrites the rest of d_row. Adds to the two biases' gradients and to
 * d_positions, which is laid out like the positions. */
void heads_backward(const HeadsRow *d_row, float *d_positions, Gradient gradient,
                    const HeadsRow *row, float *weights, const Heads *heads, const Segment *segment,
                    int block);

#endif
