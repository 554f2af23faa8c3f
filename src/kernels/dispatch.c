/* Picks the path at start-up, and sets a thread's floating-point mode. */
#include "parxl/base/system.h"
#include "parxl/kernels/kernels.h"

#include <stdlib.h>
#include <strings.h>

extern const Kernels kernels_plain, kernels_avx2, kernels_avx512;
extern const Bfloat16Products *const amx_products; /* NULL if the compiler has no AMX */

const Kernels *kernels = &kernels_plain;

#ifdef __x86_64__
#include <xmmintrin.h>

/* The AVX-512 path with other bfloat16 products. It has a name only where it can run. */
static Kernels kernels_amx;

const Kernels *const kernel_paths[] = {&kernels_emulated, &kernels_plain, &kernels_avx2,
                                       &kernels_avx512,   &kernels_amx,   NULL};

bool kernels_supported(const Kernels *path) {
    __builtin_cpu_init();
    if (path == &kernels_amx)
        return kernels_amx.name;
    if (path == &kernels_avx512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return path != &kernels_avx2 ||
           (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
}

static bool has_bfloat16(void) {
    return __builtin_cpu_supports("avx512bf16");
}

/* From Zen 4 on, AVX512-BF16 does twice the work of a multiply-add in the same time. Intel's cores
 * take at least twice as long, and gain only by AMX. */
static bool has_fast_bfloat16(void) {
    return kernels == &kernels_amx || __builtin_cpu_is("amd");
}

static void find_amx(void) {
    if (!amx_products || !kernels_supported(&kernels_avx512) || !has_bfloat16() ||
        !system_allow_amx())
        return;
    kernels_amx = kernels_avx512;
    kernels_amx.name = "amx";
    kernels_amx.bfloat16 = amx_products;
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
const Kernels *const kernel_paths[] = {&kernels_emulated, &kernels_plain, NULL};

bool kernels_supported(const Kernels *path) {
    return path == &kernels_emulated || path == &kernels_plain;
}

static bool has_bfloat16(void) {
    return false;
}

static bool has_fast_bfloat16(void) {
    return false;
}

static void find_amx(void) {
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

const Bfloat16Products *kernels_bfloat16(void) {
    return kernels == &kernels_emulated || has_bfloat16() ? kernels->bfloat16 : NULL;
}

/* The emulation stands in for a processor that prefers it. */
bool kernels_prefer_bfloat16(void) {
    return kernels_bfloat16() && (kernels == &kernels_emulated || has_fast_bfloat16());
}

__attribute__((constructor)) static void choose_path(void) {
    const char *wanted = getenv("PARXL_KERNELS");
    find_amx();
    for (const Kernels *const *path = kernel_paths; *path && kernels_supported(*path); path++) {
        kernels = *path;
        if (wanted && strcasecmp(wanted, kernels->name) == 0)
            break;
    }
}
