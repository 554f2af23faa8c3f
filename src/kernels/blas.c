/* The only file that calls OpenBLAS. Debian ships three builds under one name, so which one is
 * loaded is a question for run time. */
#include "parxl/base/error.h"
#include "parxl/base/system.h"
#include "parxl/kernels/backend.h"
#include "parxl/kernels/kernels.h"

#include <cblas.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* It maps 128 MB for each of its threads and callers, and where that fails it tries again for ever.
 */
enum { CALLER_BYTES = 132 << 20 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static bool is_serial; /* that build hands out its buffers without a lock */
static bool may_hang;  /* for want of address space */
static char description[128];

static void set_up(void) {
    openblas_set_num_threads(1);
    is_serial = openblas_get_parallel() == OPENBLAS_SEQUENTIAL;
    may_hang = isfinite(system_mapping_limit());
    snprintf(description, sizeof description, "%s loops, OpenBLAS %s%s", kernels->name,
             openblas_get_corename(),
             is_serial  ? " (serial build)"
             : may_hang ? " (unused under ulimit)"
                        : "");
}

bool blas_is_dependable(void) {
    pthread_once(&once, set_up);
    return !is_serial && !may_hang;
}

bool blas_has_room(int callers) {
    if (!isfinite(system_mapping_limit()))
        return true;
    void *volatile trial = malloc((size_t)callers * CALLER_BYTES);
    bool has_room = trial;
    free(trial);
    return has_room;
}

void blas_multiply(const Product *p) {
    pthread_once(&once, set_up);
    if (is_serial)
        pthread_mutex_lock(&one_at_a_time);
    cblas_sgemm(CblasRowMajor, p->a_transposed ? CblasTrans : CblasNoTrans,
                p->b_transposed ? CblasTrans : CblasNoTrans, p->m, p->n, p->k, 1, p->a, (int)p->lda,
                p->b, (int)p->ldb, p->accumulate ? 1 : 0, p->c, (int)p->ldc);
    if (is_serial)
        pthread_mutex_unlock(&one_at_a_time);
}

/* True if the variable had to change. */
static bool require(const char *name, const char *value) {
    const char *now = getenv(name);
    return (!now || strcmp(now, value) != 0) && setenv(name, value, 1) == 0;
}

/* Some builds map a buffer for each core while they load, so main would be too late. */
static void fit_address_space(char **argv) {
    if (!isfinite(system_mapping_limit()))
        return;
    bool must_restart = require("OPENBLAS_NUM_THREADS", "1");
    must_restart |= require("OMP_NUM_THREADS", "1");
    if (must_restart)
        system_restart(argv);
    if (!blas_has_room(1)) {
        fputs("parxl: OpenBLAS needs 128 MB of address space to load. Raise ulimit -v and ulimit "
              "-d.\n",
              stderr);
        _Exit(1);
    }
}
SYSTEM_RUN_FIRST(fit_address_space)

static void warn_of_unmet_wish(void) {
    const char *wanted = getenv("PARXL_KERNELS");
    if (!wanted || !wanted[0] || strcasecmp(wanted, kernels->name) == 0)
        return;
    char names[64] = "";
    for (const Kernels *const *path = kernel_paths; *path && kernels_supported(*path); path++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", names[0] ? ", " : "",
                 (*path)->name);
    Error warning; /* which makes the value safe to print */
    error_set(&warning, "PARXL_KERNELS=%s is ignored, and %s is used. This processor runs: %s.",
              wanted, kernels->name, names);
    fprintf(stderr, "parxl: warning: %s\n", warning.message);
}

void backend_prepare(char **argv) {
    bool must_restart = false;
    /* Each thread that calls the OpenMP build would start a team of its own. */
    if (openblas_get_parallel() == OPENBLAS_OPENMP)
        must_restart = require("OMP_NUM_THREADS", "1");
    /* Older releases take Intel models that they do not know for a Pentium 4. */
    bool is_avx2 = strcmp(kernels->name, "avx2") == 0;
    if (strcasecmp(openblas_get_corename(), "Prescott") == 0 &&
        (is_avx2 || strcmp(kernels->name, "avx512") == 0 || strcmp(kernels->name, "amx") == 0))
        must_restart |= require("OPENBLAS_CORETYPE", is_avx2 ? "Haswell" : "SkylakeX");
    if (must_restart)
        system_restart(argv);
    warn_of_unmet_wish();
}

const char *backend_description(void) {
    pthread_once(&once, set_up);
    return description;
}
