/* With r a branch's residue, the branch gives x + r(norm(x)) under pre-norm and norm(x + r(x))
 * under post-norm. Only x and r are kept: a norm is cheaper to repeat than to fetch from memory. */
#include "block.h"

#include "dropout.h"
#include "feed_forward.h"
#include "norm.h"
#include "parxl/base/clock.h"

#include <string.h>

/* One block in one pass. */
typedef struct {
    Pass *pass;
    const Segment *segment;
    const Model *model;
    const BlockState *state;
    const BlockRoute *route;
    const NormLayout *norms;
    int block, tokens;
    size_t size; /* N * D */
    bool is_pre_norm;
    float through; /* the weight of the input itself in the output */
} Work;

static Work work_on(Pass *pass, const Segment *segment, int block) {
    const Model *model = segment->model;
    Work w = {.pass = pass,
              .segment = segment,
              .model = model,
              .state = &pass->blocks[block],
              .route = &segment->route->blocks[block],
              .norms = model->layout->blocks[block].norms,
              .block = block,
              .tokens = segment->rows * segment->length,
              .is_pre_norm = model->settings.norm == NORM_PRE};
    w.size = (size_t)w.tokens * model->settings.d_model;
    w.through = w.is_pre_norm ? 1 : w.route->weights[BRANCH_IDENTITY];
    return w;
}

/* Hands the memory to the attention branch, and replaces it by the last positions of the two. */
static void carry_memory(const Work *w) {
    const Segment *s = w->segment;
    size_t d = w->model->settings.d_model, position = d * sizeof(float);
    size_t capacity = w->pass->shape.memory, before = s->remembered, length = s->length;
    size_t fresh = MIN(length, capacity), kept = MIN(before, capacity - fresh);
    for (size_t row = 0; row < (size_t)s->rows; row++) {
        float *memory = s->memory + (row * w->model->blocks + w->block) * capacity * d;
        memcpy(w->state->attention.memory + row * before * d, memory, before * position);
        memmove(memory, memory + (before - kept) * d, kept * position);
        memcpy(memory + kept * d, w->state->input + ((row + 1) * length - fresh) * d,
               fresh * position);
    }
}

static const float *branch_input(const Work *w, Branch branch) {
    if (!w->is_pre_norm)
        return w->state->input;
    norm_forward(w->pass->normed, w->state->input, w->model, w->norms[branch], w->tokens);
    return w->pass->normed;
}

/* Returns what the branch's weight multiplies. */
static const float *branch_forward(const Work *w, Branch branch) {
    const float *x = branch_input(w, branch);
    float *residue = w->state->residues[branch], *sum = w->pass->normed;
    double start = clock_seconds();
    if (branch == BRANCH_ATTENTION)
        attention_forward(residue, &w->state->attention, &w->pass->attention, x, w->segment,
                          w->block);
    else
        feed_forward(residue, w->state->hidden, x, w->model, w->block, w->tokens);
    w->pass->branch_seconds[branch] += clock_seconds() - start;
    dropout_rows(residue, residue, 1, w->segment, dropout_site(w->block, branch));
    if (w->is_pre_norm)
        return residue;
    kernels->combine(sum, 1, x, 1, residue, w->size);
    norm_forward(sum, sum, w->model, w->norms[branch], w->tokens);
    return sum;
}

void block_forward(Pass *pass, const Segment *segment, int block) {
    Work w = work_on(pass, segment, block);
    float *out = pass->blocks[block + 1].input, share = w.through;
    const float *so_far = w.state->input;
    if (w.model->layout->blocks[block].has[BRANCH_ATTENTION])
        carry_memory(&w);
    for (Branch branch = 0; branch < BRANCH_IDENTITY; branch++)
        if (w.route->runs[branch]) {
            const float *term = branch_forward(&w, branch);
            kernels->combine(out, share, so_far, w.route->weights[branch], term, w.size);
            so_far = out;
            share = 1;
        }
    if (so_far != out)
        memcpy(out, so_far, w.size * sizeof(float));
}

/* From scale * d_sum, the gradient of x + r, to that of the branch's input, in pass->d_input. */
static void residue_backward(const Work *w, Gradient gradient, Branch branch, const float *d_sum,
                             float scale) {
    Pass *pass = w->pass;
    const float *x = branch_input(w, branch);
    dropout_rows(pass->d_residue, d_sum, scale, w->segment, dropout_site(w->block, branch));
    double start = clock_seconds();
    if (branch == BRANCH_ATTENTION)
        attention_backward(pass->d_input, gradient, pass->d_residue, &w->state->attention,
                           &pass->attention, x, w->segment, w->block);
    else
        feed_forward_backward(pass->d_input, pass->d_hidden, gradient, pass->d_residue,
                              w->state->hidden, x, w->model, w->block, w->tokens);
    pass->branch_seconds[branch] += clock_seconds() - start;
}

/* Both leave the branch's share of the input's gradient in pass->d_input. They return the gradient
 * of its weight less the identity's, which is all that a softmax responds to. */
static double pre_norm_backward(const Work *w, Gradient gradient, Branch branch) {
    const float *d_out = w->pass->d_above;
    residue_backward(w, gradient, branch, d_out, w->route->weights[branch]);
    norm_backward(w->pass->d_input, gradient, w->state->input, w->model, w->norms[branch],
                  w->tokens);
    return w->model->is_supernet ? kernels->dot(d_out, w->state->residues[branch], w->size) : 0;
}

static double post_norm_backward(const Work *w, Gradient gradient, Branch branch) {
    const float *x = w->state->input, *d_out = w->pass->d_above;
    float *sum = w->pass->normed, *d_sum = w->pass->d_sum;
    double d_weight = 0;
    kernels->combine(sum, 1, x, 1, w->state->residues[branch], w->size);
    if (w->model->is_supernet) {
        norm_forward(d_sum, sum, w->model, w->norms[branch], w->tokens);
        kernels->combine(d_sum, 1, d_sum, -1, x, w->size);
        d_weight = kernels->dot(d_out, d_sum, w->size);
    }
    kernels->combine(d_sum, w->route->weights[branch], d_out, 0, d_out, w->size);
    norm_backward(d_sum, gradient, sum, w->model, w->norms[branch], w->tokens);
    residue_backward(w, gradient, branch, d_sum, 1);
    kernels->combine(w->pass->d_input, 1, w->pass->d_input, 1, d_sum, w->size);
    return d_weight;
}

void block_backward(Pass *pass, const Segment *segment, Gradient gradient, int block) {
    Work w = work_on(pass, segment, block);
    double d_weights[BRANCH_COUNT] = {0};
    const float *so_far = pass->d_above;
    float share = w.through;
    for (Branch branch = 0; branch < BRANCH_IDENTITY; branch++)
        if (w.route->runs[branch]) {
            d_weights[branch] = w.is_pre_norm ? pre_norm_backward(&w, gradient, branch)
                                              : post_norm_backward(&w, gradient, branch);
            kernels->combine(pass->d_below, share, so_far, 1, pass->d_input, w.size);
            so_far = pass->d_below;
            share = 1;
        }
    if (so_far != pass->d_below)
        memcpy(pass->d_below, so_far, w.size * sizeof(float));
    if (w.model->is_supernet)
        route_backward(gradient.values, w.model, segment->route, block, d_weights);
}
