/* The little that parxl uses of CUDA's driver, NVRTC and cuBLAS, so that it builds without their
 * headers. tests/gpu/check_headers.c compares every line with the real ones. */
#ifndef PARXL_GPU_CUDA_API_H
#define PARXL_GPU_CUDA_API_H

/* clang-format off */
#define CUDA_TYPES(X) \
    X(CUresult, int) X(CUdevice, int) X(CUdevice_attribute, int) X(CUdeviceptr, unsigned long long) \
    X(CUcontext, void *) X(CUmodule, void *) X(CUfunction, void *) X(CUstream, void *) \
    X(nvrtcResult, int) X(nvrtcProgram, void *) X(cublasStatus_t, int) X(cublasHandle_t, void *) \
    X(cublasOperation_t, int) X(cudaDataType, int) X(cublasComputeType_t, int) \
    X(cublasGemmAlgo_t, int)

#define CUDA_CONSTANTS(X) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1) X(CUDA_R_32F, 0) X(CUBLAS_COMPUTE_32F, 68) \
    X(CUBLAS_COMPUTE_32F_FAST_16BF, 75) X(CUBLAS_GEMM_DEFAULT, -1)

#define CUDA_FUNCTIONS(X) \
    X(CUresult, cuInit, (unsigned)) \
    X(CUresult, cuDriverGetVersion, (int *)) \
    X(CUresult, cuGetErrorString, (CUresult, const char **)) \
    X(CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(CUresult, cuCtxSetCurrent, (CUcontext)) \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(CUresult, cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(CUresult, cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t)) \
    X(CUresult, cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t)) \
    X(CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                 unsigned, unsigned, CUstream, void **, void **))

#define NVRTC_FUNCTIONS(X) \
    X(const char *, nvrtcGetErrorString, (nvrtcResult)) \
    X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, \
                                        const char *const *, const char *const *)) \
    X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *))

#define CUBLAS_FUNCTIONS(X) \
    X(const char *, cublasGetStatusString, (cublasStatus_t)) \
    X(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *)) \
    X(cublasStatus_t, cublasGemmStridedBatchedEx, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *, \
       const void *, cudaDataType, int, long long, const void *, cudaDataType, int, long long, \
       const void *, void *, cudaDataType, int, long long, int, cublasComputeType_t, \
       cublasGemmAlgo_t))
/* clang-format on */

#endif
