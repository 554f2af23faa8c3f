/* The GPU of this process, through CUDA or OpenCL, whose drivers are loaded when first asked for.
 * It has one caller at a time. Once it has failed it does nothing more, and every fetch gives NaN.
 */
#ifndef PARXL_GPU_GPU_H
#define PARXL_GPU_GPU_H

#include "parxl/base/buffer.h"
#include "parxl/config/settings.h"
#include "parxl/kernels/ops.h"

typedef struct {
    char name[96];
    size_t memory, largest_array; /* bytes that were free at the start, and for one allocation */
    bool has_bfloat16;
    int64_t launches, waits; /* so far; a product by cuBLAS is a launch */
} GpuFacts;

extern const Ops gpu_ops;

/* Finds the device and compiles the kernels. For the CPU, or a kind that is open, it does nothing.
 */
bool gpu_open(DeviceKind kind, Error *error);
const GpuFacts *gpu_facts(void);
/* False once it has failed, with the cause. */
bool gpu_is_sound(Error *error);
/* Appends the devices that are found, as "cpu, cuda (NVIDIA H100)". */
void gpu_list(Buffer *text);

/* The array gets a copy on the device when an operation first names it. */
void gpu_adopt(const void *host, size_t bytes);
/* Drops the copies of all arrays that start in this range. */
void gpu_forget(const void *first, size_t bytes);
/* Bytes of all adopted arrays, and of the largest. */
size_t gpu_memory_needed(size_t *largest);

#endif
