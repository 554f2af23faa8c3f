/* A Feistel network permutes the numbers of an even count of bits. Applied until its result is in
 * range, it permutes the range. */
#include "shuffle.h"

#include "parxl/base/random.h"

enum { ROUNDS = 6 };

int64_t shuffled(uint64_t key, int64_t count, int64_t place) {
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
