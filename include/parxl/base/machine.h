/* What this process may use, container limits included. */
#ifndef PARXL_BASE_MACHINE_H
#define PARXL_BASE_MACHINE_H

#include <stddef.h>

/* The cores in the affinity mask, capped by the control group's CPU quota; at least 1. */
int machine_cores(void);
/* The same whatever the affinity mask says. */
int machine_host_cores(void);
/* Bytes: the least of physical memory, the control group's limit and the address-space limit. */
size_t machine_memory(void);
/* The most bytes that this process has had resident. */
size_t machine_peak_memory(void);
/* The bytes that it has resident now, where the system tells; else the most. */
size_t machine_resident_memory(void);
/* The processor time that all of its threads have taken. */
double machine_cpu_seconds(void);

typedef struct {
    double cores, bytes; /* INFINITY where there is no limit */
} CgroupLimits;

/* The tightest limits on the way from our group to the root, for cgroup v1 and v2. `membership` is
 * a file like /proc/self/cgroup, `mount` a folder like /sys/fs/cgroup. */
CgroupLimits machine_cgroup_limits(const char *membership, const char *mount);

#endif
