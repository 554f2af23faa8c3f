/* Layer normalisation with a model's parameters, on (tokens, D). */
#ifndef PARXL_MODEL_NORM_H
#define PARXL_MODEL_NORM_H

#include "parxl/model/layout.h"
#include "parxl/model/segment.h"

/* out may be x. */
static inline void norm_forward(float *out, const float *x, const Model *model, NormLayout at,
                                int tokens) {
    model->ops->norm(out, x, model->weights + at.gain, model->weights + at.bias, tokens,
                     model->shape.d_model);
}

/* d_x = base + the gradient of x. `base` may be NULL, and d_x may be it or d_out. */
static inline void norm_backward(float *d_x, const float *base, Gradient gradient,
                                 const float *d_out, const float *x, const Model *model,
                                 NormLayout at, int tokens) {
    model->ops->norm_backward(&(NormGradient){d_x, base, d_out, x, model->weights + at.gain,
                                              gradient.values + at.gain, gradient.values + at.bias,
                                              tokens, model->shape.d_model});
}

#endif
