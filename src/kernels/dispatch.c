/* Picks the path at start-up, and sets a thread's floating-point mode. */
#include "parxl/kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

extern const Kernels kernels_plain, kernels_avx2, kernels_avx512;

const Kernels *kernels = &kernels_plain;

#ifdef __x86_64__
#include <xmmintrin.h>

const Kernels *const kernel_paths[] = {&kernels_plain, &kernels_avx2, &kernels_avx512, NULL};

bool kernels_supported(const Kernels *path) {
    __builtin_cpu_init();
    if (path == &kernels_avx512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl");
    return path == &kernels_plain ||
           (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
}

unsigned long kernels_enter(void) {
    enum { FLUSH_TO_ZERO = 1 << 15, DENORMALS_ARE_ZERO = 1 << 6 };
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    return mode;
}

void kernels_leave(unsigned long mode) {
    _mm_setcsr((unsigned)mode);
}
#else
const Kernels *const kernel_paths[] = {&kernels_plain, NULL};

bool kernels_supported(const Kernels *path) {
    return path == &kernels_plain;
}

unsigned long kernels_enter(void) {
    unsigned long mode = 0;
#ifdef __aarch64__
    enum { FLUSH_TO_ZERO = 1 << 24 };
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    kernels_leave(mode | FLUSH_TO_ZERO);
#endif
    return mode;
}

void kernels_leave(unsigned long mode) {
    (void)mode;
#ifdef __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#endif
}
#endif

__attribute__((constructor)) static void choose_path(void) {
    const char *wanted = getenv("PARXL_KERNELS");
    for (const Kernels *const *path = kernel_paths; *path && kernels_supported(*path); path++) {
        kernels = *path;
        if (wanted && strcmp(wanted, kernels->name) == 0)
            break;
    }
}
