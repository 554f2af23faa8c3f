/* Makes a path's table. The including file has defined the vector primitives, the
 * tile sizes of product.h, PATH_NAME and PATH_TABLE. */
#include "elementwise.h"
#include "product.h"
#include "softmax.h"
#include "update.h"

#if HAS_BFLOAT16
#include "bfloat16_product.h"
#endif

const Kernels PATH_TABLE = {
    .name = PATH_NAME,
    .multiply = multiply,
    .transpose = transpose,
    .copy_rows = copy_rows,
    .combine = combine,
    .dot = dot,
    .add_products = add_products,
    .add_arrays = add_arrays,
    .sum_columns = sum_columns,
    .blend = blend,
    .norm = norm,
    .norm_backward = norm_backward,
    .attention_softmax = attention_softmax,
    .attention_softmax_backward = attention_softmax_backward,
    .exp_sum = exp_sum,
    .exp_scaled = exp_scaled,
    .unit_rows = unit_rows,
    .pointer_sums = sum_pointer_weights,
    .update = update,
#if HAS_BFLOAT16
    .bfloat16 = &(const Bfloat16Products){pack_bfloat16, multiply_bfloat16},
#endif
};
