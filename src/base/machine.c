#define _GNU_SOURCE /* sched_getaffinity */
#include "parxl/base/machine.h"

#include "parxl/base/file.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { SYSTEM_FILE_LIMIT = 1 << 16 };

/* The file's positive number, over its second where it has two; INFINITY for "max", -1 or none. */
static double read_limit(const char *folder, const char *name) {
    char path[PATH_SIZE];
    Error ignored;
    Buffer content = {0};
    double limit = INFINITY;
    if (path_format(path, &ignored, "%s/%s", folder, name) &&
        file_read(&content, path, SYSTEM_FILE_LIMIT, &ignored)) {
        char *rest;
        double first = strtod(buffer_text(&content), &rest), second = strtod(rest, NULL);
        if (first > 0)
            limit = second > 0 ? first / second : first;
    }
    buffer_free(&content);
    return limit;
}

static void tighten_by_folder(CgroupLimits *limits, const char *folder) {
    double period = read_limit(folder, "cpu.cfs_period_us");
    if (isfinite(period))
        limits->cores = fmin(limits->cores, read_limit(folder, "cpu.cfs_quota_us") / period);
    limits->cores = fmin(limits->cores, read_limit(folder, "cpu.max"));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.max"));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.limit_in_bytes"));
}

CgroupLimits machine_cgroup_limits(const char *membership, const char *mount) {
    CgroupLimits limits = {INFINITY, INFINITY};
    Error ignored;
    Buffer content = {0};
    char *rest = NULL, *line = NULL;
    if (file_read(&content, membership, SYSTEM_FILE_LIMIT, &ignored) && content.data)
        line = strtok_r(content.data, "\n", &rest);
    /* A line is id:controllers:/group. In version 1 the controllers also name a folder. */
    for (; line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':'), folder[PATH_SIZE];
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
            *cut = '\0';
            if (path_format(folder, &ignored, "%s/%s%s", mount, controllers, group))
                tighten_by_folder(&limits, folder);
        }
    }
    buffer_free(&content);
    return limits;
}

static CgroupLimits own_limits(void) {
    return machine_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

int machine_host_cores(void) {
    return (int)fmax(1, fmin((double)sysconf(_SC_NPROCESSORS_ONLN), round(own_limits().cores)));
}

int machine_cores(void) {
    int cores = machine_host_cores();
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < cores)
        cores = CPU_COUNT(&allowed);
#endif
    return cores;
}

size_t machine_memory(void) {
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double bytes = fmin(physical > 0 ? physical : INFINITY, own_limits().bytes);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    return bytes < (double)PTRDIFF_MAX ? (size_t)bytes : SIZE_MAX;
}

size_t machine_peak_memory(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * 1024 : 0;
}

size_t machine_resident_memory(void) {
    char text[128] = "", *rest;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return machine_peak_memory();
    bool has_text = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    /* The first number is the size of the address space. */
    return has_text && (rest = strchr(text, ' '))
               ? strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE)
               : machine_peak_memory();
}

double machine_cpu_seconds(void) {
    struct timespec used;
    return clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0
               ? (double)used.tv_sec + 1e-9 * (double)used.tv_nsec
               : NAN;
}
