/* The little that parxl uses of OpenCL 1.2, so that it builds without its headers.
 * tests/gpu/check_headers.c compares every line with the real ones. */
#ifndef PARXL_GPU_OPENCL_API_H
#define PARXL_GPU_OPENCL_API_H

/* clang-format off */
#define OPENCL_TYPES(X) \
    X(cl_int, int32_t) X(cl_uint, uint32_t) X(cl_ulong, uint64_t) X(cl_context_properties, intptr_t) \
    X(cl_platform_id, void *) X(cl_device_id, void *) X(cl_context, void *) X(cl_event, void *) \
    X(cl_command_queue, void *) X(cl_program, void *) X(cl_kernel, void *) X(cl_mem, void *)

#define OPENCL_CONSTANTS(X) \
    X(CL_TRUE, 1) X(CL_MEM_READ_WRITE, 1) X(CL_DEVICE_TYPE_CPU, 2) X(CL_DEVICE_TYPE_GPU, 4) \
    X(CL_DEVICE_TYPE, 0x1000) X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
    X(CL_DEVICE_NAME, 0x102B) X(CL_PROGRAM_BUILD_LOG, 0x1183) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) X(CL_OUT_OF_RESOURCES, -5)

#define OPENCL_FUNCTIONS(X) \
    X(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_context, clCreateContext, (const cl_context_properties *, cl_uint, const cl_device_id *, \
                                    void (*)(const char *, const void *, size_t, void *), void *, \
                                    cl_int *)) \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_ulong, cl_int *)) \
    X(cl_program, clCreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, \
                                              cl_int *)) \
    X(cl_int, clBuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, \
                               void (*)(cl_program, void *), void *)) \
    X(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(cl_int, clEnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, \
                                     const void *, cl_uint, const cl_event *, cl_event *)) \
    X(cl_int, clEnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, \
                                    cl_uint, const cl_event *, cl_event *)) \
    X(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, const size_t *, \
                                       const size_t *, const size_t *, cl_uint, const cl_event *, \
                                       cl_event *))
/* clang-format on */

#endif
