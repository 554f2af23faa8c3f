/* Random numbers as a pure function of their place: nothing to save, and the same however the work
 * is divided. Narrow a key with random_at() until it names one draw. */
#ifndef PARXL_BASE_RANDOM_H
#define PARXL_BASE_RANDOM_H

#include <stdint.h>

/* Resumed runs and seeded samples depend on these values, so none may change. */
typedef enum {
    RANDOM_WEIGHTS = 0,
    RANDOM_GUMBEL = 1,
    RANDOM_DROPOUT = 2,
    RANDOM_EPOCH_SHIFT = 3,
    RANDOM_GENERATION = 5,
    RANDOM_BENCH = 6,
    RANDOM_TEXT_ORDER = 7,
    RANDOM_TRIALS = 8,
    RANDOM_REPLACEMENTS = 16,
    RANDOM_MASKS = 17,
    RANDOM_ROW_ORDER = 18,
} RandomPurpose;

uint64_t random_key(uint64_t seed, RandomPurpose purpose, uint64_t step);
/* 64 random bits, which also serve as a narrower key. */
uint64_t random_at(uint64_t key, uint64_t index);
/* Strictly inside (0, 1). */
double random_uniform(uint64_t key, uint64_t index);
double random_normal(uint64_t key, uint64_t index);

/* The number at `place` when those below `count` are shuffled by the key. It needs no memory. */
int64_t random_shuffled(uint64_t key, int64_t count, int64_t place);

#endif
