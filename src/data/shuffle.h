/* A permutation that needs no memory. */
#ifndef PARXL_DATA_SHUFFLE_H
#define PARXL_DATA_SHUFFLE_H

#include <stdint.h>

/* The number at `place` when those below `count` are shuffled by the key. */
int64_t shuffled(uint64_t key, int64_t count, int64_t place);

#endif
