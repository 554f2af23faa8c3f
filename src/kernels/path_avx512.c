/* The AVX-512 path: 32 registers of 16 floats. */
#include "parxl/kernels/kernels.h"

#ifdef __x86_64__
#define PATH_NAME "avx512"
#define PATH_TABLE kernels_avx512
#include "vector_avx512.h"

#include "path.h"
#endif
