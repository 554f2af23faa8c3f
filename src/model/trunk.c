/* With r a branch's residue, the branch gives x + r(norm(x)) under pre-norm and norm(x + r(x))
 * under post-norm. Only x and r are kept: a norm is cheaper to repeat than to fetch from memory. */
#include "parxl/model/trunk.h"

#include "norm.h"
#include "parxl/base/clock.h"
#include "parxl/base/random.h"

#include <math.h>
#include <string.h>

static float *take_tokens(Arena *arena, PassShape shape, size_t width) {
    return arena_take(arena, (size_t)shape.rows * shape.length, width * sizeof(float));
}

void trunk_lay_out_prepared(void *prepared[BRANCH_COUNT], Arena *arena, const Model *model,
                            PassShape shape) {
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->lay_out_prepared)
            prepared[branch] = BRANCH_CODES[branch]->lay_out_prepared(arena, model, shape);
}

/* Adds to the state what it lacks for this block. */
static void block_lay_out(BlockState *state, BlockLayout *served, const BlockLayout *block,
                          Arena *arena, const Model *model, PassShape shape) {
    size_t d = model->shape.d_model;
    if (block->remembers && !served->remembers)
        state->memory = arena_take(arena, (size_t)shape.rows * shape.memory, d * sizeof(float));
    served->remembers |= block->remembers;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++) {
        if (!block->has[branch] || served->has[branch] || !branch_computes(branch))
            continue;
        served->has[branch] = true;
        state->residues[branch] = take_tokens(arena, shape, d);
        if (BRANCH_CODES[branch]->lay_out_state)
            state->branches[branch] = BRANCH_CODES[branch]->lay_out_state(arena, model, shape);
    }
}

void trunk_lay_out(Trunk *trunk, Arena *arena, const Model *model, StackLayout stack,
                   PassShape shape) {
    size_t d = model->shape.d_model;
    trunk->shape = shape;
    trunk->stack = stack;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->lay_out_scratch)
            trunk->scratch[branch] = BRANCH_CODES[branch]->lay_out_scratch(arena, model, shape);
    trunk->normed = take_tokens(arena, shape, d);
    BlockLayout served = {0};
    for (int block = stack.first; block <= stack.end; block++) {
        BlockState *state = &trunk->blocks[block];
        if (shape.trains)
            served = (BlockLayout){0};
        else if (block > stack.first)
            *state = state[-1];
        state->input = shape.trains || block < stack.first + 2 ? take_tokens(arena, shape, d)
                                                               : state[-2].input;
        if (block < stack.end)
            block_lay_out(state, &served, &model->layout->blocks[block], arena, model, shape);
    }
    float **gradients[] = {&trunk->d_above, &trunk->d_below, &trunk->d_sum, &trunk->d_residue,
                           &trunk->d_input};
    for (size_t i = 0; shape.trains && i < COUNT_OF(gradients); i++)
        *gradients[i] = take_tokens(arena, shape, d);
}

enum { DROPOUT_EMBEDDINGS = 0, DROPOUT_OUTPUT = -1 };

/* Stored runs number two sites a block, so each further pair of kinds has a range of its own. */
static int dropout_site(int block, Branch branch) {
    return 1 + 2 * (block + (int)branch / 2 * MAX_BLOCKS) + (int)branch % 2;
}

/* out (N, D) = scale * dropout(x); out may be x. The mask depends on the step, the site and the row
 * in the whole batch, so it is the same however the rows are divided, and in the backward pass. */
static void dropout_rows(float *out, const float *x, float scale, const Segment *segment,
                         int site) {
    size_t d = segment->model->shape.d_model;
    if (out == x && scale == 1 && segment->dropout_rate == 0)
        return;
    for (int row = 0; row < segment->rows; row++) {
        uint64_t key = random_at(random_at(segment->dropout_key, site), segment->first_row + row);
        size_t at = segment_row_start(segment, row) * d;
        kernels->dropout(out + at, x + at, scale, (Dropout){key, segment->dropout_rate},
                         segment_row_length(segment, row) * d);
    }
}

/* The same, with embedding_dropout and one mask for all of a row's positions, so that a neighbour
 * cannot make up for what is dropped. */
static void dropout_features(float *out, const float *x, float scale, const Segment *segment,
                             int site) {
    size_t d = segment->model->shape.d_model, at = 0;
    for (int row = 0; row < segment->rows; row++) {
        uint64_t key = random_at(random_at(segment->dropout_key, site), segment->first_row + row);
        for (int i = 0; i < segment_row_length(segment, row); i++, at += d)
            kernels->dropout(out + at, x + at, scale, (Dropout){key, segment->embedding_dropout},
                             d);
    }
}

/* Forward and backward alike. */
static void dropout_embeddings(float *out, const float *x, const Segment *segment) {
    float scale = sqrtf((float)segment->model->shape.d_model);
    if (segment->embedding_dropout > 0)
        dropout_features(out, x, scale, segment, DROPOUT_EMBEDDINGS);
    else
        dropout_rows(out, x, scale, segment, DROPOUT_EMBEDDINGS);
}

/* One block in one pass. */
typedef struct {
    Trunk *trunk;
    const Segment *segment;
    const Model *model;
    const BlockState *state;
    const BlockRoute *route;
    const BlockLayout *at;
    int block, tokens;
    size_t size; /* N * D */
    bool is_pre_norm;
    float through; /* the weight of the input itself in the output */
} Work;

static Work work_on(Trunk *trunk, const Segment *segment, int block) {
    const Model *model = segment->model;
    Work w = {.trunk = trunk,
              .segment = segment,
              .model = model,
              .state = &trunk->blocks[block],
              .route = &segment->route->blocks[block],
              .at = &model->layout->blocks[block],
              .block = block,
              .tokens = segment_tokens(segment),
              .is_pre_norm = model->shape.norm == NORM_PRE};
    w.size = (size_t)w.tokens * model->shape.d_model;
    w.through = w.is_pre_norm ? 1 : w.route->weights[BRANCH_IDENTITY];
    return w;
}

/* Hands the memory to the branches, and replaces it by the last positions of the two. */
static void carry_memory(const Work *w) {
    const Segment *s = w->segment;
    size_t d = w->model->shape.d_model, position = d * sizeof(float);
    size_t capacity = w->trunk->shape.memory, before = s->remembered, length = s->length;
    size_t fresh = MIN(length, capacity), kept = MIN(before, capacity - fresh);
    for (size_t row = 0; row < (size_t)s->rows; row++) {
        float *memory = s->memory + (row * w->model->blocks + w->block) * capacity * d;
        memcpy(w->state->memory + row * before * d, memory, before * position);
        memmove(memory, memory + (before - kept) * d, kept * position);
        memcpy(memory + kept * d, w->state->input + ((row + 1) * length - fresh) * d,
               fresh * position);
    }
}

static bool computes(const Work *w, Branch branch) {
    return w->route->runs[branch] && branch_computes(branch);
}

static BranchCall call_of(const Work *w, Branch branch) {
    return (BranchCall){w->segment,
                        w->block,
                        &w->at->branches[branch],
                        w->state->memory,
                        w->segment->prepared[branch],
                        w->trunk->scratch[branch],
                        w->state->branches[branch]};
}

static const float *branch_input(const Work *w, Branch branch) {
    if (!w->is_pre_norm)
        return w->state->input;
    norm_forward(w->trunk->normed, w->state->input, w->model, w->at->branches[branch].norm,
                 w->tokens);
    return w->trunk->normed;
}

/* Returns what the branch's weight multiplies. */
static const float *branch_forward(const Work *w, Branch branch) {
    const float *x = branch_input(w, branch);
    float *residue = w->state->residues[branch], *sum = w->trunk->normed;
    double start = clock_seconds();
    BranchCall call = call_of(w, branch);
    BRANCH_CODES[branch]->forward(residue, x, &call);
    w->trunk->branch_seconds[branch] += clock_seconds() - start;
    dropout_rows(residue, residue, 1, w->segment, dropout_site(w->block, branch));
    if (w->is_pre_norm)
        return residue;
    kernels->combine(sum, 1, x, 1, residue, w->size);
    norm_forward(sum, sum, w->model, w->at->branches[branch].norm, w->tokens);
    return sum;
}

static void block_forward(Trunk *trunk, const Segment *segment, int block) {
    Work w = work_on(trunk, segment, block);
    float *out = trunk->blocks[block + 1].input, share = w.through;
    const float *so_far = w.state->input;
    if (w.at->remembers && trunk->shape.memory > 0)
        carry_memory(&w);
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (computes(&w, branch)) {
            const float *term = branch_forward(&w, branch);
            kernels->combine(out, share, so_far, w.route->weights[branch], term, w.size);
            so_far = out;
            share = 1;
        }
    if (so_far != out)
        memcpy(out, so_far, w.size * sizeof(float));
}

/* From scale * d_sum, the gradient of x + r, to that of the branch's input, in trunk->d_input. */
static void residue_backward(const Work *w, Gradient gradient, Branch branch, const float *d_sum,
                             float scale) {
    Trunk *trunk = w->trunk;
    const float *x = branch_input(w, branch);
    dropout_rows(trunk->d_residue, d_sum, scale, w->segment, dropout_site(w->block, branch));
    double start = clock_seconds();
    BranchCall call = call_of(w, branch);
    BRANCH_CODES[branch]->backward(trunk->d_input, gradient, trunk->d_residue, x, &call);
    trunk->branch_seconds[branch] += clock_seconds() - start;
}

/* Both leave the branch's share of the input's gradient in trunk->d_input. They return the gradient
 * of its weight less the identity's, which is all that a softmax responds to. */
static double pre_norm_backward(const Work *w, Gradient gradient, Branch branch) {
    const float *d_out = w->trunk->d_above;
    residue_backward(w, gradient, branch, d_out, w->route->weights[branch]);
    norm_backward(w->trunk->d_input, gradient, w->state->input, w->model,
                  w->at->branches[branch].norm, w->tokens);
    return w->route->is_open ? kernels->dot(d_out, w->state->residues[branch], w->size) : 0;
}

static double post_norm_backward(const Work *w, Gradient gradient, Branch branch) {
    const float *x = w->state->input, *d_out = w->trunk->d_above;
    float *sum = w->trunk->normed, *d_sum = w->trunk->d_sum;
    double d_weight = 0;
    kernels->combine(sum, 1, x, 1, w->state->residues[branch], w->size);
    if (w->route->is_open) {
        norm_forward(d_sum, sum, w->model, w->at->branches[branch].norm, w->tokens);
        kernels->combine(d_sum, 1, d_sum, -1, x, w->size);
        d_weight = kernels->dot(d_out, d_sum, w->size);
    }
    kernels->combine(d_sum, w->route->weights[branch], d_out, 0, d_out, w->size);
    norm_backward(d_sum, gradient, sum, w->model, w->at->branches[branch].norm, w->tokens);
    residue_backward(w, gradient, branch, d_sum, 1);
    kernels->combine(w->trunk->d_input, 1, w->trunk->d_input, 1, d_sum, w->size);
    return d_weight;
}

/* From trunk->d_above to trunk->d_below. */
static void block_backward(Trunk *trunk, const Segment *segment, Gradient gradient, int block) {
    Work w = work_on(trunk, segment, block);
    double d_weights[BRANCH_COUNT] = {0};
    const float *so_far = trunk->d_above;
    float share = w.through;
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (computes(&w, branch)) {
            d_weights[branch] = w.is_pre_norm ? pre_norm_backward(&w, gradient, branch)
                                              : post_norm_backward(&w, gradient, branch);
            kernels->combine(trunk->d_below, share, so_far, 1, trunk->d_input, w.size);
            so_far = trunk->d_below;
            share = 1;
        }
    if (so_far != trunk->d_below)
        memcpy(trunk->d_below, so_far, w.size * sizeof(float));
    if (w.route->is_open)
        route_backward(gradient.values, w.model, segment->route, block, d_weights);
}

void trunk_forward(Trunk *trunk, const Segment *segment) {
    const Model *model = segment->model;
    int tokens = segment_tokens(segment);
    size_t d = model->shape.d_model;
    float *x = trunk->blocks[trunk->stack.first].input;
    for (int i = 0; i < tokens; i++)
        memcpy(x + i * d, model->weights + model->layout->embeddings + segment->inputs[i] * d,
               d * sizeof(float));
    for (int i = 0; segment->segments && i < tokens; i++)
        kernels->combine(x + i * d, 1, x + i * d, 1,
                         model->weights + model->layout->segments + segment->segments[i] * d, d);
    dropout_embeddings(x, x, segment);
    for (int block = trunk->stack.first; block < trunk->stack.end; block++)
        block_forward(trunk, segment, block);
    trunk->hidden = trunk->blocks[trunk->stack.end].input;
    if (model->shape.norm == NORM_PRE) {
        norm_forward(trunk->normed, trunk->hidden, model, trunk->stack.final_norm, tokens);
        trunk->hidden = trunk->normed;
    }
    if (segment->embedding_dropout > 0) {
        dropout_features(trunk->normed, trunk->hidden, 1, segment, DROPOUT_OUTPUT);
        trunk->hidden = trunk->normed;
    }
}

void trunk_backward(float *d_embedded, Trunk *trunk, const Segment *segment, Gradient gradient) {
    const Model *model = segment->model;
    if (segment->embedding_dropout > 0)
        dropout_features(trunk->d_above, trunk->d_above, 1, segment, DROPOUT_OUTPUT);
    if (model->shape.norm == NORM_PRE)
        norm_backward(trunk->d_above, gradient, trunk->blocks[trunk->stack.end].input, model,
                      trunk->stack.final_norm, segment_tokens(segment));
    for (int block = trunk->stack.end - 1; block >= trunk->stack.first; block--) {
        block_backward(trunk, segment, gradient, block);
        float *spare = trunk->d_above;
        trunk->d_above = trunk->d_below;
        trunk->d_below = spare;
    }
    dropout_embeddings(d_embedded, trunk->d_above, segment);
}

static void scatter(float *table, const int32_t *ids, const float *rows, size_t count, size_t d) {
    for (size_t i = 0; i < count; i++)
        kernels->combine(table + ids[i] * d, 1, table + ids[i] * d, 1, rows + i * d, d);
}

void embeddings_backward(float *gradient, const Model *model, const int32_t *inputs,
                         const float *d_embedded, size_t tokens) {
    scatter(gradient + model->layout->embeddings, inputs, d_embedded, tokens, model->shape.d_model);
}

void trunk_backward_to_tables(Trunk *trunk, const Segment *segment, Gradient gradient) {
    const Model *model = segment->model;
    size_t tokens = segment_tokens(segment);
    trunk_backward(trunk->d_input, trunk, segment, gradient);
    embeddings_backward(gradient.values, model, segment->inputs, trunk->d_input, tokens);
    scatter(gradient.values + model->layout->segments, segment->segments, trunk->d_input, tokens,
            model->shape.d_model);
}
