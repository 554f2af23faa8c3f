/* Times real training steps on random tokens. */
#ifndef PARXL_TRAIN_BENCHMARK_H
#define PARXL_TRAIN_BENCHMARK_H

#include "parxl/base/error.h"
#include "parxl/config/settings.h"

#include <stddef.h>

typedef enum {
    PART_ATTENTION,
    PART_FEED_FORWARD,
    PART_SOFTMAX,
    PART_OTHER, /* embeddings, norms, dropout, mixing, and waiting for the slowest worker */
    PART_SUM,   /* over workers and ranks, with the norm */
    PART_UPDATE,
    PART_COUNT
} BenchPart;

typedef struct {
    int64_t steps;
    int threads;
    size_t parameters, peak_memory;
    double step_seconds; /* the median */
    double tokens_per_second;
    double flops; /* a second, of the forward and backward products of the branches that ran */
    double sgemm_flops; /* a second, of large products on as many threads */
    double shares[PART_COUNT];
} Benchmark;

/* Resolves what `settings` leaves automatic. */
bool benchmark_run(Benchmark *result, Settings *settings, Error *error);

#endif
