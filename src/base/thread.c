#include "parxl/base/thread.h"

#include "parxl/base/memory.h"

#include <signal.h>
#include <sys/resource.h>

/* What glibc usually gives. musl's default is 128 kB and macOS's 512 kB. */
enum { STACK_BYTES = 8 << 20 };

static int create(pthread_t *thread, void *(*run)(void *), void *context) {
    pthread_attr_t attributes;
    int cause = pthread_attr_init(&attributes);
    if (cause)
        return cause;
    cause = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    cause = cause ? cause : pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return cause;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int cause = create(thread, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

void thread_call_with_room(void *(*run)(void *), void *context) {
    struct rlimit stack;
    pthread_t thread;
    if (getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur >= STACK_BYTES / 2 ||
        create(&thread, run, context) != 0) {
        run(context);
        return;
    }
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_join(thread, NULL);
}
