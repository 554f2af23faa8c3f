/* The update on the CPU. In Muon (Jordan et al. 2024) the momentum x is made nearly orthogonal by
 * five Newton-Schulz rounds, x = P x, with P = 3.4445 - 4.775 A + 2.0315 A^2 and A the smaller Gram
 * matrix of x. The next A is P A P, so several rounds can be taken on the small side alone, and
 * their product applied to x once. A tall matrix is multiplied from the other side instead of being
 * turned. */
#include "cpu_ops.h"

#include <math.h>

enum {
    /* In float32. More would magnify the rounding of A where x is of low rank. */
    ROUNDS_AT_ONCE = 3,
    SQUARES = 3,
};

static size_t matrix_size(int rows, int columns) {
    return ROUND_UP((size_t)rows * columns, KERNEL_LANES);
}

size_t cpu_update_scratch(int count, int side, int length) {
    (void)count;
    return 2 * matrix_size(side, length) + SQUARES * matrix_size(side, side);
}

typedef struct {
    bool rounds;
    int rows, columns, side;
    float *x, *next;                    /* until it is made, the next x serves as a fourth square */
    float *gram, *polynomial, *product; /* (side, side) */
} Iteration;

static void multiply(const Iteration *it, Product product) {
    product.rounds = it->rounds;
    cpu_ops.multiply(&product);
}

static void multiply_symmetric(const Iteration *it, Product p) {
    p.upper_only = true;
    multiply(it, p);
    for (int column = KERNEL_LANES; column < p.n; column += KERNEL_LANES)
        kernels->transpose(p.c + column * p.ldc, p.ldc, p.c + column, p.ldc, column,
                           MIN(KERNEL_LANES, p.n - column));
}

/* Of two polynomials in one Gram matrix, whose product is symmetric too. */
static void multiply_squares(float *c, const float *a, const float *b, const Iteration *it) {
    const int side = it->side;
    multiply_symmetric(it, (Product){c, a, b, side, side, side, side, side, .ldb = side});
}

static void make_polynomial(float *polynomial, const Iteration *it) {
    const float *gram = it->gram;
    const int side = it->side;
    multiply_squares(polynomial, gram, gram, it);
    kernels->combine(polynomial, MUON_SQUARE, polynomial, MUON_LINEAR, gram, (size_t)side * side);
    for (size_t i = 0; i < (size_t)side; i++)
        polynomial[i * side + i] += MUON_CONSTANT;
}

/* Returns the product of the rounds' polynomials, and uses up the Gram matrix. */
static const float *multiply_polynomials(const Iteration *it, int rounds) {
    float *so_far = it->product, *spare = it->polynomial;
    make_polynomial(so_far, it);
    for (const float *last = so_far; --rounds > 0; last = it->next) {
        multiply_squares(spare, last, it->gram, it);
        multiply_squares(it->gram, spare, last, it);
        make_polynomial(it->next, it);
        multiply_squares(spare, it->next, so_far, it);
        float *made = spare;
        spare = so_far;
        so_far = made;
    }
    return so_far;
}

static void take_rounds(Iteration *it, int rounds) {
    const bool is_wide = it->rows <= it->columns;
    float *x = it->x;
    multiply_symmetric(it, (Product){.c = it->gram,
                                     .ldc = it->side,
                                     .a = x,
                                     .lda = it->columns,
                                     .a_transposed = !is_wide,
                                     .b = x,
                                     .ldb = it->columns,
                                     .b_transposed = is_wide,
                                     .m = it->side,
                                     .n = it->side,
                                     .k = MAX(it->rows, it->columns)});
    const float *factor = multiply_polynomials(it, rounds);
    multiply(it, (Product){.c = it->next,
                           .ldc = it->columns,
                           .a = is_wide ? factor : x,
                           .lda = it->side,
                           .b = is_wide ? x : factor,
                           .ldb = it->columns,
                           .m = it->rows,
                           .n = it->columns,
                           .k = it->side});
    it->x = it->next;
    it->next = x;
}

static void muon_apply(Update update, float *scratch) {
    const int side = MIN(update.rows, update.columns);
    const size_t size = (size_t)update.rows * update.columns, square = matrix_size(side, side);
    float *squares = scratch + 2 * update.count;
    Iteration it = {.rounds = update.rounds,
                    .rows = update.rows,
                    .columns = update.columns,
                    .side = side,
                    .x = scratch,
                    .next = scratch + update.count,
                    .gram = squares,
                    .polynomial = squares + square,
                    .product = squares + 2 * square};
    update.second = it.x;
    kernels->update(&update);
    double norm = sqrt(kernels->dot(it.x, it.x, size));
    kernels->combine(it.x, (float)(1 / (norm + 1e-12)), it.x, 0, it.x, size);
    const int at_once = it.rounds ? 1 : ROUNDS_AT_ONCE;
    for (int left = MUON_ROUNDS; left > 0; left -= at_once)
        take_rounds(&it, MIN(left, at_once));
    kernels->combine(update.weights, 1, update.weights, -update.rate, it.x, size);
}

void cpu_update(const Update *updates, int count, float *scratch) {
    for (const Update *update = updates; update < updates + count; update++)
        if (update->rule == RULE_MUON)
            muon_apply(*update, scratch);
        else
            kernels->update(update);
}
