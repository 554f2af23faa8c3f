/* It compiles only if parxl's own declarations of an API, WITH_CUDA or WITH_OPENCL, are those of
 * the real headers. */
#include "src/gpu/cuda_api.h"
#include "src/gpu/opencl_api.h"

#include <stdint.h>

#define SAME_SIZE(name, type) _Static_assert(sizeof(name) == sizeof(type), #name);
#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_TYPE(result, name, parameters)                                                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);

#ifdef WITH_CUDA
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

CUDA_TYPES(SAME_SIZE)
CUDA_CONSTANTS(SAME_VALUE)
CUDA_FUNCTIONS(SAME_TYPE)
NVRTC_FUNCTIONS(SAME_TYPE)
CUBLAS_FUNCTIONS(SAME_TYPE)
#endif

#ifdef WITH_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

OPENCL_TYPES(SAME_SIZE)
OPENCL_CONSTANTS(SAME_VALUE)
OPENCL_FUNCTIONS(SAME_TYPE)
#endif
