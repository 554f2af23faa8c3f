/* Queries go through a head KERNEL_LANES at a time, against only the keys and distances that the
 * last of them sees, which leaves out most of the masked half. */
#include "attention_heads.h"

#include "linear.h"

#include <math.h>
#include <string.h>

enum { KEYS, VALUES };

static size_t key_stride(PassShape shape) {
    return padded_stride(shape.length + shape.memory + KERNEL_LANES);
}

void heads_lay_out(Heads *heads, Arena *arena, const Model *model, PassShape shape) {
    size_t d = model->shape.d_model, t = shape.length, k = t + shape.memory;
    size_t backward = shape.trains ? sizeof(float) : 0;
    heads->ld_keys = key_stride(shape);
    heads->ld_model = padded_stride((int)d);
    heads->turned = arena_take(arena, d * heads->ld_keys, sizeof(float));
    heads->gathered = arena_take(arena, k * heads->ld_model, sizeof(float));
    heads->by_content = arena_take(arena, t * d, sizeof(float));
    heads->by_position = arena_take(arena, t * d, sizeof(float));
    heads->content = arena_take(arena, KERNEL_LANES * heads->ld_keys, sizeof(float));
    heads->position = arena_take(arena, KERNEL_LANES * heads->ld_keys, sizeof(float));
    heads->d_by_content = arena_take(arena, t * d, backward);
    heads->d_by_position = arena_take(arena, t * d, backward);
    heads->d_keys = arena_take(arena, k * heads->ld_model, backward);
    heads->d_values = arena_take(arena, k * heads->ld_model, backward);
}

size_t heads_weights_size(const Model *model, PassShape shape) {
    return (size_t)model->shape.num_heads * shape.length * key_stride(shape);
}

/* The keys or the values of position j, counted from the start of the memory. */
static float *kv_at(const HeadsRow *row, const Segment *segment, int part, int j) {
    size_t d = segment->model->shape.d_model;
    int m = segment->remembered;
    return (j < m ? row->memory_kv + 2 * d * j : row->own_kv + 2 * d * (j - m)) + part * d;
}

static void load_row(const Heads *heads, const HeadsRow *row, const BranchCall *call,
                     int turned_part) {
    const Segment *segment = call->segment;
    const Model *model = segment->model;
    const size_t *at = call->at->tensors;
    int d = model->shape.d_model, m = segment->remembered, t = segment->length;
    kernels->transpose(heads->turned, heads->ld_keys, kv_at(row, segment, turned_part, 0),
                       2 * (size_t)d, m, d);
    kernels->transpose(heads->turned + m, heads->ld_keys, kv_at(row, segment, turned_part, m),
                       2 * (size_t)d, t, d);
    for (int j = 0; j < m + t; j++)
        memcpy(heads->gathered + j * heads->ld_model, kv_at(row, segment, 1 - turned_part, j),
               d * sizeof(float));
    kernels->add_to_rows(heads->by_content, row->queries, model->weights + at[CONTENT_BIAS], t, d);
    kernels->add_to_rows(heads->by_position, row->queries, model->weights + at[POSITION_BIAS], t,
                         d);
}

/* Some queries of one head. */
typedef struct {
    HeadScores scores;
    size_t d;
    int size;              /* of a head */
    int keys;              /* that the last query sees */
    int farthest;          /* the row of the positions for its distance to the first key */
    size_t column, corner; /* the head's start in a row, and the queries' in a (T, D) array */
} Tile;

static Tile tile_at(const Heads *heads, float *weights, const BranchCall *call, int head,
                    int first) {
    const Segment *segment = call->segment;
    const Positions *positions = call->prepared;
    const ModelShape *s = &segment->model->shape;
    int queries = MIN(KERNEL_LANES, segment->length - first);
    Tile tile = {.d = s->d_model, .size = s->d_model / s->num_heads};
    tile.keys = segment->remembered + first + queries;
    tile.farthest = positions->count - tile.keys;
    tile.column = (size_t)head * tile.size;
    tile.corner = first * tile.d + tile.column;
    tile.scores = (HeadScores){
        .weights = weights ? weights + ((size_t)head * segment->length + first) * heads->ld_keys
                           : heads->content,
        .content = heads->content,
        .position = heads->position,
        .ld = heads->ld_keys,
        .queries = queries,
        .visible = segment->remembered + first + 1,
        .shift = queries - 1,
        .width = ROUND_UP(tile.keys, KERNEL_LANES),
        .scale = 1 / sqrtf((float)tile.size),
    };
    return tile;
}

/* scores (queries, width) = the tile's part of a (T, D) array, times the head's rows of `turned` */
static void score(float *scores, const Tile *tile, const float *queries, const float *turned,
                  size_t ld) {
    kernels->multiply(&(Product){.hint = HINT_CACHED,
                                 .c = scores,
                                 .ldc = tile->scores.ld,
                                 .a = queries + tile->corner,
                                 .lda = tile->d,
                                 .b = turned + tile->column * ld,
                                 .ldb = ld,
                                 .m = tile->scores.queries,
                                 .n = tile->scores.width,
                                 .k = tile->size});
}

/* The tile's part of a (T, D) array = scores times the head's columns of `by_key` */
static void collect(float *by_query, const Tile *tile, const float *scores, const float *by_key,
                    size_t ld) {
    kernels->multiply(&(Product){.hint = HINT_CACHED,
                                 .c = by_query + tile->corner,
                                 .ldc = tile->d,
                                 .a = scores,
                                 .lda = tile->scores.ld,
                                 .b = by_key + tile->column,
                                 .ldb = ld,
                                 .m = tile->scores.queries,
                                 .n = tile->size,
                                 .k = tile->keys});
}

/* The head's columns of `by_key` (+)= scores^T times the tile's part of a (T, D) array */
static void spread(float *by_key, size_t ld, const Tile *tile, const float *scores,
                   const float *by_query, bool accumulate) {
    kernels->multiply(&(Product){.hint = HINT_CACHED,
                                 .c = by_key + tile->column,
                                 .ldc = ld,
                                 .a = scores,
                                 .lda = tile->scores.ld,
                                 .a_transposed = true,
                                 .b = by_query + tile->corner,
                                 .ldb = tile->d,
                                 .m = tile->keys,
                                 .n = tile->size,
                                 .k = tile->scores.queries,
                                 .accumulate = accumulate});
}

void heads_forward(const HeadsRow *row, float *weights, const Heads *heads,
                   const BranchCall *call) {
    const Segment *segment = call->segment;
    const Positions *positions = call->prepared;
    load_row(heads, row, call, KEYS);
    for (int head = 0; head < segment->model->shape.num_heads; head++)
        for (int first = 0; first < segment->length; first += KERNEL_LANES) {
            Tile tile = tile_at(heads, weights, call, head, first);
            score(heads->content, &tile, heads->by_content, heads->turned, heads->ld_keys);
            score(heads->position, &tile, heads->by_position,
                  positions->turned[call->block] + tile.farthest, positions->ld);
            kernels->attention_softmax(&tile.scores);
            collect(row->mixed, &tile, tile.scores.weights, heads->gathered, heads->ld_model);
        }
}

static void store_gradients(const HeadsRow *d_row, Gradient gradient, const Heads *heads,
                            const BranchCall *call) {
    const Segment *segment = call->segment;
    const size_t *at = call->at->tensors;
    int d = segment->model->shape.d_model, t = segment->length;
    kernels->sum_columns(gradient.values + at[CONTENT_BIAS], heads->d_by_content, d, t, d);
    kernels->sum_columns(gradient.values + at[POSITION_BIAS], heads->d_by_position, d, t, d);
    kernels->combine(d_row->queries, 1, heads->d_by_content, 1, heads->d_by_position,
                     (size_t)t * d);
    for (int j = 0; j < segment->remembered + t; j++) {
        size_t from = j * heads->ld_model;
        memcpy(kv_at(d_row, segment, KEYS, j), heads->d_keys + from, d * sizeof(float));
        memcpy(kv_at(d_row, segment, VALUES, j), heads->d_values + from, d * sizeof(float));
    }
}

void heads_backward(const HeadsRow *d_row, float *d_positions, Gradient gradient,
                    const HeadsRow *row, float *weights, const Heads *heads,
                    const BranchCall *call) {
    const Segment *segment = call->segment;
    const Positions *positions = call->prepared;
    /* The last queries go first: they see every key, so they can overwrite the keys' gradients. */
    const int last = (segment->length - 1) / KERNEL_LANES * KERNEL_LANES;
    const size_t ld = heads->ld_model;
    load_row(heads, row, call, VALUES);
    for (int head = 0; head < segment->model->shape.num_heads; head++)
        for (int first = last; first >= 0; first -= KERNEL_LANES) {
            Tile tile = tile_at(heads, weights, call, head, first);
            size_t farthest = tile.farthest * tile.d;
            spread(heads->d_values, ld, &tile, tile.scores.weights, d_row->mixed, first < last);
            score(heads->content, &tile, d_row->mixed, heads->turned, heads->ld_keys);
            kernels->attention_softmax_backward(&tile.scores);
            collect(heads->d_by_content, &tile, heads->content, heads->gathered, ld);
            collect(heads->d_by_position, &tile, heads->position,
                    positions->rows[call->block] + farthest, tile.d);
            spread(heads->d_keys, ld, &tile, heads->content, heads->by_content, first < last);
            spread(d_positions + farthest, tile.d, &tile, heads->position, heads->by_position,
                   true);
        }
    store_gradients(d_row, gradient, heads, call);
}
