/* Loaded with LD_PRELOAD, this stands in for another machine. Threads have musl's default stack,
 * and with HOST_CORES=n the host has 64 cores, of which the process may run on the first n. */
#define _GNU_SOURCE /* NOLINT: for RTLD_NEXT */

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

__attribute__((constructor)) static void shrink_stacks(void) {
    pthread_attr_t small;
    if (pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 128 << 10) ||
        pthread_setattr_default_np(&small) || pthread_attr_destroy(&small))
        abort();
}

long sysconf(int name) {
    return name == _SC_NPROCESSORS_ONLN && getenv("HOST_CORES") ? 64 : REAL(sysconf)(name);
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset) {
    const char *cores = getenv("HOST_CORES");
    if (!cores)
        return REAL(sched_getaffinity)(pid, cpusetsize, cpuset);
    CPU_ZERO_S(cpusetsize, cpuset);
    for (long core = strtol(cores, NULL, 10); core-- > 0;)
        CPU_SET_S(core, cpusetsize, cpuset);
    return 0;
}
