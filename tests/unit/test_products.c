/* Each path's matrix product and transpose against plain loops. */
#include "support_model.h"

#include "parxl/base/pool.h"
#include "parxl/base/random.h"

#include <math.h>
#include <stdlib.h>

enum {
    A_TRANSPOSED = 1 << 0,
    B_TRANSPOSED = 1 << 1,
    ACCUMULATE = 1 << 2,
    BIAS = 1 << 3,
    RELU = 1 << 4,
    GATE = 1 << 5,
    GAPS = 1 << 6,
    OPTION_SETS = 1 << 7,
    HINTED = OPTION_SETS, /* times a ProductHint */
    MOSTLY_ZERO = HINTED << 2,
    UPPER_ONLY = HINTED << 3,
    BFLOAT16 = HINTED << 4,
};

/* Unaligned, with NaN between the rows, and ending where its allocation does. */
typedef struct {
    float *block, *values;
    size_t ld, size;
} Matrix;

static Matrix matrix(int rows, int columns, int gap, uint64_t seed) {
    Matrix m = {.ld = (size_t)columns + gap};
    m.size = rows ? (rows - 1) * m.ld + columns : 0;
    m.block = malloc((m.size + 1) * sizeof(float));
    if (!m.block)
        abort();
    m.values = m.block + 1;
    for (size_t i = 0; i < m.size; i++)
        m.values[i] = i % m.ld < (size_t)columns ? (float)(2 * random_uniform(seed, i) - 1) : NAN;
    return m;
}

/* To eight significant bits, and to the even one of two that are as near. */
static double nearest_bfloat16(double value) {
    int exponent;
    double fraction = frexp(value, &exponent);
    return ldexp(rint(fraction * 256), exponent - 8);
}

/* Packed beforehand or not, b must give the same bits. */
static void multiply_in_bfloat16(Product p, size_t size) {
    const Bfloat16Products *products = kernels_bfloat16();
    float *pairs = zero_floats(packed_size(p.k, p.n)), *twin = zero_floats(size);
    memcpy(twin, p.c, size * sizeof(float));
    products->multiply(&p, NULL);
    products->pack(pairs, &p);
    const float *unpacked = p.c;
    p.c = twin;
    products->multiply(&p, &(PackedPart){pairs, p.k, 0, 0});
    assert_memory_equal(twin, unpacked, size * sizeof(float));
    free(pairs), free(twin);
}

static double exact_element(const Product *p, size_t i, size_t j) {
    double sum = p->accumulate ? p->c[i * p->ldc + j] : 0;
    for (size_t at = 0; at < (size_t)p->k; at++)
        sum += (double)p->a[p->a_transposed ? at * p->lda + i : i * p->lda + at] *
               p->b[p->b_transposed ? j * p->ldb + at : at * p->ldb + j];
    sum += p->bias ? p->bias[j] : 0;
    return (p->relu && sum < 0) || (p->gate && !(p->gate[i * p->ldc + j] > 0)) ? 0 : sum;
}

/* A processor may lack bfloat16, but its emulation never does, so no test comes out empty. */
#define EACH_BFLOAT16_PATH(check)                                                                  \
    {                                                                                              \
        int checked = 0;                                                                           \
        EACH_PATH(if (kernels_bfloat16())(check), checked++)                                       \
        assert_true(checked > 0);                                                                  \
    }

/* Leaves the result in a copy of c. Without `accumulate`, what c held must not matter. */
static void check_path(Product p, const Matrix *c, const float *expected, int options) {
    Matrix copy = matrix(p.m, p.n, (int)c->ld - p.n, 0);
    for (size_t i = 0; i < c->size; i++)
        copy.values[i] = i % c->ld >= (size_t)p.n ? -7 : p.accumulate ? c->values[i] : NAN;
    p.c = copy.values;
    if (options & BFLOAT16)
        multiply_in_bfloat16(p, c->size);
    else
        kernels->multiply(&p);
    for (size_t i = 0; i < c->size; i++) {
        float wanted = i % c->ld < (size_t)p.n ? expected[i] : -7;
        bool is_needed = !p.upper_only || i / c->ld / KERNEL_LANES <= i % c->ld / KERNEL_LANES;
        if (is_needed && !(fabsf(p.c[i] - wanted) <= 3e-6 * sqrt(p.k + 1)))
            fail_msg("%s path, %d x %d x %d, options %d: element %zu is %g, not %g", kernels->name,
                     p.m, p.n, p.k, options, i, p.c[i], wanted);
    }
    free(copy.block);
}

/* Leaves about a fifth, and nothing at all of some stretches. */
static void thin_out(Matrix *m) {
    for (size_t i = 0; i < m->size; i++)
        if (!isnan(m->values[i]) && (random_at(6, i) % 4 || i / 150 % 5 == 4))
            m->values[i] = i % 2 ? 0.0F : -0.0F;
}

/* A copy for the caller to free. */
static float *as_multiplied(const Matrix *m, int options) {
    float *copy = zero_floats(m->size);
    for (size_t i = 0; i < m->size; i++)
        copy[i] = options & BFLOAT16 ? (float)nearest_bfloat16(m->values[i]) : m->values[i];
    return copy;
}

static void check_product(int m, int n, int k, int options) {
    int gap = options & GAPS ? 3 : 0;
    Matrix a = options & A_TRANSPOSED ? matrix(k, m, gap, 1) : matrix(m, k, gap, 1);
    Matrix b = options & B_TRANSPOSED ? matrix(n, k, 2 * gap, 2) : matrix(k, n, 2 * gap, 2);
    Matrix c = matrix(m, n, 3 * gap, 3), gate = matrix(m, n, 3 * gap, 4), bias = matrix(1, n, 0, 5);
    for (size_t i = 0; i < gate.size; i += 5)
        gate.values[i] = 0;
    Product p = {.c = c.values, .a = a.values, .b = b.values, .m = m, .n = n, .k = k};
    p.hint = (ProductHint)(options / HINTED % 4);
    p.upper_only = options & UPPER_ONLY;
    if (options & MOSTLY_ZERO)
        thin_out(p.hint == HINT_SPARSE_A ? &a : p.hint == HINT_SPARSE_B ? &b : &gate);
    p.ldc = c.ld, p.lda = a.ld, p.ldb = b.ld;
    p.a_transposed = options & A_TRANSPOSED, p.b_transposed = options & B_TRANSPOSED;
    p.accumulate = options & ACCUMULATE, p.relu = options & RELU;
    p.bias = options & BIAS ? bias.values : NULL, p.gate = options & GATE ? gate.values : NULL;
    float *expected = zero_floats(c.size);
    float *left = as_multiplied(&a, options), *right = as_multiplied(&b, options);
    Product exact = p;
    exact.a = left, exact.b = right;
    for (size_t i = 0; i < (size_t)m; i++)
        for (size_t j = 0; j < (size_t)n; j++)
            expected[i * c.ld + j] = (float)exact_element(&exact, i, j);
    free(left), free(right);
    if (options & BFLOAT16) {
        EACH_BFLOAT16_PATH(check_path(p, &c, expected, options))
    } else {
        EACH_PATH(check_path(p, &c, expected, options))
    }
    free(expected), free(a.block), free(b.block), free(c.block), free(gate.block), free(bias.block);
}

static void test_every_set_of_options(void **state) {
    (void)state;
    static const int SIZES[][3] = {{1, 1, 1}, {1, 19, 37}, {7, 21, 5}, {16, 32, 32}, {49, 50, 51},
                                   {3, 5, 0}, {0, 5, 3},   {1, 5, 0},  {4, 0, 3},    {5, 18, 600}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        for (int options = 0; options < OPTION_SETS; options++)
            check_product(SIZES[i][0], SIZES[i][1], SIZES[i][2], options);
}

static void test_every_edge_of_a_tile(void **state) {
    (void)state;
    for (int m = 1; m <= 29; m++)
        for (int n = 1; n <= 70; n++) {
            uint64_t draw = random_at(m, n);
            check_product(m, n, 1 + (int)(draw % 19), (int)(draw >> 8 & (2 * HINTED - 1)));
        }
}

static void test_sizes_past_a_cache_block(void **state) {
    (void)state;
    static const int SIZES[][3] = {
        {1100, 17, 9}, {9, 700, 270}, {67, 131, 530}, {540, 66, 97}, {65, 64, 128}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        for (int turns = 0; turns <= (A_TRANSPOSED | B_TRANSPOSED); turns++) {
            int finish = (int)random_at(i, turns) & (ACCUMULATE | BIAS | RELU | GATE | GAPS);
            check_product(SIZES[i][0], SIZES[i][1], SIZES[i][2], turns | finish);
        }
}

static void test_the_upper_half_alone(void **state) {
    (void)state;
    static const int SIDES[] = {5, 15, 45, 135, 535};
    for (size_t i = 0; i < COUNT_OF(SIDES); i++)
        for (int turns = 0; turns <= (A_TRANSPOSED | B_TRANSPOSED); turns++)
            check_product(SIDES[i], SIDES[i], 3, turns | UPPER_ONLY);
}

static void test_cached_factors(void **state) {
    (void)state;
    for (int m = 1; m <= 80; m += 1 + m / 10)
        for (int n = 16; n <= 112; n += 16) {
            int options = (int)random_at(m, n) & (A_TRANSPOSED | ACCUMULATE | GAPS);
            check_product(m, n, m * n % 23, options | HINT_CACHED * HINTED);
        }
}

/* A hint that is wrong must give the right product too. */
static void test_sparse_factors(void **state) {
    (void)state;
    static const int SIZES[][3] = {{1, 64, 1},    {9, 50, 31}, {17, 64, 64}, {21, 187, 97},
                                   {390, 61, 33}, {0, 64, 5},  {5, 64, 0},   {3, 128, 200}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        for (int turn = 0; turn < 8; turn++) {
            const int *size = SIZES[i];
            int options = (int)random_at(i, turn) & (BIAS | RELU | GATE | GAPS);
            options |= turn | (turn == (int)i ? 0 : MOSTLY_ZERO);
            check_product(size[0], size[1], size[2], options | HINT_SPARSE_A * HINTED);
            check_product(size[1], size[0], size[2], options | HINT_SPARSE_B * HINTED);
        }
}

static void test_a_gate_that_is_mostly_shut(void **state) {
    (void)state;
    static const int SIZES[][3] = {{2, 5, 64}, {13, 150, 128}, {390, 9, 64}, {7, 64, 70}};
    static const int OPTIONS[] = {0,    GAPS, B_TRANSPOSED | GAPS, A_TRANSPOSED, ACCUMULATE,
                                  BIAS, RELU};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        for (size_t j = 0; j < COUNT_OF(OPTIONS); j++)
            check_product(SIZES[i][0], SIZES[i][1], SIZES[i][2], OPTIONS[j] | GATE | MOSTLY_ZERO);
}

static void check_nan_is_kept(bool is_transposed) {
    enum { WIDTH = 64 };
    float *a = zero_floats((size_t)WIDTH * WIDTH), *b = drawn_floats((size_t)WIDTH * WIDTH, 1, 0);
    float *c = zero_floats((size_t)WIDTH * WIDTH);
    a[WIDTH + 1] = NAN;
    kernels->multiply(&(Product){c, a, b, WIDTH, WIDTH, WIDTH, WIDTH, WIDTH, WIDTH, is_transposed,
                                 .hint = HINT_SPARSE_A});
    for (int i = 0; i < WIDTH * WIDTH; i++)
        assert_true(i / WIDTH == 1 ? isnan(c[i]) : c[i] == 0);
    free(a), free(b), free(c);
}

static void test_nan_is_not_skipped_as_a_zero(void **state) {
    (void)state;
    EACH_PATH(check_nan_is_kept(false), check_nan_is_kept(true))
}

static void test_bfloat16_at_every_edge(void **state) {
    (void)state;
    for (int m = 0; m <= 18; m++)
        for (int n = m % 3; n <= 70; n += 3) {
            uint64_t draw = random_at(m, n);
            check_product(m, n, (int)(draw % 37), (int)(draw >> 8 & (OPTION_SETS - 1)) | BFLOAT16);
        }
    static const int SIZES[][3] = {{401, 17, 9}, {9, 150, 531}, {197, 66, 259}, {33, 531, 70}};
    for (int turns = 0; turns <= (A_TRANSPOSED | B_TRANSPOSED); turns++) {
        for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
            int finish = (int)random_at(i, turns) & (ACCUMULATE | BIAS | RELU | GATE | GAPS);
            check_product(SIZES[i][0], SIZES[i][1], SIZES[i][2], turns | finish | BFLOAT16);
        }
        check_product(turns ? 210 : 550, turns ? 210 : 550, 3, turns | UPPER_ONLY | BFLOAT16);
    }
}

static void check_packed_part(void) {
    enum { M = 5, N = 600, K = 651, ROW = 2 * PACKED_SIDE, COLUMN = PACKED_SIDE };
    const Bfloat16Products *products = kernels_bfloat16();
    float *a = drawn_floats((size_t)M * K, 1, 1), *b = drawn_floats((size_t)K * N, 1, 2);
    float *pairs = zero_floats(packed_size(K, N)), c[2][M * N] = {0};
    products->pack(pairs, &(Product){.b = b, .ldb = N, .n = N, .k = K});
    Product part = {c[0], a, b + (size_t)ROW * N + COLUMN, M, N - COLUMN, K - ROW, N, K, .ldb = N};
    products->multiply(&part, NULL);
    part.c = c[1], part.b = NULL;
    products->multiply(&part, &(PackedPart){pairs, K, ROW, COLUMN});
    assert_memory_equal(c[0], c[1], sizeof c[0]);
    free(a), free(b), free(pairs);
}

static void test_a_part_of_a_packed_factor(void **state) {
    (void)state;
    EACH_BFLOAT16_PATH(check_packed_part())
}

static void check_rounding(void) {
    static const float CASES[][2] = {{0x1.01p0F, 1},
                                     {0x1.03p0F, 0x1.04p0F},
                                     {-0x1.010002p0F, -0x1.02p0F},
                                     {0x1.fffffep0F, 2},
                                     {0x1.fffffep127F, INFINITY},
                                     {0x1p-127F, 0},
                                     {-INFINITY, -INFINITY},
                                     {NAN, NAN}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        float c, one = 1;
        kernels_bfloat16()->multiply(&(Product){&c, CASES[i], &one, 1, 1, 1, 1, 1, .ldb = 1}, NULL);
        assert_true(isnan(CASES[i][1]) ? isnan(c) : c == CASES[i][1]);
    }
}

static void test_rounding_to_bfloat16(void **state) {
    (void)state;
    EACH_BFLOAT16_PATH(check_rounding())
}

static void test_the_instruction_gives_the_bits_of_its_emulation(void **state) {
    (void)state;
    enum { M = 203, N = 77, K = 301 };
    const Bfloat16Products *both[] = {kernels_emulated.bfloat16, NULL};
    EACH_PATH(both[1] = strcmp(kernels->name, "avx512") == 0 ? kernels_bfloat16() : both[1])
    if (!both[1]) {
        skip();
        return;
    }
    float *a = drawn_floats((size_t)M * K, 1, 1), *b = drawn_floats((size_t)K * N, 1, 2);
    float *c[] = {zero_floats((size_t)M * N), zero_floats((size_t)M * N)};
    unsigned long mode = kernels_enter();
    for (int turns = 0; turns <= (A_TRANSPOSED | B_TRANSPOSED); turns++) {
        bool a_turned = turns & A_TRANSPOSED, b_turned = turns & B_TRANSPOSED;
        for (int i = 0; i < 2; i++)
            both[i]->multiply(&(Product){c[i], a, b, M, N, K, N, a_turned ? M : K, b_turned ? K : N,
                                         a_turned, b_turned, .accumulate = true},
                              NULL);
        assert_memory_equal(c[0], c[1], (size_t)M * N * sizeof(float));
    }
    kernels_leave(mode);
    free(a), free(b), free(c[0]), free(c[1]);
}

enum { CALLERS = 4, SIDE = 48, CALLS = 500 };

typedef struct {
    float *a, *expected, *c;
    int wrong;
} Caller;

static Product square(float *c, const float *a) {
    return (Product){c, a, a, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, .b_transposed = true};
}

static void call_repeatedly(void *context, int index, int thread) {
    Caller *caller = (Caller *)context + index;
    (void)thread;
    Product product = square(caller->c, caller->a);
    for (int i = 0; i < CALLS; i++) {
        blas_multiply(&product);
        caller->wrong += relative_error(caller->c, caller->expected, (size_t)SIDE * SIDE) > 1e-6;
    }
}

static void test_blas_takes_calls_from_many_threads(void **state) {
    (void)state;
    Error error;
    Caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        size_t size = (size_t)SIDE * SIDE;
        callers[i] = (Caller){drawn_floats(size, 1, i), zero_floats(size), zero_floats(size), 0};
        Product product = square(NULL, callers[i].a);
        for (size_t at = 0; at < size; at++)
            callers[i].expected[at] = (float)exact_element(&product, at / SIDE, at % SIDE);
    }
    Pool *pool = pool_create(CALLERS, &error);
    assert_ok(pool, error);
    pool_run(pool, CALLERS, call_repeatedly, callers);
    pool_free(pool);
    for (int i = 0; i < CALLERS; i++) {
        assert_int_equal(callers[i].wrong, 0);
        free(callers[i].a), free(callers[i].expected), free(callers[i].c);
    }
}

static void check_transpose(int rows, int columns) {
    Matrix in = matrix(rows, columns, rows % 3, 1), out = matrix(columns, rows, 2, 2);
    kernels->transpose(out.values, out.ld, in.values, in.ld, rows, columns);
    for (size_t i = 0; i < out.size; i++) {
        size_t column = i / out.ld, row = i % out.ld;
        assert_true(row < (size_t)rows ? out.values[i] == in.values[row * in.ld + column]
                                       : isnan(out.values[i]));
    }
    free(in.block), free(out.block);
}

static void test_transpose(void **state) {
    (void)state;
    for (int rows = 0; rows <= 35; rows++)
        for (int columns = 1; columns <= 35; columns++)
            EACH_PATH(check_transpose(rows, columns))
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_set_of_options),
        cmocka_unit_test(test_every_edge_of_a_tile),
        cmocka_unit_test(test_sizes_past_a_cache_block),
        cmocka_unit_test(test_the_upper_half_alone),
        cmocka_unit_test(test_cached_factors),
        cmocka_unit_test(test_sparse_factors),
        cmocka_unit_test(test_a_gate_that_is_mostly_shut),
        cmocka_unit_test(test_nan_is_not_skipped_as_a_zero),
        cmocka_unit_test(test_bfloat16_at_every_edge),
        cmocka_unit_test(test_a_part_of_a_packed_factor),
        cmocka_unit_test(test_rounding_to_bfloat16),
        cmocka_unit_test(test_the_instruction_gives_the_bits_of_its_emulation),
        cmocka_unit_test(test_blas_takes_calls_from_many_threads),
        cmocka_unit_test(test_transpose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
