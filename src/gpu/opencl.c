/* Any OpenCL 1.2 driver, with one queue that runs in order. */
#include "driver.h"

#include "opencl_api.h"

#include <stdio.h>
#include <stdlib.h>

OPENCL_TYPES(API_TYPE)
enum { OPENCL_CONSTANTS(API_CONSTANT) };
enum { MOST_FOUND = 16 };

static struct { OPENCL_FUNCTIONS(API_MEMBER) } cl;

static struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[KERNEL_COUNT];
} card;

static bool check(cl_int code, Error *error) {
    bool is_short = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES;
    return !code || error_set(error, "%sOpenCL error %d",
                              is_short ? "out of memory or resources, " : "", code);
}

static cl_ulong figure_of(cl_device_id device, cl_uint which) {
    cl_ulong figure = 0;
    cl.clGetDeviceInfo(device, which, sizeof figure, &figure, NULL);
    return figure;
}

/* A GPU comes before any CPU, and then the more compute units the better. */
static cl_ulong rank_of(cl_device_id device) {
    cl_uint units = 0;
    cl.clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    return (figure_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) << 32 | units;
}

static bool find(GpuFacts *facts, Error *error) {
    cl_platform_id platforms[MOST_FOUND];
    cl_uint platform_count = 0;
    char name[1024] = "";
    if (!driver_load(&cl, (const char *[]){OPENCL_FUNCTIONS(API_NAME) NULL},
                     (const char *[]){"libOpenCL.so.1",
                                      "/System/Library/Frameworks/OpenCL.framework/OpenCL", NULL},
                     error))
        return false;
    cl.clGetPlatformIDs(MOST_FOUND, platforms, &platform_count);
    for (cl_uint i = 0; i < MIN(platform_count, MOST_FOUND); i++) {
        cl_device_id devices[MOST_FOUND];
        cl_uint count = 0;
        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU, MOST_FOUND,
                          devices, &count);
        for (cl_uint j = 0; j < MIN(count, MOST_FOUND); j++)
            if (!card.device || rank_of(devices[j]) > rank_of(card.device))
                card.device = devices[j];
    }
    if (!card.device)
        return error_set(error, "OpenCL lists no device");
    cl.clGetDeviceInfo(card.device, CL_DEVICE_NAME, sizeof name, name, NULL);
    snprintf(facts->name, sizeof facts->name, "%.*s", (int)sizeof facts->name - 1, name);
    facts->memory = figure_of(card.device, CL_DEVICE_GLOBAL_MEM_SIZE);
    facts->largest_array = figure_of(card.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    return true;
}

static bool compile(Error *error) {
    size_t size = 0;
    if (!cl.clBuildProgram(card.program, 1, &card.device, "-cl-std=CL1.2", NULL, NULL))
        return true;
    cl.clGetProgramBuildInfo(card.program, card.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_array(size + 1, 1);
    if (log)
        cl.clGetProgramBuildInfo(card.program, card.device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    error_set(error, "its compiler refuses the kernels:\n%s", log ? log : "");
    free(log);
    return false;
}

static bool start(GpuFacts *facts, Error *error) {
    cl_int code = 0;
    (void)facts;
    card.context = cl.clCreateContext(NULL, 1, &card.device, NULL, NULL, &code);
    if (!code)
        card.queue = cl.clCreateCommandQueue(card.context, card.device, 0, &code);
    if (!code)
        card.program = cl.clCreateProgramWithSource(card.context, 1,
                                                    (const char *[]){KERNEL_SOURCE}, NULL, &code);
    if (!code && !compile(error))
        return false;
    for (int i = 0; !code && i < KERNEL_COUNT; i++)
        card.kernels[i] = cl.clCreateKernel(card.program, KERNEL_NAMES[i], &code);
    return check(code, error);
}

static bool allocate(Handle *buffer, size_t bytes, Error *error) {
    cl_int code = 0;
    buffer->object = cl.clCreateBuffer(card.context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    return check(code, error);
}

static void release(Handle buffer) {
    cl.clReleaseMemObject(buffer.object);
}

static bool upload(Place to, const void *from, size_t bytes, Error *error) {
    return check(cl.clEnqueueWriteBuffer(card.queue, to.buffer.object, CL_TRUE, to.offset, bytes,
                                         from, 0, NULL, NULL),
                 error);
}

static bool download(void *to, Place from, size_t bytes, Error *error) {
    return check(cl.clEnqueueReadBuffer(card.queue, from.buffer.object, CL_TRUE, from.offset, bytes,
                                        to, 0, NULL, NULL),
                 error);
}

static bool launch(KernelId kernel, size_t groups, const Parameter *parameters, int count,
                   Error *error) {
    const size_t group = GROUP, threads = groups * GROUP;
    cl_int code = 0;
    for (int i = 0; !code && i < count; i++)
        code = cl.clSetKernelArg(card.kernels[kernel], i, parameters[i].size, parameters[i].value);
    if (!code)
        code = cl.clEnqueueNDRangeKernel(card.queue, card.kernels[kernel], 1, NULL, &threads,
                                         &group, 0, NULL, NULL);
    return check(code, error);
}

const Driver OPENCL_DRIVER = {
    "It needs the OpenCL driver of the card's maker, and on Linux a loader such as ocl-icd.",
    find,
    start,
    allocate,
    release,
    upload,
    download,
    launch,
    NULL};
