/* One segment of every row: what the model is fed in a step of training or evaluation. */
#ifndef PARXL_DATA_BATCH_H
#define PARXL_DATA_BATCH_H

#include "parxl/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Marks the places past the end of a short evaluation row. Their inputs are 0. */
enum { BATCH_NO_TARGET = -1 };

typedef struct {
    int rows, length;
    int32_t *inputs, *targets; /* (rows, length), the model's ids; owned by whoever made it */
    bool starts_rows;          /* the rows do not continue the last batch: forget the memory */
} Batch;

/* With room for rows x length tokens, all 0. */
bool batch_create(Batch *batch, int rows, int length, Error *error);
/* Only for a batch from batch_create(), or a zeroed one. */
void batch_free(Batch *batch);

#endif
