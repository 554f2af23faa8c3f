#include "parxl/base/random.h"

#include <math.h>

/* SplitMix64 (Steele, Lea and Flood 2014), read at a given position. */
uint64_t random_at(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

uint64_t random_key(uint64_t seed, RandomPurpose purpose, uint64_t step) {
    return random_at(random_at(random_at(0, seed), purpose), step);
}

double random_uniform(uint64_t key, uint64_t index) {
    return ((double)(random_at(key, index) >> 12) + 0.5) * 0x1p-52;
}

double random_normal(uint64_t key, uint64_t index) {
    double radius = sqrt(-2 * log(random_uniform(key, 2 * index)));
    return radius * cos(2 * M_PI * random_uniform(key, 2 * index + 1));
}

/* A Feistel network over the next power of four, repeated until it lands in range. */
uint64_t random_place(uint64_t key, uint64_t index, uint64_t count) {
    enum { ROUNDS = 4 };
    int half = 1;
    while (half < 32 && (count - 1) >> 2 * half)
        half++;
    const uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        uint64_t left = index >> half, right = index & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = left ^ (random_at(random_at(key, round), right) & mask);
            left = right;
            right = mixed;
        }
        index = left << half | right;
    } while (index >= count);
    return index;
}
