/* The AVX2 path, with FMA: 16 registers of 8 floats. */
#include "parxl/kernels/kernels.h"

#ifdef __x86_64__
#define LANES 8
#define TILE_VECTORS 2
#define TILE_ROWS 6
#define NARROW_TILE_ROWS 8
#define PANEL_DEPTH 128
#define PREFERS_BLAS 0
#define SKIPS_ZEROS 1
#define HAS_BFLOAT16 0
#define PATH_NAME "avx2"
#define PATH_TABLE kernels_avx2
#include "vector.h"

#include <immintrin.h>

INLINE Vec load_some(const float *from, int count) {
    return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < count));
}

INLINE void store_some(float *to, Vec value, int count) {
    if (count == LANES) /* a masked store is slow on AMD's processors */
        _mm256_storeu_ps(to, value);
    else
        _mm256_maskstore_ps(to, (__m256i)(lane_numbers() < count), value);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return _mm256_max_ps(a, b);
}

INLINE Vec vec_sqrt(Vec a) {
    return _mm256_sqrt_ps(a);
}

INLINE float lanes_sum(Vec a) {
    __m128 half = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

INLINE float lanes_max(Vec a) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return MAX(half[0], half[1]);
}

INLINE unsigned lane_bits(Mask mask) {
    return (unsigned)_mm256_movemask_ps((Vec)mask);
}

INLINE void interleave(Vec *low, Vec *high, Vec a, Vec b) {
    Vec even = _mm256_unpacklo_ps(a, b), odd = _mm256_unpackhi_ps(a, b);
    *low = _mm256_permute2f128_ps(even, odd, 0x20);
    *high = _mm256_permute2f128_ps(even, odd, 0x31);
}

/* The loads put the halves where they belong, since shuffles across halves are the slow ones. */
#define HAS_WHOLE_SQUARE
INLINE void transpose_whole_square(float *out, size_t ld_out, const float *in, size_t ld_in) {
    UNROLLED for (size_t half = 0; half < LANES; half += 4) {
        Vec rows[4];
        UNROLLED for (size_t i = 0; i < 4; i++) {
            const float *row = in + i * ld_in + half;
            rows[i] = _mm256_loadu2_m128(row + 4 * ld_in, row);
        }
        Vec even_low = _mm256_unpacklo_ps(rows[0], rows[2]);
        Vec even_high = _mm256_unpackhi_ps(rows[0], rows[2]);
        Vec odd_low = _mm256_unpacklo_ps(rows[1], rows[3]);
        Vec odd_high = _mm256_unpackhi_ps(rows[1], rows[3]);
        store(out + half * ld_out, _mm256_unpacklo_ps(even_low, odd_low), LANES);
        store(out + (half + 1) * ld_out, _mm256_unpackhi_ps(even_low, odd_low), LANES);
        store(out + (half + 2) * ld_out, _mm256_unpacklo_ps(even_high, odd_high), LANES);
        store(out + (half + 3) * ld_out, _mm256_unpackhi_ps(even_high, odd_high), LANES);
    }
}

#include "path.h"
#endif
