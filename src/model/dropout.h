/* Dropout whose mask depends on the step, the site and the row in the whole batch, so it is the
 * same however the rows are divided. The backward pass is the same call. */
#ifndef PARXL_MODEL_DROPOUT_H
#define PARXL_MODEL_DROPOUT_H

#include "parxl/base/random.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/segment.h"

enum { DROPOUT_EMBEDDINGS = 0 };

static inline int dropout_site(int block, Branch branch) {
    return 1 + 2 * block + (int)branch;
}

/* out (N, D) = scale * dropout(x); out may be x. */
static inline void dropout_rows(float *out, const float *x, float scale, const Segment *segment,
                                int site) {
    size_t size = (size_t)segment->length * segment->model->settings.d_model;
    if (out == x && scale == 1 && segment->dropout_rate == 0)
        return;
    for (int row = 0; row < segment->rows; row++) {
        uint64_t key = random_at(random_at(segment->dropout_key, site), segment->first_row + row);
        kernels->dropout(out + row * size, x + row * size, scale,
                         (Dropout){key, segment->dropout_rate}, size);
    }
}

#endif
