/* The attention branch: the projections around the heads, the relative positions, and the memory.
 */
#include "attention_heads.h"

#include "attention_cache.h"
#include "linear.h"
#include "norm.h"

#include <math.h>
#include <string.h>

static BranchTensors tensors(const ModelShape *shape) {
    int d = shape->d_model, heads = shape->num_heads;
    return (BranchTensors){{[QUERY] = {"q.weight", ROLE_BLOCK_MATRIX, d, d},
                            [KEY_VALUE] = {"kv.weight", ROLE_BLOCK_MATRIX, 2 * d, d},
                            [POSITION] = {"pos.weight", ROLE_BLOCK_MATRIX, d, d},
                            [OUTPUT] = {"out.weight", ROLE_BLOCK_MATRIX, d, d},
                            [CONTENT_BIAS] = {"content_bias", ROLE_BIAS, heads, d / heads},
                            [POSITION_BIAS] = {"position_bias", ROLE_BIAS, heads, d / heads}}};
}

static double cost(const ModelShape *shape) {
    double d = shape->d_model, t = shape->seq_len, k = t + shape->mem_len;
    return 2 * d * d + 2 * d * d * k / t + 3 * d * k;
}

/* The heads' products are small, and have a softmax between them. docs/search.md has the timings.
 */
static double time_taken(const ModelShape *shape) {
    return 1.1 * cost(shape) + 1.7 * shape->d_model * (shape->seq_len + shape->mem_len);
}

/* The distances within a context of `length`. */
static int distances_in(const Model *model, int length) {
    return OBJECTIVE_TRAITS[model->shape.objective].reads_rows ? MAX(0, 2 * length - 1) : length;
}

static void positions_lay_out(Positions *positions, Arena *arena, const Model *model, int length) {
    int d = model->shape.d_model, count = distances_in(model, length);
    positions->count = count;
    positions->back = length;
    positions->ld = padded_stride(count + KERNEL_LANES);
    positions->sinusoids = arena_take(arena, (size_t)count * d, sizeof(float));
    for (int block = 0; block < MAX_BLOCKS; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION]) {
            positions->rows[block] = arena_take(arena, (size_t)count * d, sizeof(float));
            positions->turned[block] = arena_take(arena, positions->ld * d, sizeof(float));
        }
    for (int j = 0; positions->sinusoids && j < count; j++)
        for (int i = 0; i < d / 2; i++) {
            double angle = (length - 1 - j) * pow(10000, -2.0 * i / d);
            positions->sinusoids[(size_t)j * d + i] = (float)sin(angle);
            positions->sinusoids[(size_t)j * d + d / 2 + i] = (float)cos(angle);
        }
}

static void *lay_out_prepared(Arena *arena, const Model *model, PassShape shape) {
    Positions positions = {0};
    positions_lay_out(&positions, arena, model, shape.length + shape.memory);
    return arena_keep(arena, &positions, sizeof positions);
}

static void prepare(void *prepared, const Model *model, int block) {
    const Positions *positions = prepared;
    const size_t *at = model->layout->blocks[block].branches[BRANCH_ATTENTION].tensors;
    int d = model->shape.d_model;
    Linear pos = linear_layer(model, at[POSITION], d, d);
    linear_forward(positions->rows[block], &pos, positions->sinusoids, NULL, false,
                   positions->count);
    kernels->transpose(positions->turned[block], positions->ld, positions->rows[block], d,
                       positions->count, d);
}

typedef struct {
    HeadsRow rows;  /* of all rows, one after another */
    float *weights; /* `token_weights` floats a token; NULL without training */
    size_t token_weights;
} State;

typedef struct {
    Heads heads;
    float *normed_memory;       /* (rows * M, D), under pre-norm like the next */
    float *by_unit, *d_kv_sums; /* (2D, D) and (2D): see NormedLayer */
    HeadsRow d_rows;
    float *d_positions; /* (K, D) */
} Scratch;

static void rows_lay_out(HeadsRow *rows, Arena *arena, const Model *model, PassShape shape) {
    size_t position = model->shape.d_model * sizeof(float);
    size_t tokens = (size_t)shape.rows * shape.length;
    rows->queries = arena_take(arena, tokens, position);
    rows->memory_kv = arena_take(arena, (size_t)shape.rows * shape.memory, 2 * position);
    rows->own_kv = arena_take(arena, tokens, 2 * position);
    rows->mixed = arena_take(arena, tokens, position);
}

static void *lay_out_scratch(Arena *arena, const Model *model, PassShape shape) {
    size_t position = model->shape.d_model * sizeof(float);
    Scratch scratch = {0};
    heads_lay_out(&scratch.heads, arena, model, shape);
    size_t normed = model->shape.norm == NORM_PRE ? position : 0;
    scratch.normed_memory = arena_take(arena, (size_t)shape.rows * shape.memory, normed);
    if (shape.trains) {
        scratch.by_unit = arena_take(arena, 2 * (size_t)model->shape.d_model, normed);
        scratch.d_kv_sums = arena_take(arena, 2, normed);
        scratch.d_positions =
            arena_take(arena, distances_in(model, shape.length + shape.memory), position);
        rows_lay_out(&scratch.d_rows, arena, model, shape);
    }
    return arena_keep(arena, &scratch, sizeof scratch);
}

static void *lay_out_state(Arena *arena, const Model *model, PassShape shape) {
    State state = {.token_weights = heads_weights_size(model, shape)};
    rows_lay_out(&state.rows, arena, model, shape);
    if (shape.trains)
        state.weights = arena_take(arena, (size_t)shape.rows * shape.length,
                                   state.token_weights * sizeof(float));
    return arena_keep(arena, &state, sizeof state);
}

static HeadsRow row_of(const HeadsRow *rows, const Segment *segment, int row) {
    size_t d = segment->model->shape.d_model, own = segment_row_start(segment, row) * d;
    return (HeadsRow){rows->queries + own, rows->memory_kv + 2 * d * row * segment->remembered,
                      rows->own_kv + 2 * own, rows->mixed + own, segment_row_length(segment, row)};
}

static float *weights_of(const BranchCall *call, int row) {
    const State *state = call->state;
    return state->weights
               ? state->weights + segment_row_start(call->segment, row) * state->token_weights
               : NULL;
}

/* What both directions work with. */
typedef struct {
    Linear q, kv, pos, out;
    int tokens, remembered;
} Layers;

static Layers layers_of(const Model *model, const size_t *at) {
    int d = model->shape.d_model;
    return (Layers){.q = linear_layer(model, at[QUERY], d, d),
                    .kv = linear_layer(model, at[KEY_VALUE], 2 * d, d),
                    .pos = linear_layer(model, at[POSITION], d, d),
                    .out = linear_layer(model, at[OUTPUT], d, d)};
}

static Layers layers_in(const BranchCall *call) {
    const Segment *segment = call->segment;
    Layers l = layers_of(segment->model, call->at->tensors);
    l.tokens = segment_tokens(segment);
    l.remembered = segment->rows * segment->remembered;
    return l;
}

static void forward(float *out, const float *x, const BranchCall *call) {
    const Model *model = call->segment->model;
    const State *state = call->state;
    const Scratch *scratch = call->scratch;
    const float *memory = call->memory;
    Layers l = layers_in(call);
    if (model->shape.norm == NORM_PRE) {
        norm_forward(scratch->normed_memory, memory, model, call->at->norm, l.remembered);
        memory = scratch->normed_memory;
    }
    linear_forward(state->rows.memory_kv, &l.kv, memory, NULL, false, l.remembered);
    linear_forward(state->rows.own_kv, &l.kv, x, NULL, false, l.tokens);
    linear_forward(state->rows.queries, &l.q, x, NULL, false, l.tokens);
    for (int i = 0; i < call->segment->rows; i++) {
        HeadsRow row = row_of(&state->rows, call->segment, i);
        if (row.length > 0)
            heads_forward(&row, weights_of(call, i), &scratch->heads, call);
    }
    linear_forward(out, &l.out, state->rows.mixed, NULL, false, l.tokens);
}

/* No gradient flows into the memory, but its norm's parameters get one. Theirs and the weight's all
 * follow from one product. */
static void normed_memory_backward(float *gradient, const Layers *l, const BranchCall *call) {
    const Scratch *scratch = call->scratch;
    const float *weights = call->segment->model->weights, *d_kv = scratch->d_rows.memory_kv;
    const NormLayout norm = call->at->norm;
    Linear apart = l->kv;
    apart.weight = 0;
    kernels->norm(scratch->normed_memory, call->memory, NULL, NULL, l->remembered, apart.in);
    linear_backward_weight((Gradient){scratch->by_unit, false}, &apart, d_kv,
                           scratch->normed_memory, l->remembered);
    memset(scratch->d_kv_sums, 0, apart.out * sizeof(float));
    kernels->sum_columns(scratch->d_kv_sums, d_kv, apart.ld_out, l->remembered, apart.out);
    kernels->normed_layer_backward(&(NormedLayer){.d_weight = gradient + l->kv.weight,
                                                  .d_gain = gradient + norm.gain,
                                                  .d_bias = gradient + norm.bias,
                                                  .weight = weights + l->kv.weight,
                                                  .gain = weights + norm.gain,
                                                  .bias = weights + norm.bias,
                                                  .by_unit = scratch->by_unit,
                                                  .d_y_sums = scratch->d_kv_sums,
                                                  .out = apart.out,
                                                  .in = apart.in});
}

static void backward(float *d_x, Gradient gradient, const float *d_out, const float *x,
                     const BranchCall *call) {
    const Segment *segment = call->segment;
    const State *state = call->state;
    const Scratch *scratch = call->scratch;
    const Positions *positions = call->prepared;
    const HeadsRow *d = &scratch->d_rows;
    Layers l = layers_in(call);
    linear_backward_weight(gradient, &l.out, d_out, state->rows.mixed, l.tokens);
    linear_backward_input(d->mixed, &l.out, d_out, false, NULL, l.tokens);

    /* An encoder's rows may be far shorter than there is room for. */
    int reach = segment->starts ? segment->length : positions->back;
    int distances = distances_in(segment->model, reach);
    size_t farthest = (size_t)(positions->back - reach) * l.pos.out;
    memset(scratch->d_positions + farthest, 0, (size_t)distances * l.pos.out * sizeof(float));
    for (int i = 0; i < segment->rows; i++) {
        HeadsRow row = row_of(&state->rows, segment, i), d_row = row_of(d, segment, i);
        if (row.length > 0)
            heads_backward(&d_row, scratch->d_positions, gradient, &row, weights_of(call, i),
                           &scratch->heads, call);
    }
    linear_backward_weight(gradient, &l.pos, scratch->d_positions + farthest,
                           positions->sinusoids + farthest, distances);

    linear_backward_weight(gradient, &l.kv, d->own_kv, x, l.tokens);
    linear_backward_input(d_x, &l.kv, d->own_kv, false, NULL, l.tokens);
    linear_backward_weight(gradient, &l.q, d->queries, x, l.tokens);
    linear_backward_input(d_x, &l.q, d->queries, true, NULL, l.tokens);

    gradient.accumulate = true;
    if (segment->model->shape.norm == NORM_POST)
        linear_backward_weight(gradient, &l.kv, d->memory_kv, call->memory, l.remembered);
    else if (l.remembered > 0)
        normed_memory_backward(gradient.values, &l, call);
}

static void *lay_out_cache(Arena *arena, const Model *model, int window) {
    Positions *positions = lay_out_prepared(arena, model, (PassShape){.length = window});
    for (int block = 0; positions && block < model->blocks; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION])
            prepare(positions, model, block);
    return attention_cache_lay_out(arena, model, positions, window);
}

const BranchCode ATTENTION_CODE = {
    .prefix = "attn.",
    .remembers = true,
    .tensors = tensors,
    .cost = cost,
    .time = time_taken,
    .lay_out_prepared = lay_out_prepared,
    .prepare = prepare,
    .lay_out_scratch = lay_out_scratch,
    .lay_out_state = lay_out_state,
    .forward = forward,
    .backward = backward,
    .lay_out_cache = lay_out_cache,
    .decode = attention_cache_decode,
    .mark = attention_cache_mark,
    .rewind = attention_cache_rewind,
};
