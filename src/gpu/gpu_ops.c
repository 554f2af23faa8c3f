/* The GPU's table: each operation as launches of the kernels in the .cl files, whose parameters
 * come in the order of the arguments here. */
#include "queue.h"

#include "parxl/base/random.h"

#include <stdlib.h>

static size_t groups_for(size_t threads) {
    return CEIL_DIV(threads, GROUP);
}

static int bands_in(int rows) {
    return CEIL_DIV(rows, BAND);
}

static void multiply_batches(float *c, const float *a, const float *b, ProductSizes s) {
    if (s.k > 0 || !s.accumulate)
        LAUNCH(product,
               (size_t)s.batches * CEIL_DIV(s.m, PRODUCT_TILE) * CEIL_DIV(s.n, PRODUCT_TILE),
               array(c), array(a), array(b), list(&s, 1, sizeof s));
}

static void finish(const Product *p) {
    LAUNCH(finish, groups_for((size_t)bands_in(p->m) * p->n), array(p->c),
           columns_summed_into(p->sums, bands_in(p->m), p->n), array(p->bias), array(p->gate),
           whole(p->m), whole(p->n), whole((int)p->ldc), whole(p->relu));
}

static void multiply(const Product *p) {
    multiply_batches(p->c, p->a, p->b,
                     (ProductSizes){.m = p->m,
                                    p->n,
                                    p->k,
                                    (int)p->ldc,
                                    (int)p->lda,
                                    (int)p->ldb,
                                    p->a_transposed,
                                    p->b_transposed,
                                    p->accumulate,
                                    p->rounds,
                                    1});
    if (p->bias || p->relu || p->gate || p->sums)
        finish(p);
}

static void sum_columns(float *sums, const float *x, size_t ld, int rows, int width) {
    Product summing = {.c = (float *)x, .m = rows, .n = width, .ldc = ld};
    summing.sums = sums;
    finish(&summing);
}

static void clear(float *out, size_t count) {
    LAUNCH(clear, groups_for(count), array(out), large(count));
}

static Argument starts_of(Rows rows) {
    Argument argument;
    int *starts = list_to_fill(&argument, (size_t)rows.count + 1, sizeof *starts);
    for (int row = 0; starts && row <= rows.count; row++)
        starts[row] = rows_start(rows, row);
    return argument;
}

static void blend(const RowBlend *all) {
    enum { EACH = 4 }; /* elements for a thread */
    const Blend *b = &all->blend;
    const int groups = (int)CEIL_DIV(groups_for((size_t)all->rows.length * all->width), EACH);
    const size_t count = (size_t)all->rows.count * groups;
    const Argument bias = queue_take_bias(b->x);
    Argument keys;
    uint32_t *halves = list_to_fill(&keys, all->rows.count, 2 * sizeof *halves);
    for (int row = 0; halves && row < all->rows.count; row++) {
        const uint64_t key = random_at(b->dropout.key, all->first_row + row);
        *halves++ = (uint32_t)key;
        *halves++ = (uint32_t)(key >> 32);
    }
    LAUNCH(blend, count, array(b->out), b->against ? summed_into(all->dot, count) : array(NULL),
           array(b->x), bias, array(b->base), array(b->against), starts_of(all->rows), keys,
           whole(groups), whole(all->width), whole(all->repeats_mask ? all->width : 0),
           real(b->scale), real(b->share), real(b->dropout.rate));
}

static void gather(float *out, const float *table, const int32_t *ids, int count, int width,
                   bool accumulate) {
    LAUNCH(gather, groups_for((size_t)count * width), array(out), array(table),
           list(ids, count, sizeof *ids), whole(count), whole(width), whole(accumulate));
}

static int compare_scattered(const void *first, const void *second) {
    const Scattered *a = first, *b = second;
    return a->id != b->id ? a->id - b->id : a->row - b->row;
}

static void scatter(float *table, const float *rows, const int32_t *ids, int count, int width) {
    Argument argument;
    Scattered *sorted = list_to_fill(&argument, count, sizeof *sorted);
    if (!sorted)
        return;
    for (int i = 0; i < count; i++)
        sorted[i] = (Scattered){ids[i], i};
    qsort(sorted, count, sizeof *sorted, compare_scattered);
    LAUNCH(scatter, groups_for((size_t)count * width), array(table), array(rows), argument,
           whole(count), whole(width));
}

static void average_either_way(const float *means, const float *x, Rows rows, int width,
                               bool is_backward) {
    LAUNCH(average, groups_for((size_t)rows.count * width), array(means), array(x), starts_of(rows),
           whole(rows.count), whole(width), whole(is_backward));
}

static void average(float *means, const float *x, Rows rows, int width) {
    average_either_way(means, x, rows, width, false);
}

static void average_backward(float *d_x, const float *d_means, Rows rows, int width) {
    average_either_way(d_means, d_x, rows, width, true);
}

static void norm(float *out, const float *x, const float *gain, const float *bias, int rows,
                 int width) {
    LAUNCH(normalise, bands_in(rows), array(out), array(x), array(gain), array(bias), whole(rows),
           whole(width));
}

static void norm_backward(const NormGradient *g) {
    const int bands = bands_in(g->rows);
    const Argument d_gains = columns_summed_into(g->d_gain, bands, g->width);
    LAUNCH(normalise_backward, bands, array(g->d_x), d_gains,
           columns_summed_into(g->d_bias, bands, g->width), array(g->base), array(g->d_out),
           array(g->x), array(g->gain), whole(g->rows), whole(g->width));
}

/* The plain way: here a product costs less than the launches that would save it. */
static void normed_layer_backward(const NormedLayer *l) {
    norm(l->normed, l->x, l->gain, l->bias, l->rows, l->in);
    multiply(&(Product){l->d_weight, l->d_y, l->normed, l->out, l->in, l->rows, .ldc = l->in,
                        .lda = l->out, .ldb = l->in, .a_transposed = true, .accumulate = true,
                        .rounds = l->rounds});
    multiply(&(Product){l->normed, l->d_y, l->weight, l->rows, l->in, l->out, .ldc = l->in,
                        .lda = l->out, .ldb = l->in, .rounds = l->rounds});
    norm_backward(&(NormGradient){l->normed, NULL, l->normed, l->x, l->gain, l->d_gain, l->d_bias,
                                  l->rows, l->in});
}

static void carry(const Carry *c) {
    const int fresh = MIN(c->length, c->capacity), kept = MIN(c->remembered, c->capacity - fresh);
    const int step = kept < c->remembered ? c->remembered - kept : c->capacity;
    LAUNCH(carry, groups_for((size_t)c->rows * step * c->width), array(c->memory), array(c->before),
           array(c->input), large(c->ld), whole(c->rows), whole(c->length), whole(c->remembered),
           whole(kept), whole(fresh), whole(step), whole(c->width));
}

/* The gradient of the scores in training, and else the weights. */
static void *lay_out_attention(Arena *arena, AttentionShape shape) {
    return arena_take(arena, (size_t)shape.rows * shape.length,
                      attention_weights_size(shape) * sizeof(float));
}

static HeadSizes sizes_of(const Attention *all) {
    const AttentionShape shape = all->shape;
    const int reach = all->remembered + all->rows.length;
    return (HeadSizes){shape.heads,
                       shape.width / shape.heads,
                       shape.width,
                       all->rows.count,
                       all->rows.length,
                       all->remembered,
                       shape.both_ways,
                       reach,
                       attention_distances(shape.both_ways, reach),
                       bands_in(all->rows.length)};
}

static void attend(const Attention *all) {
    const HeadArrays *x = &all->arrays;
    const HeadSizes s = sizes_of(all);
    const Argument sizes = list(&s, 1, sizeof s);
    LAUNCH(attend_forward, (size_t)s.rows * s.tiles * s.heads, array(x->mixed),
           array(all->weights ? all->weights : all->scratch), array(x->queries),
           array(x->memory_kv), array(x->own_kv), array(x->positions), array(x->content_bias),
           array(x->position_bias), sizes, starts_of(all->rows));
}

static void attend_backward(const HeadArrays *d, const Attention *all) {
    const HeadArrays *x = &all->arrays;
    const HeadSizes s = sizes_of(all);
    const Argument sizes = list(&s, 1, sizeof s), starts = starts_of(all->rows);
    const Argument d_content = columns_summed_into(d->content_bias, s.rows * s.tiles, s.width);
    const size_t key_groups = groups_for((size_t)s.rows * s.reach * s.width);
    LAUNCH(attend_backward_to_queries, (size_t)s.rows * s.tiles * s.heads, array(d->queries),
           array(all->scratch), d_content,
           columns_summed_into(d->position_bias, s.rows * s.tiles, s.width), array(d->mixed),
           array(all->weights), array(x->memory_kv), array(x->own_kv), array(x->positions), sizes,
           starts);
    LAUNCH(attend_backward_to_keys,
           key_groups + (size_t)s.distances * CEIL_DIV(s.width, DISTANCE_COLUMNS),
           array(d->memory_kv), array(d->own_kv), array(d->positions), array(all->scratch),
           array(d->mixed), array(all->weights), array(x->queries), array(x->content_bias),
           array(x->position_bias), sizes, starts, whole((int)key_groups));
}

/* The threads that share one token's logits. */
static int lanes_for(int width) {
    return width > 2 * GROUP ? GROUP : LANES;
}

static void sum_logits(const Logits *l) {
    const Argument bias = queue_take_bias(l->values);
    LAUNCH(sum_logits, groups_for((size_t)l->count * lanes_for(l->width)), array(l->sums),
           array(l->values), bias, list(l->labels, l->count, sizeof(int32_t)), whole(l->count),
           whole(l->first), whole(l->width), whole((int)l->ld), whole(lanes_for(l->width)),
           real(l->softness));
}

static void logits_backward(const LogitsGradient *g, const Logits *l) {
    LAUNCH(logits_backward, groups_for((size_t)bands_in(l->count) * l->width), array(g->out),
           columns_summed_into(g->d_bias, bands_in(l->count), l->width), array(l->values),
           array(l->sums), array(g->taught ? g->taught->values : NULL),
           array(g->taught ? g->taught->sums : NULL), list(l->labels, l->count, sizeof(int32_t)),
           whole(l->count), whole(l->first), whole(l->width), whole((int)l->ld), real(l->softness),
           real(g->hard), real(g->soft), real(g->smoothing));
}

static void guess(const Guessing *g) {
    LAUNCH(guess, groups_for((size_t)g->count * lanes_for(g->width)), array(g->guesses),
           array(g->gate_logits), array(g->logits), list(g->uniforms, g->count, sizeof(float)),
           whole(g->count), whole(g->width), whole(g->gates), whole((int)g->ld),
           whole(lanes_for(g->width)));
}

static void squares(double *total, const float *x, size_t count) {
    queue_column_sums();
    LAUNCH(squares, CEIL_DIV(count, STRETCH), summed_into(total, CEIL_DIV(count, STRETCH)),
           array(x), large(count));
}

/* Muon's matrices, as update.cl lays them out. */
typedef struct {
    int count, side, length;
    bool rounds;
} Matrices;

/* Two sets of the matrices, and two of their squares. */
static size_t update_scratch(int count, int side, int length) {
    return 2 * (size_t)count * side * ((size_t)length + side);
}

/* Returns where the result lies. */
static float *orthogonalise(float *x, Matrices m) {
    const Offset matrix = (Offset)m.side * m.length, square = (Offset)m.side * m.side;
    float *next = x + m.count * matrix, *gram = next + m.count * matrix;
    float *factor = gram + m.count * square;
    for (int round = 0; round < MUON_ROUNDS; round++) {
        multiply_batches(gram, x, x,
                         (ProductSizes){square, matrix, matrix, m.side, m.side, m.length, m.side,
                                        m.length, m.length, .b_transposed = true,
                                        .rounds = m.rounds, .batches = m.count});
        multiply_batches(factor, gram, gram,
                         (ProductSizes){square, square, square, m.side, m.side, m.side, m.side,
                                        m.side, m.side, .rounds = m.rounds, .batches = m.count});
        LAUNCH(muon_polynomial, groups_for(m.count * square), array(factor), array(gram),
               large(m.count * square), whole(m.side));
        multiply_batches(next, factor, x,
                         (ProductSizes){matrix, square, matrix, m.side, m.length, m.side, m.length,
                                        m.side, m.length, .rounds = m.rounds, .batches = m.count});
        float *made = next;
        next = x;
        x = made;
    }
    return x;
}

static void update(const Update *updates, int count, float *room) {
    Argument records;
    UpdateRecord *record = list_to_fill(&records, count, sizeof *record);
    Matrices m = {.rounds = true};
    int groups = 0;
    if (!record || !count)
        return;
    for (const Update *u = updates; u < updates + count; u++, record++) {
        *record = (UpdateRecord){u->weights - updates->weights,
                                 (Offset)u->rows * u->columns,
                                 groups,
                                 u->rule,
                                 u->columns,
                                 u->rows > u->columns,
                                 m.count,
                                 u->gradient_scale,
                                 u->gradient_limit,
                                 u->keep,
                                 u->rate,
                                 u->rate_of_gradient,
                                 u->beta1,
                                 u->beta2,
                                 u->second_scale,
                                 u->share1,
                                 .share2 = u->share2};
        groups += (int)CEIL_DIV(record->count, STRETCH);
        if (u->rule == RULE_MUON)
            m = (Matrices){m.count + 1, MAX(m.side, MIN(u->rows, u->columns)),
                           MAX(m.length, MAX(u->rows, u->columns)), m.rounds && u->rounds};
    }
    const Argument sums = scratch(groups);
    clear(room, (size_t)m.count * m.side * m.length);
    LAUNCH(update, groups, array(updates->weights), array(updates->first), array(updates->second),
           array(room), sums, array(updates->gradient), records, whole(count), whole(m.side),
           whole(m.length));
    if (!m.count)
        return;
    LAUNCH(muon_begin, groups, array(room), sums, records, whole(count), whole(m.side),
           whole(m.length));
    const float *directions = orthogonalise(room, m);
    LAUNCH(muon_end, groups, array(updates->weights), array(directions), records, whole(count),
           whole(m.side), whole(m.length));
}

const Ops gpu_ops = {
    .is_remote = true,
    .multiply = multiply,
    .clear = clear,
    .blend = blend,
    .gather = gather,
    .scatter = scatter,
    .sum_columns = sum_columns,
    .average = average,
    .average_backward = average_backward,
    .norm = norm,
    .norm_backward = norm_backward,
    .normed_layer_backward = normed_layer_backward,
    .carry = carry,
    .lay_out_attention = lay_out_attention,
    .attend = attend,
    .attend_backward = attend_backward,
    .sum_logits = sum_logits,
    .logits_backward = logits_backward,
    .guess = guess,
    .squares = squares,
    .update_scratch = update_scratch,
    .update = update,
    .fetch = queue_fetch,
    .send = queue_send,
    .wait = queue_wait,
};
