/* What the AVX-512 path and its emulation share. */
#ifndef PARXL_KERNELS_SIZES_AVX512_H
#define PARXL_KERNELS_SIZES_AVX512_H

#define LANES 16
#define TILE_VECTORS 4
#define TILE_ROWS 6
#define NARROW_TILE_ROWS 8
#define PANEL_DEPTH 128
#define PREFERS_BLAS 0
#define SKIPS_ZEROS 0
#define HAS_BFLOAT16 1

#endif
