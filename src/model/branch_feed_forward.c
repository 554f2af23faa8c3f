/* The feed-forward branch: down(relu(up(x))). Its state, scratch and cache are each the hidden
 * layer or its gradient, (tokens, padded_stride(F)). */
#include "parxl/model/branch.h"

#include "linear.h"

enum { UP, UP_BIAS, DOWN, DOWN_BIAS };

static BranchTensors tensors(const ModelShape *shape) {
    int d = shape->d_model, f = shape->d_ffn;
    return (BranchTensors){{[UP] = {"up.weight", ROLE_BLOCK_MATRIX, f, d},
                            [UP_BIAS] = {"up.bias", ROLE_BIAS, VECTOR, f},
                            [DOWN] = {"down.weight", ROLE_BLOCK_MATRIX, d, f},
                            [DOWN_BIAS] = {"down.bias", ROLE_BIAS, VECTOR, d}}};
}

static double cost(const ModelShape *shape) {
    return 2.0 * shape->d_model * shape->d_ffn;
}

static void *lay_out_state(Arena *arena, const Model *model, PassShape shape) {
    return arena_take(arena, (size_t)shape.rows * shape.length,
                      padded_stride(model->shape.d_ffn) * sizeof(float));
}

static void *lay_out_scratch(Arena *arena, const Model *model, PassShape shape) {
    return shape.trains ? lay_out_state(arena, model, shape) : NULL;
}

static void *lay_out_cache(Arena *arena, const Model *model, int window) {
    (void)window;
    return lay_out_state(arena, model, (PassShape){.rows = 1, .length = DECODE_TOKENS});
}

typedef struct {
    Linear up, down;
} Layers;

static Layers layers_of(const Model *model, const size_t *at) {
    int d = model->shape.d_model, f = model->shape.d_ffn;
    Layers layers = {linear_layer(model, at[UP], f, d), linear_layer(model, at[DOWN], d, f)};
    layers.up.ld_out = layers.down.ld_in = padded_stride(f);
    layers.up.is_d_y_sparse = layers.down.is_x_sparse = true;
    return layers;
}

static void apply(float *out, float *hidden, const float *x, const Model *model, const size_t *at,
                  int tokens) {
    Layers l = layers_of(model, at);
    linear_forward(hidden, &l.up, x, model->weights + at[UP_BIAS], true, tokens);
    linear_forward(out, &l.down, hidden, model->weights + at[DOWN_BIAS], false, tokens);
}

static void forward(float *out, const float *x, const BranchCall *call) {
    const Segment *segment = call->segment;
    apply(out, call->state, x, segment->model, call->at->tensors, segment_tokens(segment));
}

static void backward(float *d_x, Gradient gradient, const float *d_out, const float *x,
                     const BranchCall *call) {
    const size_t *at = call->at->tensors;
    const float *hidden = call->state;
    float *d_hidden = call->scratch;
    int tokens = segment_tokens(call->segment);
    Layers l = layers_of(call->segment->model, at);
    linear_backward_dense(gradient, &l.down, at[DOWN_BIAS], d_out, hidden, tokens);
    linear_backward_input(d_hidden, &l.down, d_out, false,
                          (ReluBackward){hidden, gradient.values + at[UP_BIAS]}, tokens);
    linear_backward_weight(gradient, &l.up, d_hidden, x, tokens);
    linear_backward_input(d_x, &l.up, d_hidden, false, NO_RELU, tokens);
}

static void decode(float *out, const float *x, const BranchTokens *tokens) {
    apply(out, tokens->cache, x, tokens->model, tokens->at->tensors, tokens->count);
}

const BranchCode FEED_FORWARD_CODE = {
    .prefix = "ffn.",
    .tensors = tensors,
    .cost = cost,
    .lay_out_scratch = lay_out_scratch,
    .lay_out_state = lay_out_state,
    .forward = forward,
    .backward = backward,
    .lay_out_cache = lay_out_cache,
    .decode = decode,
};
