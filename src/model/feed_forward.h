/* The feed-forward branch: down(relu(up(x))). */
#ifndef PARXL_MODEL_FEED_FORWARD_H
#define PARXL_MODEL_FEED_FORWARD_H

#include "parxl/model/segment.h"

/* `hidden` and `d_hidden` are (tokens, padded_stride(F)); all else is (tokens, D). */
void feed_forward(float *out, float *hidden, const float *x, const Model *model, int block,
                  int tokens);
/* Overwrites d_x, and uses d_hidden as scratch. */
void feed_forward_backward(float *d_x, float *d_hidden, Gradient gradient, const float *d_out,
                           const float *hidden, const float *x, const Model *model, int block,
                           int tokens);

#endif
