/* With r a branch's residue, the branch gives x + r(norm(x)) under pre-norm and norm(x + r(x))
 * under post-norm. Only x and r are kept: on a CPU a norm is cheaper to repeat than to fetch. */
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
        if (model->ops->is_remote && shape.trains && model->shape.norm == NORM_PRE)
            state->normed[branch] = take_tokens(arena, shape, d);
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

/* Of (N, D) arrays. A mask depends on the step, the site and the row in the whole batch, so it is
 * the same however the rows are divided, and in the backward pass. */
static RowBlend blend_of(Blend blend, const Segment *segment, int site, float rate) {
    blend.dropout = (Dropout){random_at(segment->dropout_key, site), rate};
    return (RowBlend){blend, segment_rows(segment), segment->model->shape.d_model,
                      .first_row = segment->first_row};
}

/* out = scale * dropout(x) at the stack's ends, forward and backward alike. embedding_dropout has
 * one mask for all of a row's positions, so that a neighbour cannot make up for what is dropped. */
static void dropout_end(float *out, const float *x, float scale, const Segment *segment, int site) {
    const bool repeats = segment->embedding_dropout > 0;
    RowBlend blend = blend_of((Blend){out, x, .scale = scale}, segment, site,
                              repeats ? segment->embedding_dropout : segment->dropout_rate);
    blend.repeats_mask = repeats;
    segment->model->ops->blend(&blend);
}

static void dropout_embeddings(float *out, const float *x, const Segment *segment) {
    dropout_end(out, x, sqrtf((float)segment->model->shape.d_model), segment, DROPOUT_EMBEDDINGS);
}

/* One block in one pass. */
typedef struct {
    Trunk *trunk;
    const Segment *segment;
    const Model *model;
    BlockState *state;
    const BlockRoute *route;
    const BlockLayout *at;
    int block, tokens;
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
    w.through = w.is_pre_norm ? 1 : w.route->weights[BRANCH_IDENTITY];
    return w;
}

/* Hands the memory to the branches, and replaces it by the last positions of the two. */
static void carry_memory(const Work *w) {
    const Segment *s = w->segment;
    const int d = w->model->shape.d_model, capacity = w->trunk->shape.memory;
    const size_t block = (size_t)capacity * d;
    w->model->ops->carry(&(Carry){s->memory + w->block * block, w->state->memory, w->state->input,
                                  w->model->blocks * block, s->rows, s->length, s->remembered,
                                  capacity, d});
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

/* With the branch's dropout, or none. The sum with `against` goes to its weight's gradient. */
static void blend(const Work *w, Branch branch, bool drops, Blend terms) {
    RowBlend rows = blend_of(terms, w->segment, dropout_site(w->block, branch),
                             drops ? w->segment->dropout_rate : 0);
    rows.dot = &w->state->d_weights[branch];
    w->model->ops->blend(&rows);
}

/* out = a x + b y; y may be NULL. */
static void combine(const Work *w, float *out, float a, const float *x, float b, const float *y) {
    blend(w, BRANCH_IDENTITY, false, (Blend){out, x, y, .scale = a, .share = b});
}

static void norm(const Work *w, Branch branch, float *out, const float *x) {
    norm_forward(out, x, w->model, w->at->branches[branch].norm, w->tokens);
}

static const float *branch_input(const Work *w, Branch branch, bool is_again) {
    float *kept = w->state->normed[branch], *normed = kept ? kept : w->trunk->normed;
    if (w->is_pre_norm && !(kept && is_again))
        norm(w, branch, normed, w->state->input);
    return w->is_pre_norm ? normed : w->state->input;
}

/* out = share * so_far + the branch's weighted term */
static void branch_forward(const Work *w, Branch branch, float *out, float share,
                           const float *so_far) {
    const float *x = branch_input(w, branch, false), weight = w->route->weights[branch];
    float *residue = w->state->residues[branch];
    double start = clock_seconds();
    BranchCall call = call_of(w, branch);
    BRANCH_CODES[branch]->forward(residue, x, &call);
    w->trunk->branch_seconds[branch] += clock_seconds() - start;
    if (w->is_pre_norm) {
        blend(w, branch, true, (Blend){out, residue, so_far, .scale = weight, .share = share});
        return;
    }
    blend(w, branch, true, (Blend){residue, residue, x, .scale = 1, .share = 1});
    norm(w, branch, w->trunk->normed, residue);
    combine(w, out, weight, w->trunk->normed, share, so_far);
}

static void block_forward(Trunk *trunk, const Segment *segment, int block) {
    Work w = work_on(trunk, segment, block);
    float *out = trunk->blocks[block + 1].input;
    const float *so_far = w.state->input;
    if (w.at->remembers && trunk->shape.memory > 0)
        carry_memory(&w);
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (computes(&w, branch)) {
            branch_forward(&w, branch, out, so_far == out ? 1 : w.through, so_far);
            so_far = out;
        }
    if (so_far != out)
        combine(&w, out, 1, so_far, 0, NULL);
}

/* From the gradient of the residue to that of the branch's input, in trunk->d_input. */
static void residue_backward(const Work *w, Gradient gradient, Branch branch,
                             const float *d_residue) {
    const float *x = branch_input(w, branch, true);
    double start = clock_seconds();
    BranchCall call = call_of(w, branch);
    BRANCH_CODES[branch]->backward(w->trunk->d_input, gradient, d_residue, x, &call);
    w->trunk->branch_seconds[branch] += clock_seconds() - start;
}

/* Both leave in trunk->d_below what came so far, plus the branch's share. They find the gradient of
 * its weight less the identity's, which is all that a softmax responds to. */
static void pre_norm_backward(const Work *w, Gradient gradient, Branch branch,
                              const float *so_far) {
    Trunk *trunk = w->trunk;
    const float weight = w->route->weights[branch];
    const bool is_plain = !w->route->is_open && w->segment->dropout_rate == 0;
    if (!is_plain)
        blend(w, branch, true,
              (Blend){trunk->d_residue, trunk->d_above, .scale = weight,
                      .against = w->route->is_open ? w->state->residues[branch] : NULL});
    residue_backward(w, gradient, branch, is_plain ? trunk->d_above : trunk->d_residue);
    norm_backward(trunk->d_below, so_far, gradient, trunk->d_input, w->state->input, w->model,
                  w->at->branches[branch].norm, w->tokens);
}

static void post_norm_backward(const Work *w, Gradient gradient, Branch branch,
                               const float *so_far) {
    Trunk *trunk = w->trunk;
    const float *sum = w->state->residues[branch];
    float *d_sum = trunk->d_sum;
    if (w->route->is_open) {
        norm(w, branch, d_sum, sum);
        combine(w, d_sum, 1, d_sum, -1, w->state->input);
    }
    blend(w, branch, false,
          (Blend){d_sum, trunk->d_above, .scale = w->route->weights[branch],
                  .against = w->route->is_open ? d_sum : NULL});
    norm_backward(d_sum, NULL, gradient, d_sum, sum, w->model, w->at->branches[branch].norm,
                  w->tokens);
    blend(w, branch, true, (Blend){trunk->d_residue, d_sum, .scale = 1});
    residue_backward(w, gradient, branch, trunk->d_residue);
    combine(w, d_sum, 1, d_sum, 1, trunk->d_input);
    combine(w, trunk->d_below, 1, d_sum, so_far == trunk->d_below ? 1 : w->through, so_far);
}

/* From trunk->d_above to trunk->d_below. */
static void block_backward(Trunk *trunk, const Segment *segment, Gradient gradient, int block) {
    Work w = work_on(trunk, segment, block);
    const float *so_far = trunk->d_above;
    memset(w.state->d_weights, 0, sizeof w.state->d_weights);
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (computes(&w, branch)) {
            (w.is_pre_norm ? pre_norm_backward : post_norm_backward)(&w, gradient, branch, so_far);
            so_far = trunk->d_below;
        }
    if (so_far != trunk->d_below)
        combine(&w, trunk->d_below, 1, so_far, 0, NULL);
}

void trunk_forward(Trunk *trunk, const Segment *segment) {
    const Model *model = segment->model;
    const int tokens = segment_tokens(segment), d = model->shape.d_model;
    float *x = trunk->blocks[trunk->stack.first].input;
    model->ops->gather(x, model->weights + model->layout->embeddings, segment->inputs, tokens, d,
                       false);
    if (segment->segments)
        model->ops->gather(x, model->weights + model->layout->segments, segment->segments, tokens,
                           d, true);
    dropout_embeddings(x, x, segment);
    for (int block = trunk->stack.first; block < trunk->stack.end; block++)
        block_forward(trunk, segment, block);
    trunk->hidden = trunk->blocks[trunk->stack.end].input;
    if (model->shape.norm == NORM_PRE) {
        norm_forward(trunk->normed, trunk->hidden, model, trunk->stack.final_norm, tokens);
        trunk->hidden = trunk->normed;
    }
    if (segment->embedding_dropout > 0) {
        dropout_end(trunk->normed, trunk->hidden, 1, segment, DROPOUT_OUTPUT);
        trunk->hidden = trunk->normed;
    }
}

void trunk_backward(float *d_embedded, Trunk *trunk, const Segment *segment, Gradient gradient) {
    const Model *model = segment->model;
    if (segment->embedding_dropout > 0)
        dropout_end(trunk->d_above, trunk->d_above, 1, segment, DROPOUT_OUTPUT);
    if (model->shape.norm == NORM_PRE)
        norm_backward(trunk->d_above, NULL, gradient, trunk->d_above,
                      trunk->blocks[trunk->stack.end].input, model, trunk->stack.final_norm,
                      segment_tokens(segment));
    for (int block = trunk->stack.end - 1; block >= trunk->stack.first; block--) {
        block_backward(trunk, segment, gradient, block);
        float *spare = trunk->d_above;
        trunk->d_above = trunk->d_below;
        trunk->d_below = spare;
    }
    dropout_embeddings(d_embedded, trunk->d_above, segment);
}

void trunk_backward_to_route(float *gradient, const Trunk *trunk, const Segment *segment) {
    for (int block = trunk->stack.first; block < trunk->stack.end; block++)
        if (segment->route->blocks[block].is_open)
            route_backward(gradient, segment->model, segment->route, block,
                           trunk->blocks[block].d_weights);
}

void embeddings_backward(float *gradient, const Model *model, const int32_t *inputs,
                         const float *d_embedded, int tokens) {
    model->ops->scatter(gradient + model->layout->embeddings, d_embedded, inputs, tokens,
                        model->shape.d_model);
}

void trunk_backward_to_tables(Trunk *trunk, const Segment *segment, Gradient gradient) {
    const Model *model = segment->model;
    const int tokens = segment_tokens(segment);
    trunk_backward(trunk->d_input, trunk, segment, gradient);
    embeddings_backward(gradient.values, model, segment->inputs, trunk->d_input, tokens);
    model->ops->scatter(gradient.values + model->layout->segments, trunk->d_input,
                        segment->segments, tokens, model->shape.d_model);
}
