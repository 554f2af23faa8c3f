/* One segment of every row: what the model is fed in a step of training or evaluation. */
#ifndef PARXL_DATA_BATCH_H
#define PARXL_DATA_BATCH_H

#include <stdbool.h>
#include <stdint.h>

/* Marks the places past the end of a short evaluation row. Their inputs are 0. */
enum { BATCH_NO_TARGET = -1 };

typedef struct {
    int rows, length;
    int32_t *inputs, *targets; /* (rows, length), the model's ids; owned by whoever made it */
    bool starts_rows;          /* the rows do not continue the last batch: forget the memory */
} Batch;

#endif
