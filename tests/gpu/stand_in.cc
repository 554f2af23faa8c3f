// Stands in for NVIDIA's driver and for cuBLAS, under their real headers. It takes the cubin that
// the real NVRTC has made, and runs the same source, compiled here as C++, with a fibre for each
// thread. It refuses what the real ones would.
//   STAND_IN_SM        the card, as 90
//   STAND_IN_DRIVER    its driver, as 13000
//   STAND_IN_MEMORY    its bytes
//   STAND_IN_FAILS_AT  the launch from which every call fails
//   STAND_IN_SPOILS    makes cuBLAS's products with so many rows or more wrong by a tenth
#undef _FORTIFY_SOURCE // it takes a jump to another stack for a fault
#include <cublas_v2.h>
#include <cuda.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <ucontext.h>
#include <vector>

#include "parxl/kernels/shared_types.h"
#include "src/gpu/records.h"

namespace {
struct Fibre {
    jmp_buf place;
    bool is_done;
} fibres[GROUP];
jmp_buf scheduler;
std::function<void()> running;
struct {
    int x;
} threadIdx, blockIdx;

void __syncthreads() {
    if (!_setjmp(fibres[threadIdx.x].place))
        _longjmp(scheduler, 1);
}
} // namespace

namespace source {
using std::exp, std::fabs, std::fmax, std::fmin, std::log, std::max, std::min, std::sqrt;
#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#include "src/gpu/prelude.cl"

#include "src/gpu/attention.cl"
#include "src/gpu/product.cl"
#include "src/gpu/rows.cl"
#include "src/gpu/softmax.cl"
#include "src/gpu/update.cl"
} // namespace source

namespace {
using Kernel = std::function<void(void **)>;

template <class... Types, size_t... INDEX>
void call(void (*kernel)(Types...), void **values, std::index_sequence<INDEX...>) {
    kernel(*static_cast<Types *>(values[INDEX])...);
}

template <class... Types> Kernel unpacking(void (*kernel)(Types...)) {
    return [kernel](void **values) { call(kernel, values, std::index_sequence_for<Types...>()); };
}

#define NAMED(name) {#name, unpacking(source::name)},
std::map<std::string, Kernel> kernels = {KERNEL_TABLE(NAMED)};
std::map<CUdeviceptr, size_t> buffers;
thread_local bool has_context;
long launches;

long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

size_t free_memory() {
    size_t left = setting("STAND_IN_MEMORY", 8000000000);
    for (auto [start, size] : buffers)
        left -= size;
    return left;
}

CUresult state() {
    return !has_context                                         ? CUDA_ERROR_INVALID_CONTEXT
           : launches >= setting("STAND_IN_FAILS_AT", 1L << 60) ? CUDA_ERROR_ECC_UNCORRECTABLE
                                                                : CUDA_SUCCESS;
}

CUresult access(CUdeviceptr start, size_t bytes) {
    auto after = buffers.upper_bound(start);
    bool is_inside = after != buffers.begin() &&
                     start + bytes <= std::prev(after)->first + std::prev(after)->second;
    return state() ? state() : is_inside ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void live() {
    for (;;) {
        __syncthreads();
        running();
        fibres[threadIdx.x].is_done = true;
    }
}

void resume(int thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler))
        _longjmp(fibres[thread].place, 1);
}

// The threads go last to first, the opposite of PoCL's order.
void run_group() {
    for (Fibre &fibre : fibres)
        fibre.is_done = false;
    for (bool is_over = false; !is_over;) {
        is_over = true;
        for (int thread = GROUP - 1; thread >= 0; thread--) {
            if (!fibres[thread].is_done)
                resume(thread);
            is_over &= fibres[thread].is_done;
        }
    }
}

void start_fibre(int thread) {
    static char stacks[GROUP][1 << 15];
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
    makecontext(&context, live, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler))
        setcontext(&context);
}

float factor(const void *matrix, size_t at, bool rounds) {
    uint32_t bits = static_cast<const uint32_t *>(matrix)[at];
    bits = rounds ? (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000 : bits;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Of `batches` column-major matrices.
bool is_held(const void *matrix, int rows, int columns, int ld, long long next, int batches) {
    return ld >= rows &&
           !access((CUdeviceptr)matrix,
                   ((batches - 1) * next + (columns - 1L) * ld + rows) * sizeof(float));
}
} // namespace

CUresult cuInit(unsigned) {
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = (int)setting("STAND_IN_DRIVER", 13000);
    return CUDA_SUCCESS;
}

// NVRTC asks a driver for its cache by this.
CUresult cuGetExportTable(const void **, const CUuuid *) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    *text =
        result == CUDA_ERROR_ECC_UNCORRECTABLE ? "uncorrectable ECC error encountered" : "refused";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    strncpy(name, "Stand-in", size);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
    int card = (int)setting("STAND_IN_SM", 90);
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? card / 10 : card % 10;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    *context = (CUcontext)&kernels;
    for (int thread = 0; thread < GROUP; thread++)
        start_fibre(thread);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    has_context = context == (CUcontext)&kernels;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const char *elf = static_cast<const char *>(image);
    if (memcmp(elf, "\177ELF", 4) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    uint64_t section_table; // the names come before it
    memcpy(&section_table, elf + 0x28, sizeof section_table);
    static std::string cubin;
    cubin.assign(elf, section_table);
    *module = (CUmodule)&cubin;
    return state();
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    if (((std::string *)module)->find(std::string(".text.") + name + '\0') == std::string::npos)
        return CUDA_ERROR_NOT_FOUND;
    *function = (CUfunction)&kernels.at(name);
    return state();
}

CUresult cuMemGetInfo(size_t *left, size_t *total) {
    *left = *total = free_memory();
    return state();
}

CUresult cuMemAlloc(CUdeviceptr *start, size_t bytes) {
    if (state() || bytes == 0 || bytes > free_memory())
        return state() ? state() : CUDA_ERROR_OUT_OF_MEMORY;
    *start = (CUdeviceptr)memset(malloc(bytes), 0xFF, bytes);
    buffers[*start] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr start) {
    if (!buffers.erase(start))
        abort();
    free((void *)start);
    return state();
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    if (!access(to, bytes))
        memcpy((void *)to, from, bytes);
    return access(to, bytes);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    if (!access(from, bytes))
        memcpy(to, (void *)from, bytes);
    return access(from, bytes);
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned,
                        CUstream, void **values, void **) {
    launches++;
    if (!groups || threads != GROUP || groups_y * groups_z * threads_y * threads_z != 1)
        return CUDA_ERROR_INVALID_VALUE;
    running = [=] { (*(Kernel *)function)(values); };
    for (blockIdx.x = 0; !state() && blockIdx.x < (int)groups; blockIdx.x++)
        run_group();
    return state();
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_EXECUTION_FAILED ? "the function failed to launch on the GPU"
                                                    : "refused";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = (cublasHandle_t)&buffers;
    return state() ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t turns_a,
                                          cublasOperation_t turns_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType, int lda,
                                          long long next_a, const void *b, cudaDataType, int ldb,
                                          long long next_b, const void *beta, void *c, cudaDataType,
                                          int ldc, long long next_c, int batches,
                                          cublasComputeType_t arithmetic, cublasGemmAlgo_t) {
    const bool rounds = arithmetic == CUBLAS_COMPUTE_32F_FAST_16BF;
    if (state())
        return CUBLAS_STATUS_EXECUTION_FAILED;
    if (!is_held(a, turns_a ? k : m, turns_a ? m : k, lda, next_a, batches) ||
        !is_held(b, turns_b ? n : k, turns_b ? k : n, ldb, next_b, batches) ||
        !is_held(c, m, n, ldc, next_c, batches) || (rounds && setting("STAND_IN_SM", 90) < 80))
        return CUBLAS_STATUS_INVALID_VALUE;
    const float scale =
        *(const float *)alpha * (m >= setting("STAND_IN_SPOILS", 1L << 60) ? 1.1F : 1);
    const float kept = *(const float *)beta;
    for (long batch = 0; batch < batches; batch++)
        for (long j = 0; j < n; j++)
            for (long i = 0; i < m; i++) {
                float sum = 0, &out = static_cast<float *>(c)[batch * next_c + j * ldc + i];
                for (long p = 0; p < k; p++)
                    sum +=
                        factor(a, batch * next_a + (turns_a ? i * lda + p : p * lda + i), rounds) *
                        factor(b, batch * next_b + (turns_b ? p * ldb + j : j * ldb + p), rounds);
                out = scale * sum + (kept != 0 ? kept * out : 0);
            }
    return CUBLAS_STATUS_SUCCESS;
}
