/* Times real training steps on random tokens. */
#ifndef PARXL_ENGINE_BENCHMARK_H
#define PARXL_ENGINE_BENCHMARK_H

#include "parxl/base/error.h"
#include "parxl/config/branch.h"
#include "parxl/config/settings.h"

#include <stddef.h>

/* The kinds of branch come first, by their own numbers. */
typedef enum {
    BENCH_SOFTMAX = BRANCH_COUNT,
    BENCH_OTHER, /* embeddings, norms, dropout, mixing, and waiting for the slowest worker */
    BENCH_SUM,   /* over workers and ranks, with the norm */
    BENCH_UPDATE,
    BENCH_PARTS
} BenchPart;

typedef struct {
    int64_t steps;
    int threads;
    size_t parameters, peak_memory;
    double step_seconds; /* the median */
    double tokens_per_second;
    double flops; /* a second, of the forward and backward products of the branches that ran */
    double sgemm_flops; /* a second, of large products on as many threads */
    double shares[BENCH_PARTS];
    bool rounds;
    char device[128];       /* a GPU has no shares and no sgemm_flops, but these three */
    double launches, waits; /* in a step */
} Benchmark;

/* Resolves what `settings` leaves automatic. */
bool benchmark_run(Benchmark *result, Settings *settings, Error *error);

#endif
