/* A model's arithmetic for a group of lines, on all threads. */
#ifndef PARXL_INFER_LINE_BATCHES_H
#define PARXL_INFER_LINE_BATCHES_H

#include "parxl/infer/lines.h"

enum { GROUP_LINES = 1024 };

typedef struct {
    const int32_t *ids; /* the token before the line, and then its `count`; or an encoder's row */
    size_t count;
    float *out;              /* its losses (count), its vector (D), or its labels' odds; zeroed */
    const int32_t *segments; /* of an encoder's row */
} LineWork;

typedef struct LineBatches LineBatches;

LineBatches *line_batches_create(const LineSpec *spec, Error *error);
void line_batches_free(LineBatches *batches);

/* Fills the `out` of at most GROUP_LINES lines, and may change their order. An encoder's rows must
 * lie end to end. */
void line_batches_run(LineBatches *batches, LineWork *lines, int count);

#endif
