/* Attention on the CPU, one head of one row at a time, so that what is K long stays in cache.
 * Queries go through a head a few at a time, against only the keys and distances that the last of
 * them sees, which leaves out most of the masked half. In an encoder each sees the whole row.
 * Letters: T a row's length, K its keys, S a head's size. */
#include "cpu_ops.h"

#include <math.h>
#include <string.h>

enum {
    /* From this many keys a query on, twice the queries gain more in the products than they waste
     * on keys that are masked. */
    MANY_KEYS = 128,
    /* Smaller heads, and fewer keys, do not repay the rounding to bfloat16. */
    LEAST_ROUNDED_SIZE = 32,
    LEAST_ROUNDED_KEYS = 32,
};

/* The b of some products: `rows` rows of a head, as they are or turned. */
typedef struct {
    float *values; /* packed, where the products round */
    size_t ld;     /* of the turned form in float32 */
    int rows;
    bool is_turned;
} Factor;

typedef struct {
    size_t ld;                           /* of the scores */
    Factor keys, values, distances;      /* of the head in hand */
    float *gathered;                     /* (K, S), on its way to being packed */
    float *by_content, *by_position;     /* (T, S): the queries plus each bias */
    float *content, *position;           /* (some queries, ld): their scores */
    float *d_by_content, *d_by_position; /* (T, S) */
    float *d_keys, *d_values, *d_distances;
} Scratch;

static int queries_at_once(AttentionShape shape, bool rounds) {
    return KERNEL_LANES * (rounds || shape.memory + shape.length / 2 >= MANY_KEYS ? 2 : 1);
}

static Factor factor_lay_out(Arena *arena, int rows, int size) {
    size_t ld = padded_stride(rows + KERNEL_LANES);
    return (Factor){arena_take(arena, MAX(ld * size, packed_size(rows, size)), sizeof(float)),
                    .ld = ld};
}

void *cpu_lay_out_attention(Arena *arena, AttentionShape shape) {
    const int t = shape.length, k = t + shape.memory, size = shape.width / shape.heads;
    const int distances = attention_distances(shape.both_ways, k);
    const int queries = queries_at_once(shape, true);
    const size_t head = size * sizeof(float), backward = shape.trains ? head : 0;
    Scratch s = {.ld = padded_stride(k + KERNEL_LANES + PACKED_SIDE + queries)};
    s.keys = factor_lay_out(arena, k, size);
    s.values = factor_lay_out(arena, k, size);
    s.distances = factor_lay_out(arena, distances, size);
    s.gathered = arena_take(arena, k, head);
    s.by_content = arena_take(arena, t, head);
    s.by_position = arena_take(arena, t, head);
    s.content = arena_take(arena, queries, s.ld * sizeof(float));
    s.position = arena_take(arena, queries, s.ld * sizeof(float));
    s.d_by_content = arena_take(arena, t, backward);
    s.d_by_position = arena_take(arena, t, backward);
    s.d_keys = arena_take(arena, k, backward);
    s.d_values = arena_take(arena, k, backward);
    s.d_distances = arena_take(arena, distances, backward);
    return arena_keep(arena, &s, sizeof s);
}

/* One head, and then one row of it. */
typedef struct {
    const Attention *all;
    Scratch *scratch;
    bool rounds;
    size_t d, column; /* the model's width, and the head's start in it */
    int size, reach, distances;
    int length;
    size_t own, memory; /* the head's start in an (N, D) array, and in a (rows * M, D) one */
    float *weights;     /* (T, ld_weights); or NULL, and they are made in place of the scores */
    size_t ld_weights;
} Head;

static Head head_at(const Attention *all, int index) {
    const AttentionShape shape = all->shape;
    const int size = shape.width / shape.heads, reach = all->remembered + all->rows.length;
    return (Head){.all = all,
                  .scratch = all->scratch,
                  .rounds = all->rounds && size >= LEAST_ROUNDED_SIZE &&
                            shape.memory + shape.length >= LEAST_ROUNDED_KEYS,
                  .d = shape.width,
                  .column = (size_t)index * size,
                  .size = size,
                  .reach = reach,
                  .distances = attention_distances(shape.both_ways, reach)};
}

/* `count` rows at `first`, then `more` at `second`. */
static void load(Factor *factor, bool is_turned, const Head *head, const float *first, int count,
                 const float *second, int more, size_t ld) {
    const int size = head->size, rows = count + more;
    factor->rows = rows;
    factor->is_turned = is_turned;
    if (is_turned && !head->rounds) {
        kernels->transpose(factor->values, factor->ld, first, ld, count, size);
        kernels->transpose(factor->values + count, factor->ld, second, ld, more, size);
        return;
    }
    if (count > 0 || !head->rounds) {
        float *whole = head->rounds ? head->scratch->gathered : factor->values;
        kernels->copy_rows(whole, size, first, ld, count, size, false);
        kernels->copy_rows(whole + (size_t)count * size, size, second, ld, more, size, false);
        second = whole;
        ld = size;
    }
    if (head->rounds)
        kernels->bfloat16->pack(factor->values, &(Product){.b = second,
                                                           .ldb = ld,
                                                           .b_transposed = is_turned,
                                                           .n = is_turned ? rows : size,
                                                           .k = is_turned ? size : rows});
}

static void load_distances(const Head *head, bool is_turned) {
    const float *rows = head->all->arrays.positions + head->column;
    load(&head->scratch->distances, is_turned, head, rows, 0, rows, head->distances, head->d);
}

/* The forward pass turns the keys, and the backward pass the values. False for an empty row. */
static bool load_row(Head *head, int row, bool is_forward) {
    const Attention *all = head->all;
    const HeadArrays *x = &all->arrays;
    Scratch *s = head->scratch;
    const size_t start = rows_start(all->rows, row), d = head->d, column = head->column;
    const int m = all->remembered, t = rows_length(all->rows, row), size = head->size;
    head->length = t;
    head->own = start * d + column;
    head->memory = row * d * m + column;
    head->ld_weights = all->weights ? padded_stride(m + t) : s->ld;
    if (all->weights)
        head->weights = all->weights + start * attention_weights_size(all->shape) +
                        column / size * t * head->ld_weights;
    const float *memory = x->memory_kv + 2 * head->memory - column;
    const float *own = x->own_kv + 2 * head->own - column, *queries = x->queries + head->own;
    load(&s->keys, is_forward, head, memory, m, own, t, 2 * d);
    load(&s->values, !is_forward, head, memory + d, m, own + d, t, 2 * d);
    kernels->add_arrays(s->by_content, size, queries, d, x->content_bias + column, 0, t, size);
    kernels->add_arrays(s->by_position, size, queries, d, x->position_bias + column, 0, t, size);
    return t > 0;
}

/* Some queries of one head of one row. */
typedef struct {
    HeadScores scores;
    const Head *head;
    int first, keys;         /* the first query, and the keys that the last one sees */
    int farthest, distances; /* the rows of the positions that they see */
} Tile;

static Tile tile_at(const Head *head, int first) {
    const Attention *all = head->all;
    const bool both_ways = all->shape.both_ways;
    const int queries = MIN(queries_at_once(all->shape, head->rounds), head->length - first);
    const int back = all->remembered + first + queries, keys = both_ways ? head->length : back;
    /* A part of a packed factor cannot begin just anywhere. */
    const int spare = head->rounds ? (head->reach - back) % PACKED_SIDE : 0;
    const HeadScores scores = {
        .weights = all->weights ? head->weights + first * head->ld_weights : head->scratch->content,
        .content = head->scratch->content,
        .position = head->scratch->position,
        .ld = head->scratch->ld,
        .ld_weights = head->ld_weights,
        .queries = queries,
        .visible = both_ways ? keys : all->remembered + first + 1,
        .shift = spare + queries - 1,
        .width = ROUND_UP(keys, KERNEL_LANES),
        .scale = 1 / sqrtf((float)head->size),
        .both_ways = both_ways,
    };
    return (Tile){
        scores, head, first, keys, head->reach - back - spare, scores.visible + scores.shift};
}

/* Some of a tile's scores: by key, or by distance. */
typedef struct {
    float *values;
    size_t ld;
    int first, count; /* the rows of a factor that the columns stand for */
} Scores;

static Scores weights_of(const Tile *tile) {
    return (Scores){tile->scores.weights, tile->scores.ld_weights, 0, tile->keys};
}

static Scores content_of(const Tile *tile) {
    return (Scores){tile->scores.content, tile->scores.ld, 0, tile->keys};
}

static Scores position_of(const Tile *tile) {
    return (Scores){tile->scores.position, tile->scores.ld, tile->farthest, tile->distances};
}

/* Takes b from a factor's rows, from `first` on. */
static void multiply(Product p, const Head *head, const Factor *b, int first) {
    if (head->rounds) {
        kernels->bfloat16->multiply(&p, b->is_turned ? &(PackedPart){b->values, p.k, 0, first}
                                                     : &(PackedPart){b->values, b->rows, first, 0});
        return;
    }
    p.b = b->values + (size_t)first * (b->is_turned ? 1 : head->size);
    p.ldb = b->is_turned ? b->ld : (size_t)head->size;
    p.hint = HINT_CACHED;
    kernels->multiply(&p);
}

/* scores = the tile's rows of `by_query` (T, ld), times a turned factor */
static void score(Scores scores, const Tile *tile, const float *by_query, size_t ld,
                  const Factor *turned) {
    multiply((Product){scores.values, by_query + tile->first * ld, NULL, tile->scores.queries,
                       ROUND_UP(scores.count, KERNEL_LANES), tile->head->size, .ldc = scores.ld,
                       .lda = ld},
             tile->head, turned, scores.first);
}

/* The tile's rows of `by_query` (T, ld) = scores times a factor */
static void collect(float *by_query, size_t ld, const Tile *tile, Scores scores,
                    const Factor *factor) {
    multiply((Product){by_query + tile->first * ld, scores.values, NULL, tile->scores.queries,
                       tile->head->size, scores.count, .ldc = ld, .lda = scores.ld},
             tile->head, factor, scores.first);
}

/* The scores' rows of `by_key` (K, S) (+)= scores^T times the tile's rows of `by_query` */
static void spread(float *by_key, bool accumulate, const Tile *tile, Scores scores,
                   const float *by_query, size_t ld) {
    const int size = tile->head->size;
    cpu_ops.multiply(&(Product){by_key + (size_t)scores.first * size, scores.values,
                                by_query + tile->first * ld, scores.count, size,
                                tile->scores.queries, .ldc = size, .lda = scores.ld, .ldb = ld,
                                .a_transposed = true, .accumulate = accumulate, .hint = HINT_CACHED,
                                .rounds = tile->head->rounds});
}

static void row_forward(const Head *head) {
    const Scratch *s = head->scratch;
    for (int first = 0; first < head->length;) {
        const Tile tile = tile_at(head, first);
        score(content_of(&tile), &tile, s->by_content, head->size, &s->keys);
        score(position_of(&tile), &tile, s->by_position, head->size, &s->distances);
        kernels->attention_softmax(&tile.scores);
        collect(head->all->arrays.mixed + head->own, head->d, &tile, weights_of(&tile), &s->values);
        first += tile.scores.queries;
    }
}

void cpu_attend(const Attention *all) {
    for (int index = 0; index < all->shape.heads; index++) {
        Head head = head_at(all, index);
        load_distances(&head, true);
        for (int row = 0; row < all->rows.count; row++)
            if (load_row(&head, row, true))
                row_forward(&head);
    }
}

/* From (K, S) to the head's columns of the keys, or D further on of the values. */
static void store(const HeadArrays *d, size_t offset, const Head *head, const float *by_key) {
    const int m = head->all->remembered, size = head->size;
    kernels->copy_rows(d->memory_kv + 2 * head->memory - head->column + offset, 2 * head->d, by_key,
                       size, m, size, false);
    kernels->copy_rows(d->own_kv + 2 * head->own - head->column + offset, 2 * head->d,
                       by_key + (size_t)m * size, size, head->length, size, false);
}

/* The last queries go first: they see every key, so they can overwrite those gradients. */
static void row_backward(const HeadArrays *d, const Head *head) {
    const Scratch *s = head->scratch;
    const float *d_mixed = d->mixed + head->own;
    const int at_once = queries_at_once(head->all->shape, head->rounds);
    const int t = head->length, size = head->size, last = (t - 1) / at_once * at_once;
    for (int first = last; first >= 0; first -= at_once) {
        const Tile tile = tile_at(head, first);
        score(content_of(&tile), &tile, d_mixed, head->d, &s->values);
        kernels->attention_softmax_backward(&tile.scores);
        spread(s->d_values, first < last, &tile, weights_of(&tile), d_mixed, head->d);
        collect(s->d_by_content, size, &tile, content_of(&tile), &s->keys);
        spread(s->d_keys, first < last, &tile, content_of(&tile), s->by_content, size);
        collect(s->d_by_position, size, &tile, position_of(&tile), &s->distances);
        spread(s->d_distances, true, &tile, position_of(&tile), s->by_position, size);
    }
    store(d, 0, head, s->d_keys);
    store(d, head->d, head, s->d_values);
    kernels->sum_columns(d->content_bias + head->column, s->d_by_content, size, t, size);
    kernels->sum_columns(d->position_bias + head->column, s->d_by_position, size, t, size);
    kernels->add_arrays(d->queries + head->own, head->d, s->d_by_content, size, s->d_by_position,
                        size, t, size);
}

void cpu_attend_backward(const HeadArrays *d, const Attention *all) {
    for (int index = 0; index < all->shape.heads; index++) {
        Head head = head_at(all, index);
        float *d_distances = head.scratch->d_distances;
        load_distances(&head, false);
        memset(d_distances, 0, (size_t)head.distances * head.size * sizeof(float));
        for (int row = 0; row < all->rows.count; row++)
            if (load_row(&head, row, false))
                row_backward(d, &head);
        kernels->copy_rows(d->positions + head.column, head.d, d_distances, head.size,
                           head.distances, head.size, false);
    }
}
