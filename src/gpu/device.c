/* Finds and opens the device, and holds the kernels' source. */
#include "queue.h"

#include "parxl/config/option.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#define KERNEL_NAME(name) #name,
const char *const KERNEL_NAMES[KERNEL_COUNT] = {KERNEL_TABLE(KERNEL_NAME)};

/* clang-format off */
const char KERNEL_SOURCE[] = {
#include "shared_types.h.inc"
#include "records.h.inc"
#include "prelude.cl.inc"
#include "product.cl.inc"
#include "rows.cl.inc"
#include "attention.cl.inc"
#include "softmax.cl.inc"
#include "update.cl.inc"
    0};
/* clang-format on */

static const Driver *const DRIVERS[DEVICE_COUNT] = {
    [DEVICE_CUDA] = &CUDA_DRIVER, [DEVICE_OPENCL] = &OPENCL_DRIVER};

Device gpu;

/* A library stays loaded: drivers do not survive being unloaded. */
bool driver_load(void *functions, const char *const *names, const char *const *libraries,
                 Error *error) {
    void *library = NULL;
    for (const char *const *name = libraries; !library && *name; name++)
        library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, "%s cannot be loaded", libraries[0]);
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return error_set(error, "%s is too old to have %s", libraries[0], names[i]);
        memcpy((char *)functions + i * sizeof function, (const void *)&function, sizeof function);
    }
    return true;
}

/* The driver's threads must take none of parxl's signals, and its compiler none of the handlers. */
static bool start_driver(const Driver *driver, Error *error) {
    static const int OURS[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                               SIGUSR2, SIGPIPE, SIGXFSZ, SIGWINCH};
    struct sigaction handlers[COUNT_OF(OURS)];
    sigset_t blocked, before;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT_OF(OURS); i++) {
        sigaddset(&blocked, OURS[i]);
        sigaction(OURS[i], NULL, &handlers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool ok = driver->find(&gpu.facts, error) && driver->start(&gpu.facts, error);
    for (size_t i = 0; i < COUNT_OF(OURS); i++)
        sigaction(OURS[i], &handlers[i], NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool gpu_open(DeviceKind kind, Error *error) {
    const char *name = option_choices(OPTION_device)[kind];
    if (kind == DEVICE_CPU)
        return true;
    if (gpu.driver)
        return gpu.driver == DRIVERS[kind]
                   ? gpu_is_sound(error)
                   : error_usage(error, "--device=%s: one command uses one kind of GPU.", name);
    if (!start_driver(DRIVERS[kind], error))
        return error_set(error,
                         "--device=%s cannot be used: %s. %s `parxl --version` lists the devices.",
                         name, error->message, DRIVERS[kind]->remedy);
    gpu.driver = DRIVERS[kind];
    return true;
}

const GpuFacts *gpu_facts(void) {
    return &gpu.facts;
}

bool gpu_is_sound(Error *error) {
    return !gpu.has_failed ||
           error_set(error, "the device, %s, failed: %s.", gpu.facts.name, gpu.failure.message);
}

void gpu_list(Buffer *text) {
    buffer_printf(text, "cpu");
    for (DeviceKind kind = DEVICE_CUDA; kind < DEVICE_COUNT; kind++) {
        GpuFacts facts = {0};
        Error unused;
        if (DRIVERS[kind]->find(&facts, &unused))
            buffer_printf(text, ", %s (%s)", option_choices(OPTION_device)[kind], facts.name);
    }
}
