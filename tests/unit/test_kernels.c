/* Each path's vector loops against plain loops in double. */
#include "support_model.h"

#include "parxl/base/random.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { ROWS = 11, WIDEST = 50, ROOM = ROWS * (WIDEST + 3) + KERNEL_LANES, LONG = 1 << 16 };

/* `out` and `expected` start alike and are compared whole, so a stray write shows. */
typedef struct {
    float x[ROOM], y[ROOM], z[ROOM], out[ROOM], expected[ROOM];
} Arrays;

static void fill(Arrays *a, uint64_t seed) {
    float *drawn = drawn_floats(sizeof *a / sizeof(float), 2, seed);
    memcpy(a, drawn, sizeof *a);
    memcpy(a->expected, a->out, sizeof a->out);
    free(drawn);
}

static void assert_elements(const float *actual, const float *expected, size_t count, int width) {
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(actual[i] - expected[i]) <= 1e-5F * MAX(1, fabsf(expected[i]))))
            fail_msg("%s path, width %d: element %zu is %.9g, not %.9g", kernels->name, width, i,
                     actual[i], expected[i]);
}

/* The state is a function that runs a kernel into `out`, and its plain loop into `expected`. */
typedef struct {
    void (*run)(Arrays *a, int width);
} Comparison;

static void compare_widths(void **state) {
    const Comparison *comparison = *state;
    static Arrays a;
    for (int width = 2; width <= WIDEST; width++)
        EACH_PATH(fill(&a, width), comparison->run(&a, width),
                  assert_elements(a.out, a.expected, ROOM, width))
}

static void combine_in_place(Arrays *a, int width) {
    kernels->combine(a->out + 1, 0.3F, a->out + 1, -2, a->y, width);
    for (int i = 0; i < width; i++)
        a->expected[i + 1] = 0.3F * a->expected[i + 1] - 2 * a->y[i];
}

static void copy_rows(Arrays *a, int width) {
    kernels->copy_rows(a->out, width + 3, a->x, width + 1, ROWS, width, width % 3 == 0);
    for (int i = 0; i < ROWS * width; i++) {
        float *to = a->expected + i / width * 3 + i;
        *to = a->x[i / width + i] + (width % 3 == 0 ? *to : 0);
    }
}

static void dot(Arrays *a, int width) {
    double sum = 0;
    for (int i = 0; i < width; i++)
        sum += (double)a->x[i + 1] * a->y[i];
    a->out[0] = (float)kernels->dot(a->x + 1, a->y, width);
    a->expected[0] = (float)sum;
}

static void add_to_rows(Arrays *a, int width) {
    kernels->add_arrays(a->out, width, a->x, width, a->y, 0, ROWS, width);
    for (int i = 0; i < ROWS * width; i++)
        a->expected[i] = a->x[i] + a->y[i % width];
}

static void sum_columns(Arrays *a, int width) {
    kernels->sum_columns(a->out, a->x, width + 3, ROWS, width);
    for (int i = 0; i < ROWS * width; i++)
        a->expected[i % width] += a->x[i / width * (width + 3) + i % width];
}

/* Returns one over the deviation. */
static double standardise(double *unit, const float *x, int width) {
    double mean = 0, variance = 1e-5;
    for (int i = 0; i < width; i++)
        mean += (double)x[i] / width;
    for (int i = 0; i < width; i++)
        variance += (x[i] - mean) * (x[i] - mean) / width;
    for (int i = 0; i < width; i++)
        unit[i] = (x[i] - mean) / sqrt(variance);
    return 1 / sqrt(variance);
}

static void norm_in_place(Arrays *a, int width) {
    double unit[WIDEST];
    kernels->norm(a->out, a->out, a->y, a->z, ROWS, width);
    for (float *row = a->expected; row < a->expected + ROWS * width; row += width) {
        standardise(unit, row, width);
        for (int i = 0; i < width; i++)
            row[i] = (float)(unit[i] * a->y[i] + a->z[i]);
    }
}

/* The gain's and the bias's gradients follow that of x. */
static void norm_backward(Arrays *a, int width) {
    const int rows = ROWS - 2, gain = rows * width, bias = gain + width;
    double unit[WIDEST];
    for (int i = 0; i < rows * width; i++)
        a->x[i] += (float)(i % 2 * 5); /* no row is nearly constant */
    kernels->norm_backward(&(NormGradient){a->out, NULL, a->out, a->x, a->y, a->out + gain,
                                           a->out + bias, rows, width});
    for (int row = 0; row < rows; row++) {
        float *d = a->expected + row * width;
        double inverse = standardise(unit, a->x + row * width, width), mean = 0, slope = 0;
        for (int i = 0; i < width; i++) {
            a->expected[gain + i] += (float)(d[i] * unit[i]);
            a->expected[bias + i] += d[i];
            mean += (double)d[i] * a->y[i] / width;
            slope += d[i] * unit[i] * a->y[i] / width;
        }
        for (int i = 0; i < width; i++)
            d[i] = (float)(inverse * ((double)d[i] * a->y[i] - mean - slope * unit[i]));
    }
}

static void exp_sum_in_two_parts(Arrays *a, int width) {
    ExpSum sum = {-INFINITY, 0};
    double total = 0, scale = width % 2 ? 0.4 : 90; /* the second overflows without the shift */
    for (int i = 0; i < 2 * width; i++) {
        a->x[i] -= 3; /* below the zeros of a short vector */
        total += exp(scale * a->x[i]);
    }
    kernels->exp_sum(&sum, a->x, (float)scale, width);
    kernels->exp_sum(&sum, a->x + width, (float)scale, width);
    a->out[0] = sum.max + logf(sum.sum);
    a->expected[0] = (float)log(total);
}

static void exp_scaled(Arrays *a, int width) {
    kernels->exp_scaled(a->out, width % 3 ? a->out : NULL, -0.7F, a->x, 1.5F, 2, width);
    for (int i = 0; i < width; i++)
        a->expected[i] = (float)((width % 3 ? a->expected[i] : 0) - 0.7 * exp(1.5 * a->x[i] - 2));
}

static void check_exp(void) {
    float *x = drawn_floats(LONG, 87, 1), *out = zero_floats(LONG);
    kernels->exp_scaled(out, NULL, 1, x, 1, 0, LONG);
    for (int i = 0; i < LONG; i++)
        assert_true(fabs(out[i] / exp((double)x[i]) - 1) < 4 * FLT_EPSILON);
    kernels->exp_scaled(out, NULL, 1, (float[]){-INFINITY, -1000, 0, NAN}, 1, 0, 4);
    assert_true(out[0] >= 0 && out[0] < 1e-37F && out[1] >= 0 && out[1] < 1e-37F);
    assert_true(out[2] == 1 && isnan(out[3]));
    free(x), free(out);
}

static void test_exp_is_accurate_over_its_range(void **state) {
    (void)state;
    EACH_PATH(check_exp())
}

static void test_a_long_dot_product_keeps_its_digits(void **state) {
    (void)state;
    enum { COUNT = 1000003 };
    float *x = zero_floats(COUNT);
    for (int i = 0; i < COUNT; i++)
        x[i] = 0.1F;
    EACH_PATH(assert_true(fabs(kernels->dot(x, x, COUNT) / COUNT - 0.01) < 1e-7))
    free(x);
}

enum { LD = 7 * KERNEL_LANES, SCORES = 2 * KERNEL_LANES * LD };

static void check_query(const HeadScores *s, int query, const float *content, const float *position,
                        const float *d_weights) {
    const int seen = s->visible + query, shift = s->shift - query;
    float weights[LD] = {0}, d_content[LD] = {0}, d_position[LD] = {0};
    double sum = 0, mean = 0;
    for (int j = 0; j < seen; j++)
        sum += exp((double)s->scale * (content[j] + position[j + shift]));
    for (int j = 0; j < seen; j++) {
        weights[j] = (float)(exp((double)s->scale * (content[j] + position[j + shift])) / sum);
        mean += weights[j] * d_weights[j];
    }
    for (int j = 0; j < seen; j++)
        d_content[j] = d_position[j + shift] = weights[j] * (d_weights[j] - (float)mean) * s->scale;
    assert_elements(s->weights + query * s->ld_weights, weights, s->width, seen);
    assert_elements(s->content + query * LD, d_content, s->width, seen);
    assert_elements(s->position + query * LD, d_position, s->visible + s->shift, seen);
}

static void check_attention(int queries, int visible) {
    static float work[3][SCORES];
    float *drawn = drawn_floats(4 * (size_t)SCORES, 6, visible);
    HeadScores s = {.weights = work[0], .content = work[1], .position = work[2], .ld = LD};
    s.queries = queries, s.visible = visible, s.shift = queries - 1, s.scale = 0.6F;
    s.width = ROUND_UP(visible + queries - 1, KERNEL_LANES);
    s.ld_weights = s.width;
    memcpy(work, drawn, sizeof work);
    kernels->attention_softmax(&s);
    memcpy(s.content, drawn + 3 * SCORES, sizeof work[1]);
    kernels->attention_softmax_backward(&s);
    for (const float *row = drawn; row < drawn + queries * LD; row += LD)
        check_query(&s, (int)(row - drawn) / LD, row + SCORES, row + 2 * SCORES, row + 3 * SCORES);
    free(drawn);
}

static void test_attention_softmax_and_its_gradient(void **state) {
    (void)state;
    for (int queries = 1; queries <= 2 * KERNEL_LANES; queries += 1 + queries / 8 * 2)
        for (int visible = 1; visible <= 35; visible += 1 + queries / 8)
            EACH_PATH(check_attention(queries, visible))
}

/* 1 where kept, else 0. */
static float *dropout_mask(uint64_t key, float rate, size_t count) {
    float *mask = zero_floats(count + 1);
    for (size_t i = 0; i <= count; i++)
        mask[i] = 3;
    kernels->blend(&(Blend){mask, mask, .scale = 0.5F, .dropout = {key, rate}}, 0, count);
    assert_true(mask[count] == 3);
    for (size_t i = 0; i < count; i++) {
        assert_true(mask[i] == 0 || fabs(mask[i] * (1 - rate) - 1.5) < 1e-6);
        mask[i] = mask[i] != 0;
    }
    return mask;
}

/* Within five deviations of what independent draws would give. */
static void assert_both_kept(const float *a, const float *b, int count, double chance) {
    double both = 0;
    for (int i = 0; i < count; i++)
        both += a[i] * b[i];
    assert_true(fabs(both - count * chance) <= 5 * sqrt(2 * count * chance * (1 - chance)));
}

static void test_dropout_has_its_rate_and_is_independent(void **state) {
    (void)state;
    static const float RATES[] = {0, 0.01F, 0.1F, 0.5F, 0.9F};
    static const int LAGS[] = {1, 2, 3, 4, 8, 16, 32, 128, 256, 4096};
    for (size_t i = 0; i < COUNT_OF(RATES); i++) {
        double kept = 1 - (double)RATES[i];
        float *mask = dropout_mask(random_at(i, 0), RATES[i], LONG);
        float *other = dropout_mask(random_at(i, 1), RATES[i], LONG);
        assert_both_kept(mask, mask, LONG, kept);
        assert_both_kept(mask, other, LONG, kept * kept);
        for (size_t j = 0; j < COUNT_OF(LAGS); j++)
            assert_both_kept(mask, mask + LAGS[j], LONG - LAGS[j], kept * kept);
        free(mask), free(other);
    }
}

static void test_dropout_depends_on_neither_path_nor_length(void **state) {
    (void)state;
    float *whole = dropout_mask(random_at(1, 2), 0.4F, 200);
    for (size_t count = 1; count < 200; count += 3)
        EACH_PATH(float *mask = dropout_mask(random_at(1, 2), 0.4F, count);
                  assert_memory_equal(mask, whole, count * sizeof(float)); free(mask))
    free(whole);
}

static void test_denormals_are_flushed_only_inside(void **state) {
    (void)state;
    volatile float small = FLT_MIN, inside, outside;
    unsigned long mode = kernels_enter();
    inside = small / 4;
    kernels_leave(mode);
    outside = small / 4;
    assert_true(inside == 0 && outside > 0);
}

#define COMPARED(run)                                                                              \
    {                                                                                              \
#run, compare_widths, NULL, NULL, &(Comparison) {                                          \
            run                                                                                    \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        COMPARED(combine_in_place),
        COMPARED(copy_rows),
        COMPARED(dot),
        COMPARED(add_to_rows),
        COMPARED(sum_columns),
        COMPARED(norm_in_place),
        COMPARED(norm_backward),
        COMPARED(exp_sum_in_two_parts),
        COMPARED(exp_scaled),
        cmocka_unit_test(test_exp_is_accurate_over_its_range),
        cmocka_unit_test(test_a_long_dot_product_keeps_its_digits),
        cmocka_unit_test(test_attention_softmax_and_its_gradient),
        cmocka_unit_test(test_dropout_has_its_rate_and_is_independent),
        cmocka_unit_test(test_dropout_depends_on_neither_path_nor_length),
        cmocka_unit_test(test_denormals_are_flushed_only_inside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
