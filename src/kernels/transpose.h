/* Transposition for one path, a square of LANES x LANES at a time. */
#ifndef PARXL_KERNELS_TRANSPOSE_H
#define PARXL_KERNELS_TRANSPOSE_H

#include "vector.h"

/* Interleaving the two halves of the rows log2(LANES) times transposes them. */
INLINE void transpose_vectors(Vec square[LANES]) {
    Vec mixed[LANES];
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED for (size_t i = 0; i < LANES / 2; i++) {
            interleave(&mixed[2 * i], &mixed[2 * i + 1], square[i], square[i + LANES / 2]);
        }
        UNROLLED for (size_t i = 0; i < LANES; i++) {
            square[i] = mixed[i];
        }
    }
}

INLINE void transpose_square(float *out, size_t ld_out, const float *in, size_t ld_in, int rows,
                             int columns) {
    Vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        square[i] = (int)i < rows ? load(in + i * ld_in, columns) : splat(0);
    }
    transpose_vectors(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if ((int)i < columns)
            store(out + i * ld_out, square[i], rows);
    }
}

#ifndef HAS_WHOLE_SQUARE
INLINE void transpose_whole_square(float *out, size_t ld_out, const float *in, size_t ld_in) {
    transpose_square(out, ld_out, in, ld_in, LANES, LANES);
}
#endif

static inline void transpose(float *out, size_t ld_out, const float *in, size_t ld_in, int rows,
                             int columns) {
    for (int i = 0; i < rows; i += LANES)
        for (int j = 0; j < columns; j += LANES) {
            float *to = out + (size_t)j * ld_out + i;
            const float *from = in + (size_t)i * ld_in + j;
            if (i + LANES <= rows && j + LANES <= columns)
                transpose_whole_square(to, ld_out, from, ld_in);
            else
                transpose_square(to, ld_out, from, ld_in, MIN(LANES, rows - i),
                                 MIN(LANES, columns - j));
        }
}

#endif
