#include "split_view.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"

#include <assert.h>
#include <stdlib.h>

/* Rows of inputs, read in segments of seq_len. */
typedef struct {
    int rows;
    int64_t stride;   /* tokens from one row's start to the next */
    int64_t columns;  /* inputs in a row; a text's last row may have fewer */
    int64_t segments; /* batches that cover the columns */
} Grid;

bool batch_create(Batch *batch, int rows, int length, Error *error) {
    size_t tokens = (size_t)rows * (size_t)length;
    int32_t *ids = memory_array(3 * tokens + 2 * (size_t)rows, sizeof *ids);
    *batch = (Batch){rows, length, .inputs = ids};
    if (!ids)
        return error_out_of_memory(error, "a batch");
    batch->targets = ids + tokens;
    batch->segments = batch->targets + tokens;
    batch->lengths = batch->segments + tokens;
    batch->labels = batch->lengths + rows;
    return true;
}

void batch_free(Batch *batch) {
    free(batch->inputs);
    *batch = (Batch){0};
}

static bool has_records(const Split *split) {
    return split->file->footer.content.rows > 0;
}

static int64_t record_size(const Split *split) {
    const ContentId *content = &split->file->footer.content;
    return (int64_t)content->rows * content->width;
}

static int32_t token_at(const Split *split, int64_t index) {
    return split_model_id(split, token_file_id(split->file, split_first_token(split) + index));
}

static void set_place(const Split *split, Batch *batch, size_t place, int64_t input) {
    batch->inputs[place] = token_at(split, input);
    batch->targets[place] = token_at(split, input + 1);
}

static int compare_records(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool starts_shard(const Split *split, int64_t record) {
    int64_t in_file = split_first_token(split) / record_size(split) + record;
    return record == 0 ||
           bsearch(&in_file, split->file->shard_starts, split->file->footer.content.shards,
                   sizeof in_file, compare_records);
}

static Grid evaluation_grid(const Split *split, const Settings *settings) {
    const ContentId *content = &split->file->footer.content;
    Grid grid = {.rows = content->rows, .stride = content->width, .columns = content->width - 1};
    if (!has_records(split)) {
        int64_t targets = split_tokens(split) - 1;
        int64_t rows = MAX(MIN(targets / settings->seq_len, settings->eval_batch_size), 1);
        grid.stride = grid.columns = CEIL_DIV(targets, rows);
        grid.rows = (int)CEIL_DIV(targets, grid.columns);
    }
    grid.segments = CEIL_DIV(grid.columns, settings->seq_len);
    return grid;
}

int64_t split_evaluation_steps(const Split *split, const Settings *settings) {
    int64_t grids = has_records(split) ? split_tokens(split) / record_size(split) : 1;
    return grids * evaluation_grid(split, settings).segments;
}

int64_t split_evaluation_batch(const Split *split, const Settings *settings, int64_t index,
                               Batch *batch) {
    Grid grid = evaluation_grid(split, settings);
    int64_t record = index / grid.segments, column = index % grid.segments * settings->seq_len;
    batch->rows = grid.rows;
    batch->length = (int)MIN(grid.columns - column, settings->seq_len);
    batch->starts_rows = column == 0 && (!has_records(split) || starts_shard(split, record));
    int64_t last_input = split_tokens(split) - 2, targets = 0;
    size_t place = 0;
    for (int row = 0; row < batch->rows; row++) {
        int64_t input = record * record_size(split) + row * grid.stride + column;
        for (int i = 0; i < batch->length; i++, input++, place++) {
            batch->inputs[place] = 0;
            batch->targets[place] = BATCH_NO_TARGET;
            if (input <= last_input) {
                set_place(split, batch, place, input);
                targets++;
            }
        }
    }
    return targets;
}

int64_t split_epoch_steps(const Split *split, const Settings *settings) {
    if (has_records(split))
        return split_evaluation_steps(split, settings);
    return MAX(split_tokens(split) - 1, 0) / settings->batch_size / settings->seq_len;
}

/* Which of an epoch's segments a row reads at that position. The text is cut into stretches, which
 * are dealt out in a seeded order; the steps that make no whole stretch come first. */
static int64_t shuffled_segment(const Settings *settings, int64_t epoch, int64_t steps,
                                int64_t position, int row) {
    int64_t stretch = settings->shuffle_segments, rows = settings->batch_size;
    int64_t odd = steps % stretch;
    if (position < odd)
        return row * odd + position;
    uint64_t key = random_key((uint64_t)settings->seed, RANDOM_TEXT_ORDER, (uint64_t)epoch);
    int64_t place =
        random_shuffled(key, steps / stretch * rows, (position - odd) / stretch * rows + row);
    return odd * rows + place * stretch + (position - odd) % stretch;
}

void split_training_batch(const Split *split, const Settings *settings, int64_t step,
                          Batch *batch) {
    int64_t steps = split_epoch_steps(split, settings);
    assert(steps > 0);
    int64_t epoch = step / steps, position = step % steps;
    if (has_records(split)) {
        split_evaluation_batch(split, settings, position, batch);
        return;
    }
    int64_t inputs = split_tokens(split) - 1, stride = inputs / settings->batch_size;
    uint64_t lot = random_key((uint64_t)settings->seed, RANDOM_EPOCH_SHIFT, (uint64_t)epoch);
    int64_t shift = epoch == 0 ? 0 : (int64_t)(lot % (uint64_t)inputs);
    batch->rows = settings->batch_size;
    batch->length = settings->seq_len;
    int stretch = settings->shuffle_segments;
    batch->starts_rows = position == 0 || (stretch && (steps - position) % stretch == 0);
    size_t place = 0;
    for (int row = 0; row < batch->rows; row++) {
        int64_t input = shift + (stretch ? shuffled_segment(settings, epoch, steps, position, row) *
                                               batch->length
                                         : row * stride + position * batch->length);
        for (int i = 0; i < batch->length; i++, input++, place++)
            set_place(split, batch, place, input < inputs ? input : input - inputs);
    }
}
