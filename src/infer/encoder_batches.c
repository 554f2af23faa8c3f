/* Rows need no padding, so a batch is as many neighbours as an encoder has room for. */
#include "encoder_batches.h"

#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/engine/ranks.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/encoder.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    Encoder *encoder;
    float *probabilities; /* (num_labels) */
} Worker;

struct EncoderBatches {
    LineTask task;
    const ModelShape *shape;
    Pool *pool;
    const LineWork *rows;
    int firsts[GROUP_LINES + 1]; /* each batch's first row, and then their number */
    int count;
    atomic_int taken;
    int threads;
    Worker workers[];
};

static bool create_worker(Worker *worker, const Model *model, Error *error) {
    worker->probabilities = memory_array((size_t)model->shape.num_labels + 1, sizeof(float));
    if (!worker->probabilities)
        return error_out_of_memory(error, "a batch of lines");
    worker->encoder = encoder_create(model, ENCODER_TO_READ, model->shape.seq_len, error);
    return worker->encoder != NULL;
}

EncoderBatches *encoder_batches_create(const LineSpec *spec, Error *error) {
    int threads = spec->settings->threads > 0 ? spec->settings->threads : ranks_cores();
    EncoderBatches *batches = memory_array(1, sizeof *batches + (size_t)threads * sizeof(Worker));
    if (!batches) {
        error_out_of_memory(error, "a batch of lines");
        return NULL;
    }
    batches->task = spec->task;
    batches->shape = &spec->model->shape;
    batches->threads = threads;
    bool ok = true;
    for (int i = 0; ok && i < threads; i++)
        ok = create_worker(&batches->workers[i], spec->model, error);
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
    for (int i = 0; i < batches->threads; i++) {
        encoder_free(batches->workers[i].encoder);
        free(batches->workers[i].probabilities);
    }
    free(batches);
}

static void take_label(float *out, Worker *worker, int row, int labels) {
    encoder_label_probabilities(worker->probabilities, worker->encoder, row);
    int best = 0;
    for (int label = 1; label < labels; label++)
        best = worker->probabilities[label] > worker->probabilities[best] ? label : best;
    out[OUT_LABEL] = (float)best;
    out[OUT_PROBABILITY] = worker->probabilities[best];
}

static void take_vector(float *out, const float *states, size_t count, size_t d) {
    for (size_t i = 0; i < count; i++)
        kernels->combine(out, 1, out, 1, states + i * d, d);
    line_normalize(out, d);
}

static void run_batch(const EncoderBatches *b, Worker *worker, const LineWork *rows, int count) {
    int32_t starts[GROUP_LINES + 1] = {0};
    for (int i = 0; i < count; i++)
        starts[i + 1] = starts[i] + (int32_t)rows[i].count;
    const float *hidden = encoder_read(worker->encoder, rows->ids, NULL, starts, count);
    size_t d = b->shape->d_model;
    for (int i = 0; i < count; i++)
        if (b->task == LINES_TO_LABELS)
            take_label(rows[i].out, worker, i, b->shape->num_labels);
        else
            take_vector(rows[i].out, hidden + starts[i] * d, rows[i].count, d);
}

static void run_batches(void *context, int thread) {
    EncoderBatches *b = context;
    for (int batch; (batch = atomic_fetch_add(&b->taken, 1)) < b->count;)
        run_batch(b, &b->workers[thread], b->rows + b->firsts[batch],
                  b->firsts[batch + 1] - b->firsts[batch]);
}

void encoder_batches_run(EncoderBatches *batches, const LineWork *rows, int count) {
    size_t capacity = encoder_capacity(batches->workers->encoder);
    batches->rows = rows;
    batches->count = 0;
    for (int end = 0; end < count; batches->firsts[++batches->count] = end) {
        size_t tokens = rows[end++].count;
        while (end < count && tokens + rows[end].count <= capacity)
            tokens += rows[end++].count;
    }
    atomic_store(&batches->taken, 0);
    pool_run(batches->pool, run_batches, batches);
}
