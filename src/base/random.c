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

/* A Feistel network permutes the numbers of an even count of bits. Applied until its result is in
 * range, it permutes the range. */
int64_t random_shuffled(uint64_t key, int64_t count, int64_t place) {
    enum { ROUNDS = 6 };
    int half = 2;
    while ((count - 1) >> half >> half > 0)
        half++;
    uint64_t mask = ((uint64_t)1 << half) - 1, value = (uint64_t)place;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t low = value & mask;
            value = low << half | ((value >> half ^ random_at(key, low * ROUNDS + round)) & mask);
        }
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}
