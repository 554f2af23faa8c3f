/* Sums, dropout and layer normalisation for one path. */
#ifndef PARXL_KERNELS_ELEMENTWISE_H
#define PARXL_KERNELS_ELEMENTWISE_H

#include "vector.h"

static void copy_rows(float *out, size_t ld_out, const float *in, size_t ld_in, int rows, int width,
                      bool accumulate) {
    for (int row = 0; row < rows; row++, out += ld_out, in += ld_in)
        EACH_VECTOR(width, {
            __builtin_prefetch(in + at + 8 * ld_in);
            Vec value = load(in + at, lanes);
            store(out + at, accumulate ? value + load(out + at, lanes) : value, lanes);
        });
}

static void combine(float *out, float a, const float *x, float b, const float *y, size_t count) {
    EACH_VECTOR(count, store(out + at, a * load(x + at, lanes) + b * load(y + at, lanes), lanes););
}

static double dot(const float *x, const float *y, size_t count) {
    enum { RUN = 1024 }; /* summed in float; the runs are summed in double */
    double total = 0;
    for (size_t start = 0; start < count; start += RUN) {
        Vec sum = {0};
        EACH_VECTOR(MIN(RUN, count - start),
                    sum += load(x + start + at, lanes) * load(y + start + at, lanes););
        total += lanes_sum(sum);
    }
    return total;
}

static void add_products(float *out, const float *x, const float *y, size_t count) {
    EACH_VECTOR(count, {
        store(out + at, load(out + at, lanes) + load(x + at, lanes) * load(y + at, lanes), lanes);
    });
}

static void add_arrays(float *out, size_t ld_out, const float *x, size_t ld_x, const float *y,
                       size_t ld_y, int rows, int width) {
    for (int row = 0; row < rows; row++, out += ld_out, x += ld_x, y += ld_y)
        EACH_VECTOR(width, store(out + at, load(x + at, lanes) + load(y + at, lanes), lanes););
}

static void sum_columns(float *sums, const float *x, size_t ld, int rows, int width) {
    enum { AT_ONCE = 8 };
    for (int row = 0; row < rows; row += AT_ONCE)
        EACH_VECTOR(width, {
            Vec sum = load(sums + at, lanes);
            for (int i = row; i < MIN(row + AT_ONCE, rows); i++)
                sum += load(x + (size_t)i * ld + at, lanes);
            store(sums + at, sum, lanes);
        });
}

/* A 32-bit finaliser of the xorshift-multiply kind, with half the key going in at each round. */
INLINE Bits hash_positions(Bits positions, uint64_t key) {
    Bits bits = positions * 0x9E3779B1U + (uint32_t)key;
    bits = ((bits ^ (bits >> 16)) * 0x85EBCA6BU) ^ (uint32_t)(key >> 32);
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
    return bits ^ (bits >> 16);
}

static float blend(const Blend *whole, size_t first, size_t count) {
    const Blend b = *whole;
    const int32_t threshold = (int32_t)(b.dropout.rate * 0x1p24F);
    const float factor = 1 / (1 - b.dropout.rate), scale = b.scale * factor;
    Vec sum = {0};
    EACH_VECTOR(count, {
        Vec value = load(b.x + first + at, lanes);
        if (threshold) {
            Bits bits = hash_positions((Bits)lane_numbers() + (uint32_t)at, b.dropout.key);
            value = keep_where((Mask)(bits >> 8) >= threshold, value);
        }
        if (b.against)
            sum += value * load(b.against + first + at, lanes);
        value *= scale;
        if (b.base)
            value += b.share * load(b.base + first + at, lanes);
        store(b.out + first + at, value, lanes);
    });
    return factor * lanes_sum(sum);
}

typedef struct {
    float mean, inverse_deviation;
} Moments;

/* Rows are taken a few at a time, so that one's chain of reductions overlaps the next one's. */
enum { NORM_ROWS = 8 };

INLINE void measure_rows(Moments *moments, const float *x, int rows, int width) {
    const float epsilon = 1e-5F, share = 1 / (float)width;
    for (int i = 0; i < rows; i++) {
        Vec sum = {0};
        EACH_VECTOR(width, sum += load(x + (size_t)i * width + at, lanes););
        moments[i].mean = lanes_sum(sum) * share;
    }
    for (int i = 0; i < rows; i++) {
        Vec squares = {0};
        EACH_VECTOR(width, {
            Vec centred = load(x + (size_t)i * width + at, lanes) - moments[i].mean;
            centred = lanes == LANES ? centred : first_lanes(centred, lanes, 0);
            squares += centred * centred;
        });
        moments[i].inverse_deviation = 1 / sqrtf(lanes_sum(squares) * share + epsilon);
    }
}

INLINE Vec standardise(Vec x, Moments moments) {
    return (x - moments.mean) * moments.inverse_deviation;
}

static void norm(float *out, const float *x, const float *gain, const float *bias, int rows,
                 int width) {
    Moments moments[NORM_ROWS];
    for (int row = 0; row < rows; row++, out += width, x += width) {
        if (row % NORM_ROWS == 0)
            measure_rows(moments, x, MIN(NORM_ROWS, rows - row), width);
        const Moments own = moments[row % NORM_ROWS];
        EACH_VECTOR(width, {
            Vec unit = standardise(load(x + at, lanes), own);
            store(out + at, gain ? unit * load(gain + at, lanes) + load(bias + at, lanes) : unit,
                  lanes);
        });
    }
}

static void norm_backward(const NormGradient *gradient) {
    const NormGradient g = *gradient;
    const int width = g.width;
    Moments moments[NORM_ROWS];
    for (int row = 0; row < g.rows; row++) {
        const size_t start = (size_t)row * width;
        const float *x = g.x + start;
        if (row % NORM_ROWS == 0)
            measure_rows(moments, x, MIN(NORM_ROWS, g.rows - row), width);
        const Moments own = moments[row % NORM_ROWS];
        Vec sum = {0}, along = {0};
        EACH_VECTOR(width, {
            Vec unit = standardise(load(x + at, lanes), own);
            Vec d_out = load(g.d_out + start + at, lanes);
            Vec d_unit = d_out * load(g.gain + at, lanes);
            store(g.d_gain + at, load(g.d_gain + at, lanes) + d_out * unit, lanes);
            store(g.d_bias + at, load(g.d_bias + at, lanes) + d_out, lanes);
            sum += d_unit;
            along += d_unit * unit;
        });
        const float mean = lanes_sum(sum) / (float)width, slope = lanes_sum(along) / (float)width;
        EACH_VECTOR(width, {
            Vec d_unit = load(g.d_out + start + at, lanes) * load(g.gain + at, lanes);
            Vec rest = d_unit - mean - slope * standardise(load(x + at, lanes), own);
            Vec d_x = rest * own.inverse_deviation;
            store(g.d_x + start + at, g.base ? d_x + load(g.base + start + at, lanes) : d_x, lanes);
        });
    }
}

#endif
