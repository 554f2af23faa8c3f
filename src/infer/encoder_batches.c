/* Rows need no padding, so a batch is as many neighbours as an encoder has room for. */
#include "line_batches.h"

#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/engine/ranks.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/encoder.h"

#include <stdlib.h>

struct EncoderBatches {
    LineTask task;
    const ModelShape *shape;
    Pool *pool;
    const LineWork *rows;
    int firsts[GROUP_LINES + 1]; /* each batch's first row, and then their number */
    int count;
    int threads;
    Encoder *encoders[];
};

EncoderBatches *encoder_batches_create(const LineSpec *spec, Error *error) {
    int threads = spec->settings->threads > 0 ? spec->settings->threads : ranks_cores();
    EncoderBatches *batches =
        memory_array(1, sizeof *batches + (size_t)threads * sizeof(Encoder *));
    if (!batches) {
        error_out_of_memory(error, "a batch of lines");
        return NULL;
    }
    batches->task = spec->task;
    batches->shape = &spec->model->shape;
    batches->threads = threads;
    bool ok = true;
    for (int i = 0; ok && i < threads; i++)
        ok = (batches->encoders[i] = encoder_create(spec->model, ENCODER_TO_READ,
                                                    batches->shape->seq_len, error)) != NULL;
    batches->pool = ok ? pool_create(threads, error) : NULL;
    if (batches->pool)
        return batches;
    encoder_batches_free(batches);
    return NULL;
}

void encoder_batches_free(EncoderBatches *batches) {
    if (!batches)
        return;
    pool_free(batches->pool);
    for (int i = 0; i < batches->threads; i++)
        encoder_free(batches->encoders[i]);
    free(batches);
}

static void take_vector(float *out, const float *states, size_t count, size_t d) {
    for (size_t i = 0; i < count; i++)
        kernels->combine(out, 1, out, 1, states + i * d, d);
    line_normalize(out, d);
}

static void run_batch(const EncoderBatches *b, Encoder *encoder, const LineWork *rows, int count) {
    int32_t starts[GROUP_LINES + 1] = {0};
    for (int i = 0; i < count; i++)
        starts[i + 1] = starts[i] + (int32_t)rows[i].count;
    const float *hidden = encoder_read(encoder, rows->ids, rows->segments, starts, count);
    size_t d = b->shape->d_model;
    for (int i = 0; i < count; i++)
        if (b->task == LINES_TO_LABELS)
            encoder_label_probabilities(rows[i].out, encoder, i);
        else
            take_vector(rows[i].out, hidden + starts[i] * d, rows[i].count, d);
}

static void take_batch(void *context, int batch, int thread) {
    EncoderBatches *b = context;
    run_batch(b, b->encoders[thread], b->rows + b->firsts[batch],
              b->firsts[batch + 1] - b->firsts[batch]);
}

void encoder_batches_run(EncoderBatches *batches, const LineWork *rows, int count) {
    size_t capacity = encoder_capacity(batches->encoders[0]);
    batches->rows = rows;
    batches->count = 0;
    for (int end = 0; end < count; batches->firsts[++batches->count] = end) {
        size_t tokens = rows[end++].count;
        while (end < count && tokens + rows[end].count <= capacity)
            tokens += rows[end++].count;
    }
    pool_run(batches->pool, batches->count, take_batch, batches);
}
