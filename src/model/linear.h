/* The three products of a linear layer, whose weight is (out, in) as in PyTorch. */
#ifndef PARXL_MODEL_LINEAR_H
#define PARXL_MODEL_LINEAR_H

#include "parxl/kernels/kernels.h"
#include "parxl/model/precision.h"
#include "parxl/model/segment.h"

typedef struct {
    const Model *model;
    size_t weight;
    int out, in;
    size_t ld_out, ld_in;            /* of y and x, and of their gradients */
    bool is_x_sparse, is_d_y_sparse; /* they lie after a ReLU, and before one */
    PackedLayer packed;
} Linear;

/* With rows that touch. */
Linear linear_layer(const Model *model, size_t weight, int out, int in);

/* y = x W^T + bias, which may be NULL */
void linear_forward(float *y, const Linear *layer, const float *x, const float *bias, bool relu,
                    int tokens);
/* Where a layer's x comes from a ReLU: that x, and the gradient of the bias before the ReLU. */
typedef struct {
    const float *out;
    float *d_bias;
} ReluBackward;
#define NO_RELU ((ReluBackward){0})

/* d_x (+)= d_y W, and on through the ReLU */
void linear_backward_input(float *d_x, const Linear *layer, const float *d_y, bool accumulate,
                           ReluBackward relu, int tokens);
/* d_W (+)= d_y^T x */
void linear_backward_weight(Gradient gradient, const Linear *layer, const float *d_y,
                            const float *x, int tokens);
/* The same, and the gradient of its bias. */
void linear_backward_dense(Gradient gradient, const Linear *layer, size_t bias, const float *d_y,
                           const float *x, int tokens);

#endif
