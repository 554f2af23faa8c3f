#include "parxl/model/decoder.h"

#include "feed_forward.h"
#include "linear.h"
#include "norm.h"

#include <math.h>
#include <string.h>

void decoder_lay_out(Decoder *decoder, Arena *arena, const Model *model, int window) {
    size_t d = model->settings.d_model;
    decoder->model = model;
    positions_lay_out(&decoder->positions, arena, model, window);
    float **vectors[] = {&decoder->x,     &decoder->next,   &decoder->normed, &decoder->residue,
                         &decoder->query, &decoder->biased, &decoder->mixed};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = arena_take(arena, d, sizeof(float));
    decoder->hidden = arena_take(arena, padded_stride(model->settings.d_ffn), sizeof(float));
    decoder->scores = arena_take(arena, window, sizeof(float));
    for (int block = 0; block < model->blocks; block++)
        if (model->layout->blocks[block].has[BRANCH_ATTENTION]) {
            decoder->kv[block] = arena_take(arena, 2 * (size_t)window, 2 * d * sizeof(float));
            if (arena->base)
                positions_project(&decoder->positions, model, block);
        }
    route_mixture(&decoder->route, model);
}

/* scores (+)= (the query + bias) against one head's columns of `rows` */
static void score(const Decoder *decoder, const float *bias, const float *rows, size_t ld,
                  size_t column, int seen, bool accumulate) {
    const Settings *s = &decoder->model->settings;
    int size = s->d_model / s->num_heads;
    kernels->combine(decoder->biased, 1, decoder->query + column, 1, bias + column, size);
    kernels->multiply(&(Product){.c = decoder->scores,
                                 .ldc = seen,
                                 .a = decoder->biased,
                                 .lda = size,
                                 .b = rows + column,
                                 .ldb = ld,
                                 .b_transposed = true,
                                 .m = 1,
                                 .n = seen,
                                 .k = size,
                                 .accumulate = accumulate});
}

static void attend(const Decoder *decoder, const float *x, int block) {
    const Model *model = decoder->model;
    const AttentionLayout *at = &model->layout->blocks[block].attention;
    const int d = model->settings.d_model, size = d / model->settings.num_heads;
    const int window = decoder->positions.count, seen = MIN(decoder->cached + 1, window);
    const size_t ld = 2 * (size_t)d;
    const float scale = 1 / sqrtf((float)size);
    const float *keys = decoder->kv[block] + (decoder->cached + 1 - seen) * ld;
    const float *distances = decoder->positions.rows[block] + (size_t)(window - seen) * d;
    Linear q = linear_layer(model, at->q, d, d), kv = linear_layer(model, at->kv, 2 * d, d);
    Linear out = linear_layer(model, at->out, d, d);
    linear_forward(decoder->query, &q, x, NULL, false, 1);
    linear_forward(decoder->kv[block] + decoder->cached * ld, &kv, x, NULL, false, 1);
    for (size_t column = 0; column < (size_t)d; column += size) {
        ExpSum sum = {-INFINITY, 0};
        score(decoder, model->weights + at->content_bias, keys, ld, column, seen, false);
        score(decoder, model->weights + at->position_bias, distances, d, column, seen, true);
        kernels->exp_sum(&sum, decoder->scores, scale, seen);
        kernels->exp_scaled(decoder->scores, NULL, 1 / sum.sum, decoder->scores, scale, sum.max,
                            seen);
        kernels->multiply(&(Product){.c = decoder->mixed + column,
                                     .ldc = d,
                                     .a = decoder->scores,
                                     .lda = seen,
                                     .b = keys + d + column,
                                     .ldb = ld,
                                     .m = 1,
                                     .n = size,
                                     .k = seen});
    }
    linear_forward(decoder->residue, &out, decoder->mixed, NULL, false, 1);
}

/* Leaves the branch's whole output in `residue`. */
static void run_branch(const Decoder *decoder, int block, Branch branch) {
    const Model *model = decoder->model;
    NormLayout norm = model->layout->blocks[block].norms[branch];
    const float *x = decoder->x;
    if (model->settings.norm == NORM_PRE) {
        norm_forward(decoder->normed, x, model, norm, 1);
        x = decoder->normed;
    }
    if (branch == BRANCH_ATTENTION)
        attend(decoder, x, block);
    else
        feed_forward(decoder->residue, decoder->hidden, x, model, block, 1);
    kernels->combine(decoder->residue, 1, decoder->residue, 1, decoder->x, model->settings.d_model);
    if (model->settings.norm == NORM_POST)
        norm_forward(decoder->residue, decoder->residue, model, norm, 1);
}

/* The caches hold two windows, so that they are moved back only once in `window` tokens. */
static void make_room(Decoder *decoder) {
    int window = decoder->positions.count;
    size_t half = (size_t)window * 2 * decoder->model->settings.d_model;
    if (decoder->cached < 2 * window)
        return;
    for (int block = 0; block < decoder->model->blocks; block++)
        if (decoder->kv[block])
            memcpy(decoder->kv[block], decoder->kv[block] + half, half * sizeof(float));
    decoder->cached = window;
}

const float *decoder_feed(Decoder *decoder, int32_t token) {
    const Model *model = decoder->model;
    size_t d = model->settings.d_model;
    const float *embedding = model->weights + model->layout->embeddings + token * d;
    float *x = decoder->x, *next = decoder->next;
    make_room(decoder);
    kernels->combine(x, sqrtf((float)d), embedding, 0, embedding, d);
    for (int block = 0; block < model->blocks; block++) {
        const BlockRoute *route = &decoder->route.blocks[block];
        kernels->combine(next, route->weights[BRANCH_IDENTITY], x, 0, x, d);
        for (Branch branch = 0; branch < BRANCH_IDENTITY; branch++)
            if (route->runs[branch]) {
                run_branch(decoder, block, branch);
                kernels->combine(next, 1, next, route->weights[branch], decoder->residue, d);
            }
        memcpy(x, next, d * sizeof(float));
    }
    decoder->cached++;
    if (model->settings.norm == NORM_PRE)
        norm_forward(x, x, model, model->layout->final_norm, 1);
    return x;
}
