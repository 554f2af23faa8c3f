#include "packed_rows.h"

#include <string.h>

void packed_rows_lay_out(PackedRows *packed, Arena *arena, int rows, int length) {
    int32_t **by_token[] = {&packed->inputs, &packed->targets, &packed->segments};
    for (size_t i = 0; i < COUNT_OF(by_token); i++)
        *by_token[i] = arena_take(arena, (size_t)rows * length, sizeof(int32_t));
    packed->starts = arena_take(arena, (size_t)rows + 1, sizeof(int32_t));
    packed->labels = arena_take(arena, rows, sizeof(int32_t));
}

void packed_rows_fill(PackedRows *packed, const Batch *batch, bool has_labels) {
    size_t at = 0;
    packed->target_count = packed->label_count = 0;
    for (int row = 0; row < batch->rows; row++) {
        size_t from = (size_t)row * batch->length, length = batch->lengths[row];
        memcpy(packed->inputs + at, batch->inputs + from, length * sizeof(int32_t));
        memcpy(packed->targets + at, batch->targets + from, length * sizeof(int32_t));
        memcpy(packed->segments + at, batch->segments + from, length * sizeof(int32_t));
        packed->labels[row] = has_labels && length ? batch->labels[row] : BATCH_NO_TARGET;
        packed->label_count += packed->labels[row] >= 0;
        at += length;
        packed->starts[row + 1] = (int32_t)at;
    }
    packed->token_count = at;
    for (size_t i = 0; i < at; i++)
        packed->target_count += packed->targets[i] >= 0;
}

Share packed_rows_next_pass(const PackedRows *packed, Share rows, int capacity) {
    const int32_t *starts = packed->starts + rows.first;
    const int tokens = starts[rows.count] - starts[0];
    const int even = tokens / MAX(1, CEIL_DIV(tokens, capacity));
    int count = 1;
    while (count < rows.count && starts[count] - starts[0] <= even &&
           starts[count + 1] - starts[0] <= capacity)
        count++;
    return (Share){rows.first, count};
}

void packed_rows_lend(const PackedRows *packed, Segment *segment) {
    segment->starts = packed->starts + segment->first_row;
    segment->labels = packed->labels + segment->first_row;
    segment->inputs = packed->inputs + segment->starts[0];
    segment->targets = packed->targets + segment->starts[0];
    segment->segments = packed->segments + segment->starts[0];
    segment->length = 0;
    for (int row = 0; row < segment->rows; row++)
        segment->length = MAX(segment->length, rows_length(segment_rows(segment), row));
}
