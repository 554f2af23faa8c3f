#include "parxl/model/attention.h"

#include "linear.h"
#include "norm.h"

#include <string.h>

static void rows_lay_out(HeadsRow *rows, Arena *arena, const Model *model, PassShape shape) {
    size_t position = model->settings.d_model * sizeof(float);
    size_t tokens = (size_t)shape.rows * shape.length;
    rows->queries = arena_take(arena, tokens, position);
    rows->memory_kv = arena_take(arena, (size_t)shape.rows * shape.memory, 2 * position);
    rows->own_kv = arena_take(arena, tokens, 2 * position);
    rows->mixed = arena_take(arena, tokens, position);
}

void attention_scratch_lay_out(AttentionScratch *scratch, Arena *arena, const Model *model,
                               PassShape shape) {
    size_t position = model->settings.d_model * sizeof(float);
    heads_lay_out(&scratch->heads, arena, model, shape);
    scratch->normed_memory = arena_take(arena, (size_t)shape.rows * shape.memory, position);
    if (shape.trains) {
        scratch->d_memory = arena_take(arena, (size_t)shape.rows * shape.memory, position);
        scratch->d_positions = arena_take(arena, (size_t)shape.length + shape.memory, position);
        rows_lay_out(&scratch->d_rows, arena, model, shape);
    }
}

void attention_state_lay_out(AttentionState *state, Arena *arena, const AttentionScratch *scratch,
                             const Model *model, PassShape shape) {
    size_t weights = heads_weights_size(&scratch->heads, model, shape.length);
    state->memory = arena_take(arena, (size_t)shape.rows * shape.memory,
                               model->settings.d_model * sizeof(float));
    rows_lay_out(&state->rows, arena, model, shape);
    state->weights = shape.trains ? arena_take(arena, shape.rows, weights * sizeof(float)) : NULL;
}

static HeadsRow row_of(const HeadsRow *rows, const Segment *segment, int row) {
    size_t d = segment->model->settings.d_model, own = row * d * segment->length;
    return (HeadsRow){rows->queries + own, rows->memory_kv + 2 * d * row * segment->remembered,
                      rows->own_kv + 2 * own, rows->mixed + own};
}

static float *weights_of(const AttentionState *state, const Heads *heads, const Segment *segment,
                         int row) {
    size_t size = heads_weights_size(heads, segment->model, segment->length);
    return state->weights ? state->weights + row * size : NULL;
}

/* What both directions work with. */
typedef struct {
    Linear q, kv, pos, out;
    NormLayout norm;
    bool norms_memory;
    const float *memory; /* as the keys and values are made from it */
    int tokens, remembered;
} Layers;

static Layers prepare(const AttentionState *state, const AttentionScratch *scratch,
                      const Segment *segment, int block) {
    const Model *model = segment->model;
    const BlockLayout *at = &model->layout->blocks[block];
    int d = model->settings.d_model;
    Layers l = {
        .q = linear_layer(model, at->attention.q, d, d),
        .kv = linear_layer(model, at->attention.kv, 2 * d, d),
        .pos = linear_layer(model, at->attention.pos, d, d),
        .out = linear_layer(model, at->attention.out, d, d),
        .norm = at->norms[BRANCH_ATTENTION],
        .norms_memory = model->settings.norm == NORM_PRE,
        .memory = state->memory,
        .tokens = segment->rows * segment->length,
        .remembered = segment->rows * segment->remembered,
    };
    if (l.norms_memory) {
        norm_forward(scratch->normed_memory, state->memory, model, l.norm, l.remembered);
        l.memory = scratch->normed_memory;
    }
    return l;
}

void attention_forward(float *out, const AttentionState *state, const AttentionScratch *scratch,
                       const float *x, const Segment *segment, int block) {
    Layers l = prepare(state, scratch, segment, block);
    linear_forward(state->rows.memory_kv, &l.kv, l.memory, NULL, false, l.remembered);
    linear_forward(state->rows.own_kv, &l.kv, x, NULL, false, l.tokens);
    linear_forward(state->rows.queries, &l.q, x, NULL, false, l.tokens);
    for (int i = 0; i < segment->rows; i++) {
        HeadsRow row = row_of(&state->rows, segment, i);
        heads_forward(&row, weights_of(state, &scratch->heads, segment, i), &scratch->heads,
                      segment, block);
    }
    linear_forward(out, &l.out, state->rows.mixed, NULL, false, l.tokens);
}

void attention_backward(float *d_x, Gradient gradient, const float *d_out,
                        const AttentionState *state, const AttentionScratch *scratch,
                        const float *x, const Segment *segment, int block) {
    Layers l = prepare(state, scratch, segment, block);
    const HeadsRow *d = &scratch->d_rows;
    const Positions *positions = segment->positions;
    linear_backward_weight(gradient, &l.out, d_out, state->rows.mixed, l.tokens);
    linear_backward_input(d->mixed, &l.out, d_out, false, NULL, l.tokens);

    memset(scratch->d_positions, 0, (size_t)positions->count * l.pos.out * sizeof(float));
    for (int i = 0; i < segment->rows; i++) {
        HeadsRow row = row_of(&state->rows, segment, i), d_row = row_of(d, segment, i);
        heads_backward(&d_row, scratch->d_positions, gradient, &row,
                       weights_of(state, &scratch->heads, segment, i), &scratch->heads, segment,
                       block);
    }
    linear_backward_weight(gradient, &l.pos, scratch->d_positions, positions->sinusoids,
                           positions->count);

    linear_backward_weight(gradient, &l.kv, d->own_kv, x, l.tokens);
    linear_backward_input(d_x, &l.kv, d->own_kv, false, NULL, l.tokens);
    linear_backward_weight(gradient, &l.q, d->queries, x, l.tokens);
    linear_backward_input(d_x, &l.q, d->queries, true, NULL, l.tokens);

    gradient.accumulate = true;
    linear_backward_weight(gradient, &l.kv, d->memory_kv, l.memory, l.remembered);
    if (l.norms_memory) {
        linear_backward_input(scratch->d_memory, &l.kv, d->memory_kv, false, NULL, l.remembered);
        norm_backward(scratch->d_memory, gradient, state->memory, segment->model, l.norm,
                      l.remembered);
    }
}
