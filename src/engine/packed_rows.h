/* An encoder's batch without its padding, so that nothing after this can count it. */
#ifndef PARXL_ENGINE_PACKED_ROWS_H
#define PARXL_ENGINE_PACKED_ROWS_H

#include "parxl/base/memory.h"
#include "parxl/data/batch.h"
#include "parxl/engine/ranks.h"
#include "parxl/model/segment.h"

typedef struct {
    int32_t *starts; /* (rows + 1) */
    int32_t *inputs, *targets, *segments;
    int32_t *labels; /* (rows) */
    size_t token_count, target_count, label_count;
} PackedRows;

void packed_rows_lay_out(PackedRows *packed, Arena *arena, int rows, int length);
void packed_rows_fill(PackedRows *packed, const Batch *batch, bool has_labels);
/* The first of some rows that fit in `capacity` tokens, cut so that the rest fills its passes as
 * evenly. */
Share packed_rows_next_pass(const PackedRows *packed, Share rows, int capacity);
/* Points a segment at its rows, by its first_row and rows. */
void packed_rows_lend(const PackedRows *packed, Segment *segment);

#endif
