/* NVIDIA's driver, with NVRTC for the kernels and cuBLAS for the products. All work goes to the
 * default stream, on which cuBLAS repeats to the bit. */
#include "driver.h"

#include "cuda_api.h"

#include <stdio.h>
#include <stdlib.h>

CUDA_TYPES(API_TYPE)
enum { CUDA_CONSTANTS(API_CONSTANT) };

static struct { CUDA_FUNCTIONS(API_MEMBER) } cuda;
static struct { NVRTC_FUNCTIONS(API_MEMBER) } nvrtc;
static struct { CUBLAS_FUNCTIONS(API_MEMBER) } cublas;

static struct {
    CUdevice device;
    int major, minor;
    CUcontext context;
    CUfunction kernels[KERNEL_COUNT];
    cublasHandle_t products;
} card;

static bool check(CUresult result, Error *error) {
    const char *cause = NULL;
    if (result)
        cuda.cuGetErrorString(result, &cause);
    return !result || error_set(error, "%s (CUDA error %d)", cause ? cause : "unknown", result);
}

static bool check_cublas(cublasStatus_t status, Error *error) {
    return !status || error_set(error, "cuBLAS: %s", cublas.cublasGetStatusString(status));
}

/* The context is a thread's own, and the caller's thread may change. */
static bool enter(Error *error) {
    return check(cuda.cuCtxSetCurrent(card.context), error);
}

static bool find(GpuFacts *facts, Error *error) {
    return driver_load(&cuda, (const char *[]){CUDA_FUNCTIONS(API_NAME) NULL},
                       (const char *[]){"libcuda.so.1", NULL}, error) &&
           check(cuda.cuInit(0), error) && check(cuda.cuDeviceGet(&card.device, 0), error) &&
           check(cuda.cuDeviceGetName(facts->name, sizeof facts->name, card.device), error) &&
           check(cuda.cuDeviceGetAttribute(
                     &card.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card.device),
                 error) &&
           check(cuda.cuDeviceGetAttribute(
                     &card.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card.device),
                 error);
}

/* Machine code for this card, since an older driver refuses a newer PTX. The caller frees it. */
static char *compile(Error *error) {
    char target[32];
    nvrtcProgram program = NULL;
    size_t size = 0;
    snprintf(target, sizeof target, "-arch=sm_%d%d", card.major, card.minor);
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, KERNEL_SOURCE, "parxl", 0, NULL, NULL);
    if (!result)
        result = nvrtc.nvrtcCompileProgram(program, 1, (const char *[]){target});
    (result ? nvrtc.nvrtcGetProgramLogSize : nvrtc.nvrtcGetCUBINSize)(program, &size);
    char *made = memory_array(size + 1, 1);
    bool is_read =
        made && !(result ? nvrtc.nvrtcGetProgramLog : nvrtc.nvrtcGetCUBIN)(program, made);
    nvrtc.nvrtcDestroyProgram(&program);
    if (!result && is_read)
        return made;
    error_set(error, "NVRTC cannot compile for %s: %s\n%s", target + sizeof "-arch",
              nvrtc.nvrtcGetErrorString(result), is_read ? made : "");
    free(made);
    return NULL;
}

/* Where both are installed, CUDA 13 is for the drivers and the cards that it runs on. */
static bool load_toolkit(Error *error) {
    static const char *const COMPILERS[] = {"libnvrtc.so.13", "libnvrtc.so.12", NULL};
    static const char *const PRODUCTS[] = {"libcublas.so.13", "libcublas.so.12", NULL};
    int version = 0;
    cuda.cuDriverGetVersion(&version);
    const bool is_old = version < 13000 || 10 * card.major + card.minor < 75;
    return driver_load(&nvrtc, (const char *[]){NVRTC_FUNCTIONS(API_NAME) NULL}, COMPILERS + is_old,
                       error) &&
           driver_load(&cublas, (const char *[]){CUBLAS_FUNCTIONS(API_NAME) NULL},
                       PRODUCTS + is_old, error);
}

static bool start(GpuFacts *facts, Error *error) {
    CUmodule module = NULL;
    char *code = NULL;
    size_t total;
    bool ok = load_toolkit(error) &&
              check(cuda.cuDevicePrimaryCtxRetain(&card.context, card.device), error) &&
              enter(error);
    code = ok ? compile(error) : NULL;
    ok = code && check(cuda.cuModuleLoadData(&module, code), error);
    free(code);
    for (int i = 0; ok && i < KERNEL_COUNT; i++)
        ok = check(cuda.cuModuleGetFunction(&card.kernels[i], module, KERNEL_NAMES[i]), error);
    ok = ok && check_cublas(cublas.cublasCreate_v2(&card.products), error) &&
         check(cuda.cuMemGetInfo_v2(&facts->memory, &total), error);
    facts->largest_array = facts->memory;
    facts->has_bfloat16 = card.major >= 8;
    return ok;
}

static bool allocate(Handle *buffer, size_t bytes, Error *error) {
    return enter(error) && check(cuda.cuMemAlloc_v2(&buffer->address, bytes), error);
}

static void release(Handle buffer) {
    cuda.cuCtxSetCurrent(card.context);
    cuda.cuMemFree_v2(buffer.address);
}

static bool upload(Place to, const void *from, size_t bytes, Error *error) {
    return enter(error) &&
           check(cuda.cuMemcpyHtoD_v2(to.buffer.address + to.offset, from, bytes), error);
}

static bool download(void *to, Place from, size_t bytes, Error *error) {
    return enter(error) &&
           check(cuda.cuMemcpyDtoH_v2(to, from.buffer.address + from.offset, bytes), error);
}

static bool launch(KernelId kernel, size_t groups, const Parameter *parameters, int count,
                   Error *error) {
    void *values[MOST_PARAMETERS];
    for (int i = 0; i < count; i++)
        values[i] = parameters[i].value;
    return enter(error) && check(cuda.cuLaunchKernel(card.kernels[kernel], (unsigned)groups, 1, 1,
                                                     GROUP, 1, 1, 0, NULL, values, NULL),
                                 error);
}

static void *pointer_to(Place place) {
    return (char *)place.buffer.object + place.offset;
}

/* cuBLAS is column-major, so it makes c^T = b^T a^T. */
static bool multiply(Place c, Place a, Place b, const ProductSizes *s, Error *error) {
    const float one = 1, kept = s->accumulate ? 1 : 0;
    return enter(error) &&
           check_cublas(cublas.cublasGemmStridedBatchedEx(
                            card.products, s->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                            s->a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, s->n, s->m, s->k, &one,
                            pointer_to(b), CUDA_R_32F, s->ldb, s->next_b, pointer_to(a), CUDA_R_32F,
                            s->lda, s->next_a, &kept, pointer_to(c), CUDA_R_32F, s->ldc, s->next_c,
                            s->batches,
                            s->rounds ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F,
                            CUBLAS_GEMM_DEFAULT),
                        error);
}

const Driver CUDA_DRIVER = {
    "It needs NVIDIA's driver, and NVRTC and cuBLAS of CUDA 12 or 13 in LD_LIBRARY_PATH or the "
    "system's folders. CUDA 13 needs a driver from 580 on, and a card from Turing on.",
    find,
    start,
    allocate,
    release,
    upload,
    download,
    launch,
    multiply};
