#include "feed_forward.h"

#include "linear.h"
#include "parxl/model/layout.h"

typedef struct {
    Linear up, down;
    const FeedForwardLayout *at;
} Layers;

static Layers layers_of(const Model *model, int block) {
    const FeedForwardLayout *at = &model->layout->blocks[block].feed_forward;
    int d = model->settings.d_model, f = model->settings.d_ffn;
    Layers layers = {linear_layer(model, at->up, f, d), linear_layer(model, at->down, d, f), at};
    layers.up.ld_out = layers.down.ld_in = padded_stride(f);
    return layers;
}

void feed_forward(float *out, float *hidden, const float *x, const Model *model, int block,
                  int tokens) {
    Layers l = layers_of(model, block);
    linear_forward(hidden, &l.up, x, model->weights + l.at->up_bias, true, tokens);
    linear_forward(out, &l.down, hidden, model->weights + l.at->down_bias, false, tokens);
}

void feed_forward_backward(float *d_x, float *d_hidden, Gradient gradient, const float *d_out,
                           const float *hidden, const float *x, const Model *model, int block,
                           int tokens) {
    Layers l = layers_of(model, block);
    kernels->sum_columns(gradient.values + l.at->down_bias, d_out, l.down.ld_out, tokens,
                         l.down.out);
    linear_backward_weight(gradient, &l.down, d_out, hidden, tokens);
    linear_backward_input(d_hidden, &l.down, d_out, false, hidden, tokens);
    kernels->sum_columns(gradient.values + l.at->up_bias, d_hidden, l.up.ld_out, tokens, l.up.out);
    linear_backward_weight(gradient, &l.up, d_hidden, x, tokens);
    linear_backward_input(d_x, &l.up, d_hidden, false, NULL, tokens);
}
