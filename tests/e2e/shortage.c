/* Loaded with LD_PRELOAD, this refuses one of a program's requests for memory or a thread. Only
 * those of the program's own code count, not those of its libraries, and they count from 1.
 *
 *   SHORTAGE_AT=n        the nth is refused
 *   SHORTAGE_LOG=file    is then made, and holds the function's name
 *   SHORTAGE_CALL=name   only functions with this in their name count */
#define _GNU_SOURCE /* NOLINT: for RTLD_NEXT and dladdr */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define IS_REFUSED() is_refused(__func__, __builtin_return_address(0))

static bool is_in_program(const void *address) {
    Dl_info program, caller;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the address over as a number */
    return dladdr((const void *)getauxval(AT_ENTRY), &program) && dladdr(address, &caller) &&
           caller.dli_fbase == program.dli_fbase;
}

/* A coverage build writes its counts at exit, with code that does not check its allocations. */
static atomic_bool is_exiting;

static void note_exit(void) {
    is_exiting = true;
}

static bool is_refused(const char *function, const void *caller) {
    static atomic_long requests;
    const char *at = getenv("SHORTAGE_AT"), *log = getenv("SHORTAGE_LOG");
    const char *call = getenv("SHORTAGE_CALL");
    if (!at || !log || is_exiting || (call && !strstr(function, call)) || !is_in_program(caller))
        return false;
    long number = ++requests;
    if (number == 1 && atexit(note_exit) != 0)
        abort();
    if (number != strtol(at, NULL, 10))
        return false;
    int fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || write(fd, function, strlen(function)) < 0 || close(fd) != 0)
        abort();
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return IS_REFUSED() ? NULL : REAL(malloc)(size);
}

void *calloc(size_t nmemb, size_t size) {
    return IS_REFUSED() ? NULL : REAL(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return IS_REFUSED() ? NULL : REAL(realloc)(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return IS_REFUSED() ? NULL : REAL(aligned_alloc)(alignment, size);
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg) {
    return IS_REFUSED() ? EAGAIN : REAL(pthread_create)(newthread, attr, start_routine, arg);
}
