/* The only file that calls OpenBLAS. Debian ships three builds under one name, so which one is
 * loaded is a question for run time. */
#include "parxl/base/error.h"
#include "parxl/kernels/backend.h"
#include "parxl/kernels/kernels.h"

#include <cblas.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static bool is_serial; /* that build hands out its buffers without a lock */
static char description[96];

static void set_up(void) {
    openblas_set_num_threads(1);
    is_serial = openblas_get_parallel() == OPENBLAS_SEQUENTIAL;
    snprintf(description, sizeof description, "%s loops, OpenBLAS %s%s", kernels->name,
             openblas_get_corename(), is_serial ? " (serial build)" : "");
}

bool blas_is_reentrant(void) {
    pthread_once(&once, set_up);
    return !is_serial;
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
        (is_avx2 || strcmp(kernels->name, "avx512") == 0))
        must_restart |= require("OPENBLAS_CORETYPE", is_avx2 ? "Haswell" : "SkylakeX");
    /* By its real path, so that the process keeps its name. Failing that, it runs on, slower. */
    char *program = must_restart ? realpath("/proc/self/exe", NULL) : NULL;
    if (program)
        execv(program, argv);
    free(program);
    warn_of_unmet_wish();
}

const char *backend_description(void) {
    pthread_once(&once, set_up);
    return description;
}
