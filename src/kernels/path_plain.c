/* The path for any processor: 4 floats, which compilers map to SSE2 or NEON. */
#define LANES 4
#define TILE_VECTORS 2
#define TILE_ROWS 4
#define NARROW_TILE_ROWS 8
#define PANEL_DEPTH 256
#define PREFERS_BLAS 1
#define SKIPS_ZEROS 0
#define HAS_BFLOAT16 0
#define PATH_NAME "plain"
#define PATH_TABLE kernels_plain
#include "vector.h"

INLINE Vec load_some(const float *from, int count) {
    return (Vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0,
                 count > 3 ? from[3] : 0};
}

INLINE void store_some(float *to, Vec value, int count) {
    for (int i = 0; i < LANES && i < count; i++)
        to[i] = value[i];
}

INLINE Vec vec_max(Vec a, Vec b) {
    Mask larger = a > b;
    return (Vec)((larger & (Mask)a) | (~larger & (Mask)b));
}

INLINE Vec vec_sqrt(Vec a) {
    return (Vec){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

INLINE float lanes_sum(Vec a) {
    return (a[0] + a[2]) + (a[1] + a[3]);
}

INLINE float lanes_max(Vec a) {
    a = vec_max(a, (Vec){a[2], a[3], a[0], a[1]});
    return MAX(a[0], a[1]);
}

INLINE unsigned lane_bits(Mask mask) {
    return (unsigned)((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
}

INLINE void interleave(Vec *low, Vec *high, Vec a, Vec b) {
    *low = (Vec){a[0], b[0], a[1], b[1]};
    *high = (Vec){a[2], b[2], a[3], b[3]};
}

#include "path.h"
