#include "parxl/base/machine.h"

#include "parxl/base/file.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SYSTEM_FILE_LIMIT = 1 << 16 };

/* "" if it cannot be read. */
static const char *read_text(Buffer *content, const char *folder, const char *name) {
    bool ok = file_read(content, path_in(folder, name).text, SYSTEM_FILE_LIMIT, &(Error){0});
    return ok ? buffer_text(content) : "";
}

/* The file's positive number, over its second where it has two; INFINITY for "max", -1 or none. */
static double read_limit(const char *folder, const char *name) {
    Buffer content = {0};
    char *rest;
    double first = strtod(read_text(&content, folder, name), &rest), second = strtod(rest, NULL);
    buffer_free(&content);
    return first <= 0 ? INFINITY : second > 0 ? first / second : first;
}

/* The cores in a list such as "0-3,8"; INFINITY for none. */
static double read_core_list(const char *folder, const char *name) {
    Buffer content = {0};
    double cores = 0;
    for (const char *at = read_text(&content, folder, name); isdigit((unsigned char)*at);) {
        char *rest;
        double first = strtod(at, &rest), last = *rest == '-' ? strtod(rest + 1, &rest) : first;
        cores += last - first + 1;
        at = rest + (*rest == ',');
    }
    buffer_free(&content);
    return cores > 0 ? cores : INFINITY;
}

static void tighten_by_folder(CgroupLimits *limits, const char *folder) {
    double period = read_limit(folder, "cpu.cfs_period_us");
    if (isfinite(period))
        limits->cores = fmin(limits->cores, read_limit(folder, "cpu.cfs_quota_us") / period);
    limits->cores = fmin(limits->cores, read_limit(folder, "cpu.max"));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.max"));
    limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.limit_in_bytes"));
    limits->cpuset = fmin(limits->cpuset, read_core_list(folder, "cpuset.cpus.effective"));
    limits->cpuset = fmin(limits->cpuset, read_core_list(folder, "cpuset.effective_cpus"));
}

CgroupLimits machine_cgroup_limits(const char *membership, const char *mount) {
    CgroupLimits limits = {INFINITY, INFINITY, INFINITY};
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

int machine_cores_among(const CoreSet *cores) {
    return (int)fmax(1, fmin(system_count_cores(cores), round(own_limits().cores)));
}

int machine_cores(void) {
    const CoreSet allowed = system_allowed_cores();
    return machine_cores_among(&allowed);
}

int machine_unbound_cores(void) {
    CgroupLimits limits = own_limits();
    return (int)fmax(1, fmin(fmin(system_online_cores(), limits.cpuset), round(limits.cores)));
}

size_t machine_memory(void) {
    double bytes = fmin(fmin(system_physical_memory(), own_limits().bytes), system_mapping_limit());
    return bytes < (double)PTRDIFF_MAX ? (size_t)bytes : SIZE_MAX;
}

double machine_cpu_seconds(void) {
    struct timespec used;
    return clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0
               ? (double)used.tv_sec + 1e-9 * (double)used.tv_nsec
               : NAN;
}
