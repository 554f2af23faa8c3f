/* The vector type of one path. The including file defines LANES first, and the primitives that are
 * declared here after it. */
#ifndef PARXL_KERNELS_VECTOR_H
#define PARXL_KERNELS_VECTOR_H

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef IS_EMULATED /* which need not be fast, and should be small */
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
/* For a loop whose count is a constant once its function is inlined. Given a number, clang unrolls
 * before it inlines, and a tile's sums then live in memory instead of registers. */
#if defined(IS_EMULATED)
#define UNROLLED
#elif defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef float Vec __attribute__((vector_size(LANES * 4)));
typedef int32_t Mask __attribute__((vector_size(LANES * 4)));
typedef uint32_t Bits __attribute__((vector_size(LANES * 4)));
typedef float LooseVec __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

/* The first `count` lanes, 0 < count <= LANES; a load zeroes the rest. */
INLINE Vec load_some(const float *from, int count);
INLINE void store_some(float *to, Vec value, int count);
/* b where either is NaN. */
INLINE Vec vec_max(Vec a, Vec b);
INLINE Vec vec_sqrt(Vec a);
INLINE float lanes_sum(Vec a);
INLINE float lanes_max(Vec a);
/* Bit i is set where lane i is. */
INLINE unsigned lane_bits(Mask mask);
/* a0 b0 a1 b1 ..., over two vectors. */
INLINE void interleave(Vec *low, Vec *high, Vec a, Vec b);

#if HAS_BFLOAT16
/* A lane can hold a pair of bfloat16, the first in its low half. Such a Vec is only ever moved.
 * This rounds the floats of two vectors to nearest even, in their order. */
INLINE Vec round_to_pairs(Vec first, Vec second);
/* The same, but that each lane pairs its floats of the two. */
INLINE Vec pair_lanes(Vec first, Vec second);
/* Adds the product of each lane's seconds, and then that of its firsts. */
INLINE Vec add_pair_products(Vec sums, Vec a, Vec b);
#endif

INLINE Vec splat(float value) {
    return value - (Vec){0};
}

INLINE Vec load(const float *from, int count) {
    if (__builtin_constant_p(count) && count == LANES)
        return *(const LooseVec *)from;
    return load_some(from, count);
}

/* Any count: zeros make up what is missing. */
INLINE Vec load_up_to(const float *from, int count) {
    return count >= LANES ? load(from, LANES) : count > 0 ? load(from, count) : splat(0);
}

INLINE void store(float *to, Vec value, int count) {
    if (__builtin_constant_p(count) && count == LANES)
        *(LooseVec *)to = value;
    else
        store_some(to, value, count);
}

/* Runs the statements on each vector of `total` floats, with `at` its offset and `lanes` its
 * length, which is a constant in all but a short last one. */
#define EACH_VECTOR(total, ...)                                                                    \
    do {                                                                                           \
        size_t at = 0, end = (size_t)(total);                                                      \
        for (; at + LANES <= end; at += LANES) {                                                   \
            enum { lanes = LANES };                                                                \
            __VA_ARGS__                                                                            \
        }                                                                                          \
        if (at < end) {                                                                            \
            const int lanes = (int)(end - at);                                                     \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    } while (0)

INLINE Mask lane_numbers(void) {
    static const int32_t numbers[KERNEL_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    Mask mask;
    memcpy(&mask, numbers, sizeof mask);
    return mask;
}

INLINE Vec keep_where(Mask mask, Vec value) {
    return (Vec)(mask & (Mask)value);
}

/* `value` in the first `count` lanes, which may be any number, and `filler` after them. */
INLINE Vec first_lanes(Vec value, int count, float filler) {
    Mask inside = lane_numbers() < count;
    return (Vec)((inside & (Mask)value) | (~inside & (Mask)splat(filler)));
}

/* For x up to 88, within 2 ulp; about 1e-38 below -87, and NaN for NaN. It splits x into
 * n ln 2 + r, and scales the Taylor series of exp(r) by 2^n. */
INLINE Vec vec_exp(Vec x) {
    const float rounder = 0x1.8p23F + 127;
    x = vec_max(splat(-87), x);
    Vec shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
    Vec r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
    Vec series = r * (1.0F / 720) + 1.0F / 120;
    series = (((series * r + 1.0F / 24) * r + 1.0F / 6) * r + 0.5F) * r + 1;
    return (series * r + 1) * (Vec)((Bits)shifted << 23);
}

#endif
