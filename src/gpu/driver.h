/* What CUDA and OpenCL each provide. Launches run in their order, and a copy waits for them. */
#ifndef PARXL_GPU_DRIVER_H
#define PARXL_GPU_DRIVER_H

#include "parxl/gpu/gpu.h"
#include "records.h"

#define KERNEL_ID(name) KERNEL_##name,
typedef enum { KERNEL_TABLE(KERNEL_ID) KERNEL_COUNT } KernelId;

extern const char *const KERNEL_NAMES[KERNEL_COUNT];
/* Of every kernel. */
extern const char KERNEL_SOURCE[];

/* A buffer on the device; zeroed, none. */
typedef union {
    unsigned long long address; /* CUDA's */
    void *object;               /* OpenCL's */
} Handle;

typedef struct {
    Handle buffer;
    Offset offset; /* bytes */
} Place;

/* One of a kernel's parameters. */
typedef struct {
    void *value;
    size_t size;
} Parameter;

enum { MOST_PARAMETERS = 26 };

/* A failure's message is its bare cause. */
typedef struct {
    const char *remedy; /* for a device that is not found */
    bool (*find)(GpuFacts *facts, Error *error);
    bool (*start)(GpuFacts *facts, Error *error);
    bool (*allocate)(Handle *buffer, size_t bytes, Error *error);
    void (*release)(Handle buffer);
    bool (*upload)(Place to, const void *from, size_t bytes, Error *error);
    bool (*download)(void *to, Place from, size_t bytes, Error *error);
    bool (*launch)(KernelId kernel, size_t groups, const Parameter *parameters, int count,
                   Error *error);
    /* In place of KERNEL_product; or NULL. */
    bool (*multiply)(Place c, Place a, Place b, const ProductSizes *sizes, Error *error);
} Driver;

extern const Driver CUDA_DRIVER, OPENCL_DRIVER;

/* For an API's table of X(result, name, parameters): a struct's members, and their names. */
#define API_MEMBER(result, name, parameters) result(*name) parameters; /* NOLINT: a declaration */
#define API_NAME(result, name, parameters) #name,
#define API_TYPE(name, type) typedef type name;
#define API_CONSTANT(name, value) name = (value),

/* Fills a struct of function pointers from the first library that loads. Both lists end with NULL.
 */
bool driver_load(void *functions, const char *const *names, const char *const *libraries,
                 Error *error);

#endif
