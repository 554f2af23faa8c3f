#include "parxl/data/batch.h"

#include "parxl/base/memory.h"

#include <stdlib.h>

bool batch_create(Batch *batch, int rows, int length, Error *error) {
    size_t tokens = (size_t)rows * (size_t)length;
    int32_t *ids = memory_array(tokens, 2 * sizeof *ids);
    *batch = (Batch){rows, length, .inputs = ids, .targets = ids ? ids + tokens : NULL};
    return ids || error_out_of_memory(error, "a batch");
}

void batch_free(Batch *batch) {
    free(batch->inputs);
    *batch = (Batch){0};
}
