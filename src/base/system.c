#define _GNU_SOURCE /* sched_getaffinity, memfd_create, madvise */
#include "parxl/base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#if defined __APPLE__
#include <mach-o/dyld.h>
#elif defined __FreeBSD__
#include <sys/sysctl.h>
#elif defined __linux__ && defined __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#endif

enum { CORE_LIMIT = sizeof(CoreSet) * CHAR_BIT };

CoreSet system_allowed_cores(void) {
    CoreSet cores = {0};
#ifdef __linux__
    cpu_set_t mask[sizeof cores / sizeof(cpu_set_t)];
    if (sched_getaffinity(0, sizeof mask, mask) == 0) {
        memcpy(cores.bits, mask, sizeof mask);
        return cores;
    }
#endif
    for (int core = 0, online = system_online_cores(); core < online && core < CORE_LIMIT; core++)
        cores.bits[core / CHAR_BIT] |= 1U << core % CHAR_BIT;
    return cores;
}

int system_count_cores(const CoreSet *cores) {
    int count = 0;
    for (size_t i = 0; i < sizeof cores->bits; i++)
        count += __builtin_popcount(cores->bits[i]);
    return count;
}

int system_online_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 1 ? (int)cores : 1;
}

int system_present_core(void) {
#ifdef __linux__
    int core = sched_getcpu();
    return core < CORE_LIMIT ? core : -1;
#else
    return -1;
#endif
}

void system_move_off(const CoreSet *taken) {
    (void)taken;
#ifdef __linux__
    _Alignas(cpu_set_t) CoreSet allowed = system_allowed_cores(), others = allowed;
    for (size_t i = 0; i < sizeof others.bits; i++)
        others.bits[i] &= ~taken->bits[i];
    if (sched_setaffinity(0, sizeof others, (void *)&others) == 0)
        sched_setaffinity(0, sizeof allowed, (void *)&allowed);
#endif
}

double system_physical_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : INFINITY;
}

static double resource_limit(int resource) {
    struct rlimit limit;
    bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_set ? (double)limit.rlim_cur : INFINITY;
}

double system_mapping_limit(void) {
#ifdef __linux__
    return fmin(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
#else
    return resource_limit(RLIMIT_AS);
#endif
}

size_t system_peak_memory(void) {
#ifdef __APPLE__
    const size_t unit = 1;
#else
    const size_t unit = 1024;
#endif
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * unit : 0;
}

size_t system_resident_memory(void) {
    char text[128] = "", *rest;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return system_peak_memory();
    bool has_text = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    /* The first number is the size of the address space. */
    return has_text && (rest = strchr(text, ' '))
               ? strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE)
               : system_peak_memory();
}

void system_prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#else
    (void)start, (void)bytes;
#endif
}

bool system_allow_amx(void) {
#if defined __linux__ && defined __x86_64__
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, HAS_AMX_BF16 = 1 << 22 };
    unsigned a, b, c, features;
    return __get_cpuid_count(7, 0, &a, &b, &c, &features) && features & HAS_AMX_BF16 &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

static bool find_own_program(char path[PATH_MAX]) {
#if defined __APPLE__
    return _NSGetExecutablePath(path, &(uint32_t){PATH_MAX}) == 0;
#elif defined __FreeBSD__
    const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1};
    return sysctl(name, sizeof name / sizeof *name, path, &(size_t){PATH_MAX}, NULL, 0) == 0;
#else
    return realpath("/proc/self/exe", path);
#endif
}

void system_restart(char **argv) {
    char program[PATH_MAX];
    if (find_own_program(program))
        execv(program, argv);
}

struct timespec system_modified(const struct stat *info) {
#ifdef __APPLE__
    return info->st_mtimespec;
#else
    return info->st_mtim;
#endif
}

struct timespec system_changed(const struct stat *info) {
#ifdef __APPLE__
    return info->st_ctimespec;
#else
    return info->st_ctim;
#endif
}

bool system_flush(int fd) {
#ifdef F_FULLFSYNC
    /* Not every file system has it. */
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return true;
#endif
    return fsync(fd) == 0;
}

FILE *system_nameless_file(void) {
#ifdef MFD_CLOEXEC
    int fd = memfd_create("parxl", MFD_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!stream && fd >= 0)
        close(fd);
    return stream;
#else
    return tmpfile();
#endif
}

#ifdef __APPLE__
int system_condition_init(pthread_cond_t *condition) {
    return pthread_cond_init(condition, NULL);
}

bool system_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, long nanoseconds) {
    const struct timespec span = {0, nanoseconds};
    return pthread_cond_timedwait_relative_np(condition, mutex, &span) == 0;
}
#else
int system_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    int cause = pthread_condattr_init(&attributes);
    if (cause)
        return cause;
    cause = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    cause = cause ? cause : pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
    return cause;
}

bool system_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, long nanoseconds) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += nanoseconds;
    until.tv_sec += until.tv_nsec / 1000000000L;
    until.tv_nsec %= 1000000000L;
    return pthread_cond_timedwait(condition, mutex, &until) == 0;
}
#endif

locale_t system_utf8_locale(void) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", (locale_t)0);
}
