#include "parxl/model/pass.h"

#include "block.h"
#include "dropout.h"
#include "linear.h"
#include "norm.h"
#include "parxl/base/clock.h"

#include <math.h>
#include <string.h>

static float *take_tokens(Arena *arena, PassShape shape, size_t width) {
    return arena_take(arena, (size_t)shape.rows * shape.length, width * sizeof(float));
}

static void branches_lay_out(BlockState *state, const bool has[BRANCH_COUNT], Pass *pass,
                             Arena *arena, const Model *model) {
    for (Branch branch = 0; branch < BRANCH_IDENTITY; branch++)
        if (has[branch])
            state->residues[branch] = take_tokens(arena, pass->shape, model->settings.d_model);
    if (has[BRANCH_ATTENTION])
        attention_state_lay_out(&state->attention, arena, &pass->attention, model, pass->shape);
    if (has[BRANCH_FEED_FORWARD])
        state->hidden = take_tokens(arena, pass->shape, padded_stride(model->settings.d_ffn));
}

void pass_lay_out(Pass *pass, Arena *arena, const Model *model, PassShape shape) {
    size_t d = model->settings.d_model;
    pass->shape = shape;
    attention_scratch_lay_out(&pass->attention, arena, model, shape);
    softmax_lay_out(&pass->softmax, arena, model, shape);
    pass->normed = take_tokens(arena, shape, d);
    pass->losses = take_tokens(arena, shape, 1);
    BlockState shared = {0};
    if (!shape.trains)
        branches_lay_out(&shared, (bool[BRANCH_COUNT]){true, true}, pass, arena, model);
    for (int block = 0; block <= model->blocks; block++) {
        BlockState *state = &pass->blocks[block];
        *state = shared;
        state->input = shape.trains || block < 2 ? take_tokens(arena, shape, d) : state[-2].input;
        if (shape.trains && block < model->blocks)
            branches_lay_out(state, model->layout->blocks[block].has, pass, arena, model);
    }
    if (shape.trains) {
        float **gradients[] = {&pass->d_above, &pass->d_below, &pass->d_sum, &pass->d_residue,
                               &pass->d_input};
        for (size_t i = 0; i < COUNT_OF(gradients); i++)
            *gradients[i] = take_tokens(arena, shape, d);
        pass->d_hidden = take_tokens(arena, shape, padded_stride(model->settings.d_ffn));
    }
}

void pass_forward(Pass *pass, const Segment *segment) {
    const Model *model = segment->model;
    int tokens = segment->rows * segment->length;
    size_t d = model->settings.d_model;
    float *x = pass->blocks[0].input;
    for (int i = 0; i < tokens; i++)
        memcpy(x + i * d, model->weights + model->layout->embeddings + segment->inputs[i] * d,
               d * sizeof(float));
    dropout_rows(x, x, sqrtf((float)d), segment, DROPOUT_EMBEDDINGS);
    for (int block = 0; block < model->blocks; block++)
        block_forward(pass, segment, block);
    pass->hidden = pass->blocks[model->blocks].input;
    if (model->settings.norm == NORM_PRE) {
        norm_forward(pass->normed, pass->hidden, model, model->layout->final_norm, tokens);
        pass->hidden = pass->normed;
    }
}

static void score(Pass *pass, const Segment *segment, const SoftmaxLesson *lesson,
                  double *row_losses) {
    double start = clock_seconds();
    softmax_loss(pass->losses, &pass->softmax, pass->hidden, segment->targets,
                 segment->rows * segment->length, lesson);
    pass->softmax_seconds += clock_seconds() - start;
    for (int row = 0; row < segment->rows; row++) {
        row_losses[row] = 0;
        for (int i = 0; i < segment->length; i++)
            row_losses[row] += pass->losses[row * segment->length + i];
    }
}

void pass_score(Pass *pass, const Segment *segment, double *row_losses) {
    score(pass, segment, NULL, row_losses);
}

static void clear_vectors(float *gradient, const Model *model) {
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
        if (!tensor_is_matrix(t))
            memset(gradient + t->offset, 0, tensor_size(t) * sizeof(float));
}

void pass_backward(Pass *pass, const Segment *segment, const Lesson *lesson, double *row_losses) {
    const Model *model = segment->model;
    SoftmaxLesson last = {
        .d_hidden = pass->d_above,
        .gradient = lesson->gradient,
        .scale = 1 / (float)lesson->batch_targets,
        .teacher = lesson->teacher ? &lesson->teacher->softmax : NULL,
        .teacher_hidden = lesson->teacher ? lesson->teacher->hidden : NULL,
        .alpha = lesson->teacher ? (float)model->settings.distill_alpha : 0,
        .temperature = (float)model->settings.distill_temperature,
    };
    if (!lesson->gradient.accumulate)
        clear_vectors(lesson->gradient.values, model);
    score(pass, segment, &last, row_losses);
    if (model->settings.norm == NORM_PRE)
        norm_backward(pass->d_above, lesson->gradient, pass->blocks[model->blocks].input, model,
                      model->layout->final_norm, segment->rows * segment->length);
    for (int block = model->blocks - 1; block >= 0; block--) {
        block_backward(pass, segment, lesson->gradient, block);
        float *spare = pass->d_above;
        pass->d_above = pass->d_below;
        pass->d_below = spare;
    }
    dropout_rows(lesson->d_embedded, pass->d_above, sqrtf((float)model->settings.d_model), segment,
                 DROPOUT_EMBEDDINGS);
}

void embeddings_backward(float *gradient, const Model *model, const int32_t *inputs,
                         const float *d_embedded, size_t tokens) {
    size_t d = model->settings.d_model;
    for (size_t i = 0; i < tokens; i++) {
        float *row = gradient + model->layout->embeddings + inputs[i] * d;
        kernels->combine(row, 1, row, 1, d_embedded + i * d, d);
    }
}
