/* The AVX-512 path with its instructions spelled out in plain C, so that any machine can test the
 * 16-lane loops, and the packing and tiling of bfloat16. */
#include "sizes_avx512.h"
#define IS_EMULATED
#define PATH_NAME "emulated"
#define PATH_TABLE kernels_emulated
#include "vector.h"

#define EACH_LANE for (int i = 0; i < LANES; i++)

INLINE Vec load_some(const float *from, int count) {
    if (count == LANES)
        return *(const LooseVec *)from;
    Vec value = {0};
    memcpy(&value, from, (size_t)count * sizeof(float));
    return value;
}

INLINE void store_some(float *to, Vec value, int count) {
    memcpy(to, &value, (size_t)count * sizeof(float));
}

INLINE Vec vec_max(Vec a, Vec b) {
    EACH_LANE b[i] = a[i] > b[i] ? a[i] : b[i];
    return b;
}

INLINE Vec vec_sqrt(Vec a) {
    EACH_LANE a[i] = sqrtf(a[i]);
    return a;
}

INLINE float lanes_sum(Vec a) {
    float sum = 0;
    EACH_LANE sum += a[i];
    return sum;
}

INLINE float lanes_max(Vec a) {
    float max = a[0];
    EACH_LANE max = MAX(max, a[i]);
    return max;
}

INLINE unsigned lane_bits(Mask mask) {
    unsigned bits = 0;
    EACH_LANE bits |= (unsigned)mask[i] & 1U << i;
    return bits;
}

INLINE void interleave(Vec *low, Vec *high, Vec a, Vec b) {
    Bits both[2];
    for (int i = 0; i < 2 * LANES; i++)
        both[i / LANES][i % LANES] = ((Bits)(i % 2 ? b : a))[i / 2];
    *low = (Vec)both[0];
    *high = (Vec)both[1];
}

/* As vcvtne2ps2bf16: a denormal becomes zero, and a NaN stays one. */
static uint32_t round_to_bfloat16(uint32_t bits) {
    const uint32_t infinity = 0x7F800000, magnitude = bits & 0x7FFFFFFF;
    if (!(bits & infinity))
        return (bits ^ magnitude) >> 16;
    return magnitude > infinity ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

INLINE Vec round_to_pairs(Vec first, Vec second) {
    Bits pairs = {0};
    for (int i = 0; i < 2 * LANES; i++)
        pairs[i / 2] |= round_to_bfloat16(((Bits)(i < LANES ? first : second))[i % LANES])
                        << i % 2 * 16;
    return (Vec)pairs;
}

INLINE Vec pair_lanes(Vec first, Vec second) {
    interleave(&first, &second, first, second);
    return round_to_pairs(first, second);
}

/* As vdpbf16ps, given kernels_enter(). A product of two bfloat16 is exact in float32, so it does
 * not matter whether the compiler fuses it with the sum. */
INLINE Vec add_pair_products(Vec sums, Vec a, Vec b) {
    sums += (Vec)((Bits)a & 0xFFFF0000) * (Vec)((Bits)b & 0xFFFF0000);
    return sums + (Vec)((Bits)a << 16) * (Vec)((Bits)b << 16);
}

#include "path.h"
