/* Lines that stand alone are sorted by length and cut into batches of like length, so that next to
 * no time goes on padding. Lines in context are one long text, which the decoder reads. An
 * encoder's rows need no padding, so a batch is as many neighbours as it has room for. */
#include "line_batches.h"

#include "parxl/base/format.h"
#include "parxl/base/machine.h"
#include "parxl/base/pool.h"
#include "parxl/engine/ranks.h"
#include "parxl/model/decoder.h"
#include "parxl/model/encoder.h"
#include "parxl/model/pointer.h"
#include "parxl/model/softmax.h"
#include "parxl/model/trunk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_TOKENS = 384, /* enough for the matrix products, and few enough for the cache */
    ROOM_TOKENS = 2048, /* what there is room for at full segments, which allows many short rows */
    POINTED_TOKENS = 4096, /* a batch's, beyond two windows */
    NO_TARGET = -1,
};

typedef struct {
    Trunk trunk;
    Softmax softmax;
    float *memory;
    int32_t *inputs, *targets;
    PointerText text; /* the batch's rows, `stride` apart, with `filled` places each */
    size_t stride, filled;
    float *scratch;
    Encoder *encoder; /* instead of all that, if the model is one */
} Worker;

struct LineBatches {
    LineTask task;
    const Model *model;
    Arena arena;
    PassShape shape;
    Route route;
    void *prepared[BRANCH_COUNT];
    Decoder decoder;
    Pointer pointer;
    size_t places; /* in a worker's text; 0 without a pointer */
    Pool *pool;

    const LineWork *lines;
    int starts[GROUP_LINES + 1]; /* each batch's first line, and then their number */
    int count, threads;
    Worker workers[];
};

static void lay_out_worker(Worker *worker, LineBatches *b) {
    size_t tokens = (size_t)b->shape.rows * b->shape.length;
    worker->inputs = arena_take(&b->arena, tokens, sizeof(int32_t));
    worker->targets = arena_take(&b->arena, tokens, sizeof(int32_t));
    if (b->task != LINES_TO_VECTORS)
        softmax_lay_out(&worker->softmax, &b->arena, b->model, b->shape);
    if (b->places) {
        worker->text = pointer_text_lay_out(&b->arena, b->places, b->pointer.width);
        worker->scratch =
            arena_take(&b->arena, pointer_scratch_size(b->pointer.width), sizeof(float));
        worker->stride = b->places;
    }
    if (b->task == LINES_IN_CONTEXT)
        return;
    trunk_lay_out(&worker->trunk, &b->arena, b->model, b->model->layout->stack, b->shape);
    worker->memory =
        arena_take(&b->arena, (size_t)b->shape.rows * b->model->blocks * b->shape.memory,
                   b->model->shape.d_model * sizeof(float));
}

static void lay_out(LineBatches *b, const Settings *s) {
    b->pointer = pointer_of(b->model, b->task == LINES_TO_VECTORS ? 0 : s->pointer_len);
    if (pointer_is_on(&b->pointer))
        b->places = 2 * (size_t)s->pointer_len + MAX(POINTED_TOKENS, s->seq_len);
    if (b->task == LINES_IN_CONTEXT) {
        b->shape = (PassShape){.rows = 1, .length = DECODE_TOKENS};
        decoder_lay_out(&b->decoder, &b->arena, b->model, s->eval_mem_len + s->seq_len);
    } else {
        b->shape = (PassShape){.rows = MAX(1, ROOM_TOKENS / (s->seq_len + s->eval_mem_len)),
                               .length = s->seq_len,
                               .memory = s->eval_mem_len};
        trunk_lay_out_prepared(b->prepared, &b->arena, b->model, b->shape);
    }
    for (int i = 0; i < b->threads; i++)
        lay_out_worker(&b->workers[i], b);
}

static void prepare(LineBatches *b) {
    route_mixture(&b->route, b->model);
    for (int block = 0; block < b->model->blocks; block++)
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            if (b->route.blocks[block].runs[branch] && b->prepared[branch])
                BRANCH_CODES[branch]->prepare(b->prepared[branch], b->model, block);
}

static bool allocate(LineBatches *b, const Settings *settings, Error *error) {
    lay_out(b, settings);
    if (b->arena.used > machine_memory())
        return error_set(error,
                         "this needs about %s of memory, and there is %s. Lower --eval_mem_len or "
                         "--threads.",
                         format_bytes((double)b->arena.used).text,
                         format_bytes((double)machine_memory()).text);
    if (!arena_commit(&b->arena))
        return error_out_of_memory(error, "a batch of lines");
    lay_out(b, settings);
    prepare(b);
    return true;
}

LineBatches *line_batches_create(const LineSpec *spec, Error *error) {
    const Settings *s = spec->settings;
    int threads = spec->task == LINES_IN_CONTEXT ? 1 : s->threads > 0 ? s->threads : ranks_cores();
    LineBatches *b = memory_array(1, sizeof *b + (size_t)threads * sizeof(Worker));
    if (!b) {
        error_out_of_memory(error, "a batch of lines");
        return NULL;
    }
    b->task = spec->task;
    b->model = spec->model;
    b->threads = threads;
    bool has_rows = objective_traits(s)->reads_rows;
    bool ok = has_rows || (pointer_check(b->model, s->pointer_len, error) && allocate(b, s, error));
    for (Worker *worker = b->workers; ok && has_rows && worker < b->workers + threads; worker++) {
        worker->encoder = encoder_create(b->model, ENCODER_TO_READ, b->model->shape.seq_len, error);
        ok = worker->encoder != NULL;
    }
    b->pool = ok ? pool_create(threads, error) : NULL;
    if (b->pool)
        return b;
    line_batches_free(b);
    return NULL;
}

void line_batches_free(LineBatches *batches) {
    if (!batches)
        return;
    pool_free(batches->pool);
    for (int i = 0; i < batches->threads; i++)
        encoder_free(batches->workers[i].encoder);
    free(batches->arena.base);
    free(batches);
}

/* A loss needs no state after the last token; a vector does. */
static size_t inputs_of(const LineBatches *b, const LineWork *line) {
    return line->count + (b->task == LINES_TO_VECTORS);
}

static void fill_segment(const LineBatches *b, Worker *worker, const Segment *segment,
                         const LineWork *lines, size_t start) {
    for (size_t row = 0, place = 0; row < (size_t)segment->rows; row++)
        for (size_t at = start; at < start + segment->length; at++, place++) {
            worker->inputs[place] = at < inputs_of(b, &lines[row]) ? lines[row].ids[at] : 0;
            worker->targets[place] = at < lines[row].count ? lines[row].ids[at + 1] : NO_TARGET;
        }
}

/* Fills worker->softmax.losses. Only a row that is alone in its batch can outgrow its room. */
static void score_states(const LineBatches *b, Worker *worker, const float *hidden, int rows,
                         int length) {
    softmax_run(&worker->softmax, hidden, worker->targets, rows * length, (SoftmaxLesson){0});
    softmax_losses(&worker->softmax, rows * length);
    if (!b->places)
        return;
    int d = b->pointer.width;
    if (worker->filled + length > worker->stride) {
        size_t window = b->pointer.length;
        pointer_text_move(worker->text, 0, worker->filled - window, window, d);
        worker->filled = window;
    }
    for (size_t row = 0, at = 0; row < (size_t)rows; row++, at += length) {
        PointerText text = pointer_text_at(worker->text, row * worker->stride, d);
        kernels->unit_rows(text.keys + worker->filled * d, hidden + at * d, length, d);
        memcpy(text.next + worker->filled, worker->targets + at, length * sizeof(int32_t));
        pointer_mix(worker->softmax.losses + at, worker->scratch, &b->pointer, text, worker->filled,
                    length);
    }
    worker->filled += length;
}

static void take_losses(const LineBatches *b, Worker *worker, const Segment *segment,
                        const LineWork *lines, size_t start) {
    size_t length = segment->length;
    score_states(b, worker, worker->trunk.hidden, segment->rows, segment->length);
    for (size_t row = 0; row < (size_t)segment->rows; row++)
        memcpy(lines[row].out + start, worker->softmax.losses + row * length,
               MIN(length, lines[row].count - start) * sizeof(float));
}

/* The state before a line's first token is the same for all, and counts only if there is no other.
 */
static void add_states(const Worker *worker, const Segment *segment, const LineWork *lines,
                       size_t start) {
    size_t d = segment->model->shape.d_model, length = segment->length;
    for (size_t row = 0; row < (size_t)segment->rows; row++) {
        const LineWork *line = &lines[row];
        for (size_t i = start == 0 && line->count; i < length && start + i <= line->count; i++)
            kernels->combine(line->out, 1, line->out, 1,
                             worker->trunk.hidden + (row * length + i) * d, d);
    }
}

static void normalize(float *vector, size_t size) {
    double length = sqrt(kernels->dot(vector, vector, size));
    kernels->combine(vector, length > 0 ? (float)(1 / length) : 0, vector, 0, vector, size);
}

/* The longest line is first, so the rows that have ended are always the last. */
static void run_batch(const LineBatches *b, Worker *worker, const LineWork *lines, int rows) {
    Segment segment = {.model = b->model,
                       .route = &b->route,
                       .prepared = b->prepared,
                       .rows = rows,
                       .inputs = worker->inputs,
                       .targets = worker->targets,
                       .memory = worker->memory};
    worker->stride = b->places / rows;
    worker->filled = 0;
    for (size_t start = 0, longest = inputs_of(b, lines); start < longest;
         start += segment.length) {
        while (inputs_of(b, &lines[segment.rows - 1]) <= start)
            segment.rows--;
        segment.length = (int)MIN(longest - start, (size_t)b->shape.length);
        segment.remembered = (int)MIN(start, (size_t)b->shape.memory);
        fill_segment(b, worker, &segment, lines, start);
        trunk_forward(&worker->trunk, &segment);
        if (b->task == LINES_TO_VECTORS)
            add_states(worker, &segment, lines, start);
        else
            take_losses(b, worker, &segment, lines, start);
    }
}

static void run_rows(const LineBatches *b, Encoder *encoder, const LineWork *rows, int count) {
    int32_t starts[GROUP_LINES + 1] = {0};
    for (int i = 0; i < count; i++)
        starts[i + 1] = starts[i] + (int32_t)rows[i].count;
    const float *hidden = encoder_read(encoder, rows->ids, rows->segments, starts, count);
    size_t d = b->model->shape.d_model;
    for (int i = 0; i < count; i++) {
        if (b->task == LINES_TO_LABELS)
            encoder_label_probabilities(rows[i].out, encoder, i);
        for (int at = starts[i]; b->task == LINES_TO_VECTORS && at < starts[i + 1]; at++)
            kernels->combine(rows[i].out, 1, rows[i].out, 1, hidden + at * d, d);
    }
}

static void take_batch(void *context, int batch, int thread) {
    LineBatches *b = context;
    Worker *worker = &b->workers[thread];
    const LineWork *lines = b->lines + b->starts[batch];
    int count = b->starts[batch + 1] - b->starts[batch];
    unsigned long mode = kernels_enter();
    if (worker->encoder)
        run_rows(b, worker->encoder, lines, count);
    else
        run_batch(b, worker, lines, count);
    for (int i = 0; b->task == LINES_TO_VECTORS && i < count; i++)
        normalize(lines[i].out, b->model->shape.d_model);
    kernels_leave(mode);
}

static void batch_neighbours(LineBatches *b, const LineWork *rows, int count) {
    size_t capacity = encoder_capacity(b->workers->encoder);
    for (int end = 0; end < count; b->starts[++b->count] = end) {
        size_t tokens = rows[end++].count;
        while (end < count && tokens + rows[end].count <= capacity)
            tokens += rows[end++].count;
    }
}

static int longest_first(const void *left, const void *right) {
    const LineWork *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : (a->ids > b->ids) - (a->ids < b->ids);
}

static void batch_by_length(LineBatches *b, LineWork *lines, int count) {
    qsort(lines, (size_t)count, sizeof *lines, longest_first);
    for (int first = 0, end; first < count; first = end) {
        size_t longest = MAX(inputs_of(b, &lines[first]), 1);
        int length = (int)MIN(longest, (size_t)b->shape.length);
        int last = MIN(count, first + MIN(b->shape.rows, BATCH_TOKENS / length));
        if (b->places)
            last = MIN(last, first + (int)(b->places / longest));
        for (end = first + 1; end < last && 4 * inputs_of(b, &lines[end]) >= 3 * longest;)
            end++;
        b->starts[++b->count] = end;
    }
}

static void score_gathered(LineBatches *b, float *const *places, int count) {
    Worker *worker = b->workers;
    score_states(b, worker, decoder_feed(&b->decoder, worker->inputs, count), 1, count);
    for (int i = 0; i < count; i++)
        *places[i] = worker->softmax.losses[i];
}

static void run_in_context(LineBatches *b, const LineWork *lines, int count) {
    float *places[DECODE_TOKENS];
    int gathered = 0;
    unsigned long mode = kernels_enter();
    for (const LineWork *line = lines; line < lines + count; line++)
        for (size_t at = 0; at < line->count; at++) {
            b->workers->inputs[gathered] = line->ids[at];
            b->workers->targets[gathered] = line->ids[at + 1];
            places[gathered++] = line->out + at;
            if (gathered == DECODE_TOKENS) {
                score_gathered(b, places, gathered);
                gathered = 0;
            }
        }
    if (gathered)
        score_gathered(b, places, gathered);
    kernels_leave(mode);
}

void line_batches_run(LineBatches *batches, LineWork *lines, int count) {
    if (batches->task == LINES_IN_CONTEXT) {
        run_in_context(batches, lines, count);
        return;
    }
    batches->lines = lines;
    batches->count = 0;
    if (batches->workers->encoder)
        batch_neighbours(batches, lines, count);
    else
        batch_by_length(batches, lines, count);
    pool_run(batches->pool, batches->count, take_batch, batches);
}
