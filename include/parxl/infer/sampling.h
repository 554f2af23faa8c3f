/* How a token is drawn from a model's probabilities. */
#ifndef PARXL_INFER_SAMPLING_H
#define PARXL_INFER_SAMPLING_H

#include <stdint.h>

typedef struct {
    double temperature; /* 0 is greedy */
    int top_k;          /* 0: all */
    double top_p;       /* of what top_k leaves; 1: all */
    uint64_t seed;
    double repetition_penalty; /* above 1, it multiplies the log-probabilities of tokens seen */
} Sampling;

#endif
