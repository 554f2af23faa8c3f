/* Muon (Jordan et al. 2024): the momentum is made nearly orthogonal by five Newton-Schulz rounds.
 * A tall matrix is multiplied from the other side instead of being turned. */
#include "muon.h"

#include "parxl/base/memory.h"

#include <math.h>

enum { ROUNDS = 5, BAND = 64 };

size_t muon_scratch_size(const Tensor *tensor) {
    size_t side = MIN(tensor->rows, tensor->columns);
    return 2 * ROUND_UP(tensor_size(tensor), KERNEL_LANES) +
           2 * ROUND_UP(side * side, KERNEL_LANES);
}

/* A product known to be symmetric: only the bands on and above the diagonal are multiplied. */
static void multiply_symmetric(Product whole) {
    for (int column = 0; column < whole.n; column += BAND) {
        Product band = whole;
        band.n = MIN(BAND, whole.n - column);
        band.m = column + band.n;
        band.c += column;
        band.b += column * (whole.b_transposed ? whole.ldb : 1);
        kernels->multiply(&band);
        kernels->transpose(whole.c + column * whole.ldc, whole.ldc, band.c, whole.ldc, column,
                           band.n);
    }
}

/* next = (3.4445 - 4.775 A + 2.0315 A^2) x, with A the smaller Gram matrix of x. */
static void newton_schulz(float *next, const float *x, float *gram, float *polynomial, int rows,
                          int columns) {
    bool is_wide = rows <= columns;
    int side = MIN(rows, columns);
    multiply_symmetric((Product){.c = gram,
                                 .ldc = side,
                                 .a = x,
                                 .lda = columns,
                                 .a_transposed = !is_wide,
                                 .b = x,
                                 .ldb = columns,
                                 .b_transposed = is_wide,
                                 .m = side,
                                 .n = side,
                                 .k = MAX(rows, columns)});
    multiply_symmetric((Product){.c = polynomial,
                                 .ldc = side,
                                 .a = gram,
                                 .lda = side,
                                 .b = gram,
                                 .ldb = side,
                                 .m = side,
                                 .n = side,
                                 .k = side});
    kernels->combine(polynomial, 2.0315F, polynomial, -4.775F, gram, (size_t)side * side);
    for (size_t i = 0; i < (size_t)side; i++)
        polynomial[i * side + i] += 3.4445F;
    kernels->multiply(&(Product){.c = next,
                                 .ldc = columns,
                                 .a = is_wide ? polynomial : x,
                                 .lda = side,
                                 .b = is_wide ? x : polynomial,
                                 .ldb = columns,
                                 .m = rows,
                                 .n = columns,
                                 .k = side});
}

void muon_apply(Update update, const Tensor *tensor, float *scratch) {
    size_t size = tensor_size(tensor), side = MIN(tensor->rows, tensor->columns);
    float *x = scratch, *next = x + update.count, *gram = next + update.count;
    float *polynomial = gram + ROUND_UP(side * side, KERNEL_LANES);
    update.second = x;
    kernels->update(&update);
    double norm = sqrt(kernels->dot(x, x, size));
    kernels->combine(x, (float)(1 / (norm + 1e-12)), x, 0, x, size);
    for (int round = 0; round < ROUNDS; round++) {
        newton_schulz(next, x, gram, polynomial, tensor->rows, tensor->columns);
        float *spare = x;
        x = next;
        next = spare;
    }
    kernels->combine(update.weights, 1, update.weights, -update.rate, x, size);
}
