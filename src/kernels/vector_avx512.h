/* The vector primitives of AVX-512. */
#ifndef PARXL_KERNELS_VECTOR_AVX512_H
#define PARXL_KERNELS_VECTOR_AVX512_H

#include "sizes_avx512.h"
#include "vector.h"

#include <immintrin.h>

INLINE Vec load_some(const float *from, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

INLINE void store_some(float *to, Vec value, int count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return _mm512_max_ps(a, b);
}

INLINE Vec vec_sqrt(Vec a) {
    return _mm512_sqrt_ps(a);
}

INLINE float lanes_sum(Vec a) {
    return _mm512_reduce_add_ps(a);
}

INLINE float lanes_max(Vec a) {
    return _mm512_reduce_max_ps(a);
}

INLINE unsigned lane_bits(Mask mask) {
    return _mm512_movepi32_mask((__m512i)mask);
}

INLINE void interleave(Vec *low, Vec *high, Vec a, Vec b) {
    const Mask sources = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    *low = _mm512_permutex2var_ps(a, (__m512i)sources, b);
    *high = _mm512_permutex2var_ps(a, (__m512i)(sources + 8), b);
}

/* Only these need AVX512-BF16, which a compiler does not use for floats of its own accord. */
INLINE Vec round_to_pairs(Vec first, Vec second) {
    return (Vec)_mm512_cvtne2ps_pbh(second, first);
}

INLINE Vec pair_lanes(Vec first, Vec second) {
    static const uint16_t ORDER[] = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                     8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    return (Vec)_mm512_permutexvar_epi16(_mm512_loadu_si512(ORDER),
                                         (__m512i)round_to_pairs(first, second));
}

INLINE Vec add_pair_products(Vec sums, Vec a, Vec b) {
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

#endif
