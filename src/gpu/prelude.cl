/* What makes one source both OpenCL C 1.2 and CUDA. Every launch is a line of groups of GROUP
 * threads. No kernel uses an atomic, and each sum has a fixed order, so a step repeats to the bit.
 * The host's side of each kernel is in gpu_ops.c, and the contracts are in kernels/ops.h. */
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define HELPER static
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define THREAD ((int)get_local_id(0))
#define GROUP_NUMBER ((int)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP)
#define HELPER static __device__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD ((int)threadIdx.x)
#define GROUP_NUMBER ((int)blockIdx.x)
#define BARRIER __syncthreads()
#endif

/* An array comes as a buffer and an offset in bytes, which AT() joins. An absent one is null. */
#define OF(type, name) GLOBAL type *name, Offset name##_at
#define OUT(name) OF(float, name)
#define IN(name) OF(const float, name)
#define AT(name) name += name##_at / (Offset)sizeof *name

#define THREAD_NUMBER ((Offset)GROUP_NUMBER * GROUP + THREAD)
#define LOWEST (-3e38F)

/* The sum, or the largest, of the values of `lanes` neighbouring threads: a power of two. The whole
 * group calls it, with GROUP floats to share. */
HELPER float across(LOCAL float *shared, float value, int lanes, int is_largest) {
    shared[THREAD] = value;
    BARRIER;
    for (int step = lanes / 2; step > 0; step /= 2) {
        if ((THREAD & (lanes - 1)) < step) {
            float own = shared[THREAD], other = shared[THREAD + step];
            shared[THREAD] = is_largest ? fmax(own, other) : own + other;
        }
        BARRIER;
    }
    value = shared[THREAD & -lanes];
    BARRIER;
    return value;
}
