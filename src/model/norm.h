/* Layer normalisation with a model's parameters, on (tokens, D). */
#ifndef PARXL_MODEL_NORM_H
#define PARXL_MODEL_NORM_H

#include "parxl/kernels/kernels.h"
#include "parxl/model/layout.h"
#include "parxl/model/segment.h"

/* out may be x. */
static inline void norm_forward(float *out, const float *x, const Model *model, NormLayout at,
                                int tokens) {
    kernels->norm(out, x, model->weights + at.gain, model->weights + at.bias, tokens,
                  model->shape.d_model);
}

/* Turns `d` from the output's gradient into x's. */
static inline void norm_backward(float *d, Gradient gradient, const float *x, const Model *model,
                                 NormLayout at, int tokens) {
    kernels->norm_backward(d, gradient.values + at.gain, gradient.values + at.bias, x,
                           model->weights + at.gain, tokens, model->shape.d_model);
}

#endif
