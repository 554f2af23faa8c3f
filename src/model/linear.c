#include "linear.h"

Linear linear_layer(const Model *model, size_t weight, int out, int in) {
    return (Linear){model, weight, out, in, out, in, .packed = packed_layer(model, weight)};
}

static void multiply(const Linear *layer, const PackedPart *b, Product *product) {
    product->rounds = layer->packed.rounds;
    product->packed = b;
    layer->model->ops->multiply(product);
}

void linear_forward(float *y, const Linear *layer, const float *x, const float *bias, bool relu,
                    int tokens) {
    multiply(layer, &layer->packed.forward,
             &(Product){.c = y,
                        .ldc = layer->ld_out,
                        .a = x,
                        .lda = layer->ld_in,
                        .b = layer->model->weights + layer->weight,
                        .ldb = layer->in,
                        .b_transposed = true,
                        .m = tokens,
                        .n = layer->out,
                        .k = layer->in,
                        .bias = bias,
                        .relu = relu,
                        .hint = layer->is_x_sparse ? HINT_SPARSE_A : HINT_NONE});
}

void linear_backward_input(float *d_x, const Linear *layer, const float *d_y, bool accumulate,
                           ReluBackward relu, int tokens) {
    multiply(layer, &layer->packed.backward,
             &(Product){.c = d_x,
                        .ldc = layer->ld_in,
                        .a = d_y,
                        .lda = layer->ld_out,
                        .b = layer->model->weights + layer->weight,
                        .ldb = layer->in,
                        .m = tokens,
                        .n = layer->in,
                        .k = layer->out,
                        .accumulate = accumulate,
                        .gate = relu.out,
                        .sums = relu.d_bias,
                        .hint = layer->is_d_y_sparse ? HINT_SPARSE_A : HINT_NONE});
}

void linear_backward_weight(Gradient gradient, const Linear *layer, const float *d_y,
                            const float *x, int tokens) {
    ProductHint of_x = layer->is_x_sparse ? HINT_SPARSE_B : HINT_NONE;
    multiply(layer, NULL,
             &(Product){.c = gradient.values + layer->weight,
                        .ldc = layer->in,
                        .a = d_y,
                        .lda = layer->ld_out,
                        .a_transposed = true,
                        .b = x,
                        .ldb = layer->ld_in,
                        .m = layer->out,
                        .n = layer->in,
                        .k = tokens,
                        .accumulate = gradient.accumulate,
                        .hint = layer->is_d_y_sparse ? HINT_SPARSE_A : of_x});
}

void linear_backward_dense(Gradient gradient, const Linear *layer, size_t bias, const float *d_y,
                           const float *x, int tokens) {
    layer->model->ops->sum_columns(gradient.values + bias, d_y, layer->ld_out, tokens, layer->out);
    linear_backward_weight(gradient, layer, d_y, x, tokens);
}
