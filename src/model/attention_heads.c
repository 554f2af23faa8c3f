/* Queries go through a head a few at a time, against only the keys and distances that the last of
 * them sees, which leaves out most of the masked half. In an encoder each sees the whole row. */
#include "attention_heads.h"

#include "linear.h"

#include <math.h>
#include <string.h>

enum { KEYS, VALUES };

/* From this many keys a query on, twice the queries gain more in the products than they waste on
 * keys that are masked. */
enum { MANY_KEYS = 128 };

void heads_lay_out(Heads *heads, Arena *arena, const Model *model, PassShape shape) {
    size_t d = model->shape.d_model, t = shape.length, k = t + shape.memory;
    size_t size = d / model->shape.num_heads, backward = shape.trains ? sizeof(float) : 0;
    bool both_ways = OBJECTIVE_TRAITS[model->shape.objective].reads_rows;
    size_t distances = both_ways ? 2 * k : k;
    heads->queries = KERNEL_LANES * (shape.memory + shape.length / 2 < MANY_KEYS ? 1 : 2);
    heads->ld_keys = padded_stride((int)k + KERNEL_LANES + (both_ways ? heads->queries : 0));
    heads->turned = arena_take(arena, size * heads->ld_keys, sizeof(float));
    heads->gathered = arena_take(arena, k * size, sizeof(float));
    heads->by_content = arena_take(arena, t * d, sizeof(float));
    heads->by_position = arena_take(arena, t * d, sizeof(float));
    heads->content = arena_take(arena, heads->queries * heads->ld_keys, sizeof(float));
    heads->position = arena_take(arena, heads->queries * heads->ld_keys, sizeof(float));
    heads->d_by_content = arena_take(arena, t * d, backward);
    heads->d_by_position = arena_take(arena, t * d, backward);
    heads->distances = arena_take(arena, distances * size, backward);
    heads->d_keys = arena_take(arena, k * size, backward);
    heads->d_values = arena_take(arena, k * size, backward);
    heads->d_distances = arena_take(arena, distances * size, backward);
}

size_t heads_weights_size(const Model *model, PassShape shape) {
    return (size_t)model->shape.num_heads * padded_stride(shape.length + shape.memory);
}

/* One head of one row. */
typedef struct {
    const Heads *heads;
    float *weights; /* (T, K); or NULL, and they are made in place of the scores */
    size_t ld_weights;
    size_t d, column; /* the model's width, and the head's start in it */
    int size, remembered, length;
    bool both_ways;
} Head;

static Head head_at(const Heads *heads, float *weights, const Segment *segment, int length,
                    size_t index) {
    const ModelShape *s = &segment->model->shape;
    const int size = s->d_model / s->num_heads;
    const size_t ld = weights ? padded_stride(segment->remembered + length) : heads->ld_keys;
    return (Head){.heads = heads,
                  .weights = weights ? weights + index * length * ld : NULL,
                  .ld_weights = ld,
                  .d = s->d_model,
                  .column = index * size,
                  .size = size,
                  .remembered = segment->remembered,
                  .length = length,
                  .both_ways = OBJECTIVE_TRAITS[s->objective].reads_rows};
}

static void add_biases(const Heads *heads, const HeadsRow *row, const BranchCall *call) {
    const Model *model = call->segment->model;
    const size_t *at = call->at->tensors;
    int d = model->shape.d_model, t = row->length;
    kernels->add_to_rows(heads->by_content, row->queries, model->weights + at[CONTENT_BIAS], t, d);
    kernels->add_to_rows(heads->by_position, row->queries, model->weights + at[POSITION_BIAS], t,
                         d);
}

static void load_head(const Head *head, const HeadsRow *row, int turned_part) {
    const Heads *heads = head->heads;
    const size_t ld = 2 * head->d, turned = turned_part * head->d + head->column;
    const size_t gathered = (1 - turned_part) * head->d + head->column;
    const int m = head->remembered, t = head->length, size = head->size;
    kernels->copy_rows(heads->gathered, size, row->memory_kv + gathered, ld, m, size, false);
    kernels->copy_rows(heads->gathered + (size_t)m * size, size, row->own_kv + gathered, ld, t,
                       size, false);
    kernels->transpose(heads->turned, heads->ld_keys, row->memory_kv + turned, ld, m, size);
    kernels->transpose(heads->turned + m, heads->ld_keys, row->own_kv + turned, ld, t, size);
}

/* From (K, S) to the head's columns of the keys or the values. */
static void store_head(const HeadsRow *row, int part, const Head *head, const float *by_key) {
    const size_t ld = 2 * head->d, column = part * head->d + head->column;
    const int m = head->remembered, size = head->size;
    kernels->copy_rows(row->memory_kv + column, ld, by_key, size, m, size, false);
    kernels->copy_rows(row->own_kv + column, ld, by_key + (size_t)m * size, size, head->length,
                       size, false);
}

/* Some queries of one head. */
typedef struct {
    HeadScores scores;
    size_t d;
    int size;            /* of a head */
    int keys;            /* that the last query sees */
    int back, distances; /* that the queries see: from 0 up, and in all */
    size_t corner;       /* the queries' start in a (T, D) array */
} Tile;

static Tile tile_at(const Head *head, int first) {
    const Heads *heads = head->heads;
    const int queries = MIN(heads->queries, head->length - first);
    const int back = head->remembered + first + queries;
    const int keys = head->both_ways ? head->length : back;
    const HeadScores scores = {
        .weights = head->weights ? head->weights + first * head->ld_weights : heads->content,
        .content = heads->content,
        .position = heads->position,
        .ld = heads->ld_keys,
        .ld_weights = head->ld_weights,
        .queries = queries,
        .visible = head->both_ways ? keys : head->remembered + first + 1,
        .shift = queries - 1,
        .width = ROUND_UP(keys, KERNEL_LANES),
        .scale = 1 / sqrtf((float)head->size),
        .both_ways = head->both_ways,
    };
    return (Tile){scores,
                  head->d,
                  head->size,
                  keys,
                  back,
                  scores.visible + scores.shift,
                  first * head->d + head->column};
}

static size_t stride_of(const float *scores, const Tile *tile) {
    return scores == tile->scores.weights ? tile->scores.ld_weights : tile->scores.ld;
}

static int columns_of(const float *scores, const Tile *tile) {
    return scores == tile->scores.position ? tile->distances : tile->keys;
}

/* scores = the tile's part of a (T, D) array, times `turned` (S, ld) */
static void score(float *scores, const Tile *tile, const float *by_query, const float *turned,
                  size_t ld) {
    kernels->multiply(&(Product){.c = scores,
                                 .ldc = tile->scores.ld,
                                 .a = by_query + tile->corner,
                                 .lda = tile->d,
                                 .b = turned,
                                 .ldb = ld,
                                 .m = tile->scores.queries,
                                 .n = ROUND_UP(columns_of(scores, tile), KERNEL_LANES),
                                 .k = tile->size,
                                 .hint = HINT_CACHED});
}

/* The tile's part of a (T, D) array = scores times `by_key` (keys, S) */
static void collect(float *by_query, const Tile *tile, const float *scores, const float *by_key) {
    kernels->multiply(&(Product){.c = by_query + tile->corner,
                                 .ldc = tile->d,
                                 .a = scores,
                                 .lda = stride_of(scores, tile),
                                 .b = by_key,
                                 .ldb = tile->size,
                                 .m = tile->scores.queries,
                                 .n = tile->size,
                                 .k = columns_of(scores, tile),
                                 .hint = HINT_CACHED});
}

/* `by_key` (keys, S) (+)= scores^T times the tile's part of a (T, D) array */
static void spread(float *by_key, const Tile *tile, const float *scores, const float *by_query,
                   bool accumulate) {
    kernels->multiply(&(Product){.c = by_key,
                                 .ldc = tile->size,
                                 .a = scores,
                                 .lda = stride_of(scores, tile),
                                 .a_transposed = true,
                                 .b = by_query + tile->corner,
                                 .ldb = tile->d,
                                 .m = columns_of(scores, tile),
                                 .n = tile->size,
                                 .k = tile->scores.queries,
                                 .accumulate = accumulate,
                                 .hint = HINT_CACHED});
}

void heads_forward(const HeadsRow *row, float *weights, const Heads *heads,
                   const BranchCall *call) {
    const Positions *positions = call->prepared;
    add_biases(heads, row, call);
    for (int index = 0; index < call->segment->model->shape.num_heads; index++) {
        const Head head = head_at(heads, weights, call->segment, row->length, index);
        const float *nearest =
            positions->turned[call->block] + head.column * positions->ld + positions->back;
        load_head(&head, row, KEYS);
        for (int first = 0; first < head.length; first += heads->queries) {
            Tile tile = tile_at(&head, first);
            score(heads->content, &tile, heads->by_content, heads->turned, heads->ld_keys);
            score(heads->position, &tile, heads->by_position, nearest - tile.back, positions->ld);
            kernels->attention_softmax(&tile.scores);
            collect(row->mixed, &tile, tile.scores.weights, heads->gathered);
        }
    }
}

static int distances_in(const Head *head) {
    return head->both_ways ? 2 * head->length - 1 : head->remembered + head->length;
}

/* The last queries go first: they see every key, and but in an encoder every distance, so they can
 * overwrite those gradients. */
static void head_backward(const Head *head, const float *d_mixed) {
    const Heads *heads = head->heads;
    if (head->both_ways)
        memset(heads->d_distances, 0, (size_t)distances_in(head) * head->size * sizeof(float));
    const int last = (head->length - 1) / heads->queries * heads->queries;
    for (int first = last; first >= 0; first -= heads->queries) {
        Tile tile = tile_at(head, first);
        size_t farthest = (size_t)(head->remembered + head->length - tile.back) * head->size;
        score(heads->content, &tile, d_mixed, heads->turned, heads->ld_keys);
        kernels->attention_softmax_backward(&tile.scores);
        spread(heads->d_values, &tile, tile.scores.weights, d_mixed, first < last);
        collect(heads->d_by_content, &tile, heads->content, heads->gathered);
        spread(heads->d_keys, &tile, heads->content, heads->by_content, first < last);
        collect(heads->d_by_position, &tile, heads->position, heads->distances + farthest);
        spread(heads->d_distances + farthest, &tile, heads->position, heads->by_position,
               first < last || head->both_ways);
    }
}

void heads_backward(const HeadsRow *d_row, float *d_positions, Gradient gradient,
                    const HeadsRow *row, float *weights, const Heads *heads,
                    const BranchCall *call) {
    const Segment *segment = call->segment;
    const Positions *positions = call->prepared;
    const int d = segment->model->shape.d_model, t = row->length, k = segment->remembered + t;
    add_biases(heads, row, call);
    for (int index = 0; index < segment->model->shape.num_heads; index++) {
        const Head head = head_at(heads, weights, segment, t, index);
        const size_t farthest = (size_t)(positions->back - k) * d + head.column;
        load_head(&head, row, VALUES);
        kernels->copy_rows(heads->distances, head.size, positions->rows[call->block] + farthest, d,
                           distances_in(&head), head.size, false);
        head_backward(&head, d_row->mixed);
        store_head(d_row, KEYS, &head, heads->d_keys);
        store_head(d_row, VALUES, &head, heads->d_values);
        kernels->copy_rows(d_positions + farthest, d, heads->d_distances, head.size,
                           distances_in(&head), head.size, true);
    }
    const size_t *at = call->at->tensors;
    kernels->sum_columns(gradient.values + at[CONTENT_BIAS], heads->d_by_content, d, t, d);
    kernels->sum_columns(gradient.values + at[POSITION_BIAS], heads->d_by_position, d, t, d);
    kernels->combine(d_row->queries, 1, heads->d_by_content, 1, heads->d_by_position,
                     (size_t)t * d);
}
