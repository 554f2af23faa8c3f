/* The calls that differ between Linux, macOS and FreeBSD. No other file asks which one it is on. */
#ifndef PARXL_BASE_SYSTEM_H
#define PARXL_BASE_SYSTEM_H

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

/* A bit for each core, by its number. */
typedef struct {
    unsigned char bits[1024];
} CoreSet;

/* The cores that this thread may run on; all that are online where the system does not tell. */
CoreSet system_allowed_cores(void);
int system_count_cores(const CoreSet *cores);
int system_online_cores(void);
/* The core that this thread is on; -1 where the system does not tell. */
int system_present_core(void);
/* Moves this thread to an allowed core outside the set, if there is one. It is not bound there. */
void system_move_off(const CoreSet *taken);

/* Bytes; INFINITY if unknown. */
double system_physical_memory(void);
/* The bytes that this process may map, by `ulimit -v` and on Linux `ulimit -d`; or INFINITY. */
double system_mapping_limit(void);
/* The most bytes that this process has had resident. */
size_t system_peak_memory(void);
/* The bytes that it has resident now, where the system tells; else the most. */
size_t system_resident_memory(void);
/* A hint, for whole and aligned huge pages. */
void system_prefer_huge_pages(void *start, size_t bytes);

/* Asks for the use of AMX's tile registers. False if the processor or the system has none. */
bool system_allow_amx(void);

/* Replaces this process by the same program, under the same name. Returns if that fails. */
void system_restart(char **argv);

/* Has function(argv) run before the shared libraries' constructors. Only glibc offers that, and
 * elsewhere it does not run. */
#ifdef __GLIBC__
#define SYSTEM_RUN_FIRST(function)                                                                 \
    static void run_first(int argc, char **argv, char **variables) {                               \
        (void)argc;                                                                                \
        __environ = variables; /* libc's own constructor has not set it yet */                     \
        function(argv);                                                                            \
    }                                                                                              \
    __attribute__((used, section(".preinit_array"))) static void (*const RUN_FIRST)(               \
        int, char **, char **) = run_first;
#else
#define SYSTEM_RUN_FIRST(function)                                                                 \
    __attribute__((unused)) static void (*const RUN_FIRST)(char **) = function;
#endif

struct timespec system_modified(const struct stat *info);
/* When its content or its inode last changed, which no program can set back. */
struct timespec system_changed(const struct stat *info);
/* fsync(), as far as the disk's own cache. False sets errno. */
bool system_flush(int fd);
/* A stream for reading and writing that has a descriptor and no name, in memory where it can be. */
FILE *system_nameless_file(void);

/* A condition whose waits ignore changes of the wall clock. Returns 0 or an errno value. */
int system_condition_init(pthread_cond_t *condition);
/* False if the time, which is under a second, ran out. */
bool system_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, long nanoseconds);

/* A locale whose characters are UTF-8, for freelocale(); 0 if the machine has none. */
locale_t system_utf8_locale(void);

#endif
