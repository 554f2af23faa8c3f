/* What this process may use, container limits included. */
#ifndef PARXL_BASE_MACHINE_H
#define PARXL_BASE_MACHINE_H

#include "parxl/base/system.h"

#include <stddef.h>

/* The cores in the affinity mask, capped by the control group's CPU quota; at least 1. */
int machine_cores(void);
/* The same for another mask. */
int machine_cores_among(const CoreSet *cores);
/* The same for the widest mask that the control group's cpuset allows. */
int machine_unbound_cores(void);
/* Bytes: the least of physical memory, the control group's limit and the address-space limit. */
size_t machine_memory(void);
/* The processor time that all of this process's threads have taken. */
double machine_cpu_seconds(void);

typedef struct {
    double cores, bytes; /* INFINITY where there is no limit */
    double cpuset;       /* the cores that it may be scheduled on, or INFINITY */
} CgroupLimits;

/* The tightest limits on the way from our group to the root, for cgroup v1 and v2. `membership` is
 * a file like /proc/self/cgroup, `mount` a folder like /sys/fs/cgroup. */
CgroupLimits machine_cgroup_limits(const char *membership, const char *mount);

#endif
