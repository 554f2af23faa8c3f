/* The attention branch: the projections around the heads, the relative positions, and the memory.
 */
#include "attention.h"

#include "linear.h"
#include "norm.h"

#include <math.h>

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

static AttentionShape shape_of(const Model *model, PassShape shape) {
    return (AttentionShape){model->shape.num_heads,
                            model->shape.d_model,
                            shape.rows,
                            shape.length,
                            shape.memory,
                            OBJECTIVE_TRAITS[model->shape.objective].reads_rows,
                            shape.trains};
}

static void *lay_out_prepared(Arena *arena, const Model *model, PassShape shape) {
    const int d = model->shape.d_model, back = shape.length + shape.memory;
    const int count = attention_distances(shape_of(model, shape).both_ways, back);
    Positions positions = {count, back, .sinusoids = arena_take(arena, count, d * sizeof(float))};
    for (int block = 0; block < MAX_BLOCKS; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION])
            positions.rows[block] = arena_take(arena, count, d * sizeof(float));
    for (int j = 0; positions.sinusoids && j < count; j++)
        for (int i = 0; i < d / 2; i++) {
            double angle = (back - 1 - j) * pow(10000, -2.0 * i / d);
            positions.sinusoids[(size_t)j * d + i] = (float)sin(angle);
            positions.sinusoids[(size_t)j * d + d / 2 + i] = (float)cos(angle);
        }
    return arena_keep(arena, &positions, sizeof positions);
}

static void prepare(void *prepared, const Model *model, int block) {
    const Positions *positions = prepared;
    const size_t *at = model->layout->blocks[block].branches[BRANCH_ATTENTION].tensors;
    int d = model->shape.d_model;
    Linear pos = linear_layer(model, at[POSITION], d, d);
    linear_forward(positions->rows[block], &pos, positions->sinusoids, NULL, false,
                   positions->count);
}

typedef struct {
    HeadArrays arrays;
    float *weights; /* NULL without training */
} State;

typedef struct {
    AttentionShape shape;
    void *heads;
    float *normed_memory, *normed_layer; /* under pre-norm: see NormedLayer */
    HeadArrays d;
} Scratch;

static HeadArrays arrays_lay_out(Arena *arena, const Model *model, PassShape shape) {
    size_t position = model->shape.d_model * sizeof(float);
    size_t tokens = (size_t)shape.rows * shape.length;
    HeadArrays arrays = {.queries = arena_take(arena, tokens, position)};
    arrays.memory_kv = arena_take(arena, (size_t)shape.rows * shape.memory, 2 * position);
    arrays.own_kv = arena_take(arena, tokens, 2 * position);
    arrays.mixed = arena_take(arena, tokens, position);
    return arrays;
}

static void *lay_out_scratch(Arena *arena, const Model *model, PassShape shape) {
    size_t d = model->shape.d_model, normed = model->shape.norm == NORM_PRE ? d * sizeof(float) : 0;
    Scratch scratch = {.shape = shape_of(model, shape)};
    scratch.heads = model->ops->lay_out_attention(arena, scratch.shape);
    scratch.normed_memory = arena_take(arena, (size_t)shape.rows * shape.memory, normed);
    if (shape.trains) {
        int distances = attention_distances(scratch.shape.both_ways, shape.length + shape.memory);
        scratch.normed_layer = arena_take(arena, 2 * (d + 1), normed);
        scratch.d = arrays_lay_out(arena, model, shape);
        scratch.d.positions = arena_take(arena, distances, d * sizeof(float));
    }
    return arena_keep(arena, &scratch, sizeof scratch);
}

static void *lay_out_state(Arena *arena, const Model *model, PassShape shape) {
    State state = {.arrays = arrays_lay_out(arena, model, shape)};
    if (shape.trains)
        state.weights = arena_take(arena, (size_t)shape.rows * shape.length,
                                   attention_weights_size(shape_of(model, shape)) * sizeof(float));
    return arena_keep(arena, &state, sizeof state);
}

/* What both directions work with. */
typedef struct {
    Linear q, kv, pos, out;
    Attention heads;
    int tokens, remembered;
    const float *sinusoids; /* of the distances that this pass has */
} Layers;

static Layers layers_of(const BranchCall *call) {
    const Segment *segment = call->segment;
    const Model *model = segment->model;
    const Positions *positions = call->prepared;
    const Scratch *scratch = call->scratch;
    const State *state = call->state;
    const size_t *at = call->at->tensors;
    const int d = model->shape.d_model;
    const size_t farthest = (size_t)(positions->back - segment->remembered - segment->length) * d;
    Layers l = {.q = linear_layer(model, at[QUERY], d, d),
                .kv = linear_layer(model, at[KEY_VALUE], 2 * d, d),
                .pos = linear_layer(model, at[POSITION], d, d),
                .out = linear_layer(model, at[OUTPUT], d, d),
                .heads = {scratch->shape, segment_rows(segment), segment->remembered, state->arrays,
                          state->weights, scratch->heads, .rounds = model->packed != NULL},
                .tokens = segment_tokens(segment),
                .remembered = segment->rows * segment->remembered,
                .sinusoids = positions->sinusoids + farthest};
    l.heads.arrays.positions = positions->rows[call->block] + farthest;
    l.heads.arrays.content_bias = model->weights + at[CONTENT_BIAS];
    l.heads.arrays.position_bias = model->weights + at[POSITION_BIAS];
    return l;
}

static void forward(float *out, const float *x, const BranchCall *call) {
    const Model *model = call->segment->model;
    const Scratch *scratch = call->scratch;
    const float *memory = call->memory;
    const Layers l = layers_of(call);
    if (model->shape.norm == NORM_PRE) {
        norm_forward(scratch->normed_memory, memory, model, call->at->norm, l.remembered);
        memory = scratch->normed_memory;
    }
    linear_forward(l.heads.arrays.memory_kv, &l.kv, memory, NULL, false, l.remembered);
    linear_forward(l.heads.arrays.own_kv, &l.kv, x, NULL, false, l.tokens);
    linear_forward(l.heads.arrays.queries, &l.q, x, NULL, false, l.tokens);
    model->ops->attend(&l.heads);
    linear_forward(out, &l.out, l.heads.arrays.mixed, NULL, false, l.tokens);
}

/* No gradient flows into the memory, but its norm's parameters get one. */
static void normed_memory_backward(float *gradient, const Layers *l, const BranchCall *call) {
    const Model *model = call->segment->model;
    const Scratch *scratch = call->scratch;
    const NormLayout norm = call->at->norm;
    model->ops->normed_layer_backward(&(NormedLayer){.d_weight = gradient + l->kv.weight,
                                                     .d_gain = gradient + norm.gain,
                                                     .d_bias = gradient + norm.bias,
                                                     .weight = model->weights + l->kv.weight,
                                                     .gain = model->weights + norm.gain,
                                                     .bias = model->weights + norm.bias,
                                                     .x = call->memory,
                                                     .d_y = scratch->d.memory_kv,
                                                     .normed = scratch->normed_memory,
                                                     .scratch = scratch->normed_layer,
                                                     .rows = l->remembered,
                                                     .out = l->kv.out,
                                                     .in = l->kv.in,
                                                     .rounds = l->kv.packed.rounds});
}

static void backward(float *d_x, Gradient gradient, const float *d_out, const float *x,
                     const BranchCall *call) {
    const Segment *segment = call->segment;
    const Layers l = layers_of(call);
    HeadArrays d = ((const Scratch *)call->scratch)->d;
    d.content_bias = gradient.values + call->at->tensors[CONTENT_BIAS];
    d.position_bias = gradient.values + call->at->tensors[POSITION_BIAS];
    linear_backward_weight(gradient, &l.out, d_out, l.heads.arrays.mixed, l.tokens);
    linear_backward_input(d.mixed, &l.out, d_out, false, NO_RELU, l.tokens);
    segment->model->ops->attend_backward(&d, &l.heads);
    linear_backward_weight(
        gradient, &l.pos, d.positions, l.sinusoids,
        attention_distances(l.heads.shape.both_ways, segment->remembered + segment->length));
    linear_backward_weight(gradient, &l.kv, d.own_kv, x, l.tokens);
    linear_backward_input(d_x, &l.kv, d.own_kv, false, NO_RELU, l.tokens);
    linear_backward_weight(gradient, &l.q, d.queries, x, l.tokens);
    linear_backward_input(d_x, &l.q, d.queries, true, NO_RELU, l.tokens);

    gradient.accumulate = true;
    if (segment->model->shape.norm == NORM_POST)
        linear_backward_weight(gradient, &l.kv, d.memory_kv, call->memory, l.remembered);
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
