/* Each token sees its own window, however many are fed at once, so a text gives the same states in
 * any pieces. Letters: N tokens fed, W the window. */
#include "attention.h"

#include "linear.h"

#include <math.h>
#include <string.h>

typedef struct {
    const Positions *positions;
    int window, capacity;
    float *kv[MAX_BLOCKS]; /* (capacity, 2D), of which `filled` rows hold the latest tokens */
    float *marked_kv[MAX_BLOCKS]; /* (W - 1, 2D) */
    int filled[MAX_BLOCKS], marked[MAX_BLOCKS];
    float *queries, *mixed;      /* (N, D) */
    float *biased;               /* (N, D): the queries plus a bias */
    float *scores, *by_distance; /* (N, W + N) and (N, W), of one head */
} Cache;

void *attention_cache_lay_out(Arena *arena, const Model *model, const Positions *positions,
                              int window) {
    size_t position = model->shape.d_model * sizeof(float), column = DECODE_TOKENS * sizeof(float);
    /* With room for two windows, the rows are moved back only once in `window` tokens. */
    Cache cache = {positions, window, .capacity = 2 * window + DECODE_TOKENS};
    cache.queries = arena_take(arena, DECODE_TOKENS, position);
    cache.mixed = arena_take(arena, DECODE_TOKENS, position);
    cache.biased = arena_take(arena, DECODE_TOKENS, position);
    cache.scores = arena_take(arena, (size_t)window + DECODE_TOKENS, column);
    cache.by_distance = arena_take(arena, window, column);
    for (int block = 0; block < model->blocks; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION]) {
            cache.kv[block] = arena_take(arena, cache.capacity, 2 * position);
            cache.marked_kv[block] = arena_take(arena, window - 1, 2 * position);
        }
    return arena_keep(arena, &cache, sizeof cache);
}

void attention_cache_mark(void *state, const Model *model) {
    Cache *cache = state;
    size_t ld = 2 * (size_t)model->shape.d_model;
    for (int block = 0; block < model->blocks; block++) {
        int rows = cache->marked[block] = MIN(cache->filled[block], cache->window - 1);
        if (rows)
            memcpy(cache->marked_kv[block], cache->kv[block] + (cache->filled[block] - rows) * ld,
                   rows * ld * sizeof(float));
    }
}

void attention_cache_rewind(void *state, const Model *model) {
    Cache *cache = state;
    size_t ld = 2 * (size_t)model->shape.d_model;
    for (int block = 0; block < model->blocks; block++) {
        int rows = cache->filled[block] = cache->marked[block];
        if (rows)
            memcpy(cache->kv[block], cache->marked_kv[block], rows * ld * sizeof(float));
    }
}

/* One head of one block, for the tokens being fed. */
typedef struct {
    const Cache *cache;
    int count, past; /* the tokens, and those before them that the first one sees */
    int size;
    size_t d, column;
} Head;

/* out (N, count) = (the queries + bias) against the head's columns of `rows` */
static void score(float *out, const Head *head, const float *bias, const float *rows, size_t ld,
                  int count) {
    const Cache *cache = head->cache;
    for (size_t at = head->column; at < head->count * head->d; at += head->d)
        kernels->combine(cache->biased + at, 1, cache->queries + at, 1, bias + head->column,
                         head->size);
    kernels->multiply(&(Product){.c = out,
                                 .ldc = count,
                                 .a = cache->biased + head->column,
                                 .lda = head->d,
                                 .b = rows + head->column,
                                 .ldb = ld,
                                 .b_transposed = true,
                                 .m = head->count,
                                 .n = count,
                                 .k = head->size});
}

/* Turns the scores into weights, which are 0 outside each token's window. */
static void weigh(const Head *head, int keys, int distances) {
    const Cache *cache = head->cache;
    const float scale = 1 / sqrtf((float)head->size);
    for (int i = 0; i < head->count; i++) {
        int end = head->past + i + 1, seen = MIN(end, cache->window);
        float *row = cache->scores + (size_t)i * keys, *own = row + end - seen;
        ExpSum sum = {-INFINITY, 0};
        kernels->combine(own, 1, own, 1, cache->by_distance + (size_t)(i + 1) * distances - seen,
                         seen);
        kernels->exp_sum(&sum, own, scale, seen);
        kernels->exp_scaled(own, NULL, 1 / sum.sum, own, scale, sum.max, seen);
        memset(row, 0, (size_t)(end - seen) * sizeof(float));
        memset(row + end, 0, (size_t)(keys - end) * sizeof(float));
    }
}

/* `kv` starts at the first key that is seen. */
static void attend(const Head *head, const BranchTokens *tokens, const float *kv) {
    const Cache *cache = head->cache;
    const float *weights = tokens->model->weights;
    const size_t *at = tokens->at->tensors;
    int keys = head->past + head->count, distances = MIN(keys, cache->window);
    const float *farthest =
        cache->positions->rows[tokens->block] + (cache->window - distances) * head->d;
    score(cache->scores, head, weights + at[CONTENT_BIAS], kv, 2 * head->d, keys);
    score(cache->by_distance, head, weights + at[POSITION_BIAS], farthest, head->d, distances);
    weigh(head, keys, distances);
    kernels->multiply(&(Product){.c = cache->mixed + head->column,
                                 .ldc = head->d,
                                 .a = cache->scores,
                                 .lda = keys,
                                 .b = kv + head->d + head->column,
                                 .ldb = 2 * head->d,
                                 .m = head->count,
                                 .n = head->size,
                                 .k = keys});
}

void attention_cache_decode(float *out, const float *x, const BranchTokens *tokens) {
    const Model *model = tokens->model;
    const size_t *at = tokens->at->tensors;
    const int d = model->shape.d_model, count = tokens->count;
    const size_t ld = 2 * (size_t)d;
    Cache *cache = tokens->cache;
    float *kv = cache->kv[tokens->block];
    int filled = tokens->starts_text ? 0 : cache->filled[tokens->block];
    int past = MIN(filled, cache->window - 1);
    if (filled + count > cache->capacity) {
        memmove(kv, kv + (filled - past) * ld, past * ld * sizeof(float));
        filled = past;
    }
    cache->filled[tokens->block] = filled + count;

    Linear to_query = linear_layer(model, at[QUERY], d, d);
    Linear to_kv = linear_layer(model, at[KEY_VALUE], 2 * d, d);
    Linear to_out = linear_layer(model, at[OUTPUT], d, d);
    linear_forward(cache->queries, &to_query, x, NULL, false, count);
    linear_forward(kv + filled * ld, &to_kv, x, NULL, false, count);
    Head head = {cache, count, past, d / model->shape.num_heads, d, 0};
    for (; head.column < head.d; head.column += head.size)
        attend(&head, tokens, kv + (filled - past) * ld);
    linear_forward(out, &to_out, cache->mixed, NULL, false, count);
}
