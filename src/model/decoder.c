#include "parxl/model/decoder.h"

#include "norm.h"

#include <math.h>
#include <string.h>

void decoder_lay_out(Decoder *decoder, Arena *arena, const Model *model, int window) {
    decoder->model = model;
    float **vectors[] = {&decoder->x, &decoder->next, &decoder->normed, &decoder->residue};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = arena_take(arena, DECODE_TOKENS, model->shape.d_model * sizeof(float));
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->lay_out_cache)
            decoder->caches[branch] = BRANCH_CODES[branch]->lay_out_cache(arena, model, window);
    route_mixture(&decoder->route, model);
    size_t reach = decoder->reach[model->blocks] = 1;
    for (int block = model->blocks - 1; block >= 0; block--) {
        reach += model->layout->blocks[block].remembers ? window - 1 : 0;
        decoder->reach[block] = reach;
    }
}

/* Leaves the branch's whole output in `residue`. */
static void run_branch(const Decoder *decoder, int block, Branch branch, int count) {
    const Model *model = decoder->model;
    const BranchLayout *at = &model->layout->blocks[block].branches[branch];
    const float *x = decoder->x;
    if (model->shape.norm == NORM_PRE) {
        norm_forward(decoder->normed, x, model, at->norm, count);
        x = decoder->normed;
    }
    BRANCH_CODES[branch]->decode(
        decoder->residue, x,
        &(BranchTokens){model, block, at, count, !decoder->has_text, decoder->caches[branch]});
    kernels->combine(decoder->residue, 1, decoder->residue, 1, decoder->x,
                     (size_t)count * model->shape.d_model);
    if (model->shape.norm == NORM_POST)
        norm_forward(decoder->residue, decoder->residue, model, at->norm, count);
}

/* Stops at the first block that does not need these tokens, with `later` more to come. That block's
 * cache goes stale, but is full of later tokens before a state that counts is made from it. */
static const float *run_blocks(Decoder *decoder, const int32_t *tokens, int count, size_t later) {
    const Model *model = decoder->model;
    size_t d = model->shape.d_model, size = count * d;
    float *x = decoder->x, *next = decoder->next;
    for (int i = 0; i < count; i++) {
        const float *embedding = model->weights + model->layout->embeddings + tokens[i] * d;
        kernels->combine(x + i * d, sqrtf((float)d), embedding, 0, embedding, d);
    }
    for (int block = 0; block < model->blocks && later < decoder->reach[block]; block++) {
        const BlockRoute *route = &decoder->route.blocks[block];
        kernels->combine(next, route->weights[BRANCH_IDENTITY], x, 0, x, size);
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            if (route->runs[branch] && branch_computes(branch)) {
                run_branch(decoder, block, branch, count);
                kernels->combine(next, 1, next, route->weights[branch], decoder->residue, size);
            }
        memcpy(x, next, size * sizeof(float));
    }
    decoder->has_text = true;
    if (model->shape.norm == NORM_PRE)
        norm_forward(x, x, model, model->layout->stack.final_norm, count);
    return x;
}

const float *decoder_feed(Decoder *decoder, const int32_t *tokens, int count) {
    return run_blocks(decoder, tokens, count, 0);
}

const float *decoder_read(Decoder *decoder, const int32_t *tokens, size_t count) {
    for (size_t left = MIN(count, decoder->reach[0]);;) {
        size_t length = (left - 1) % DECODE_TOKENS + 1;
        const float *states =
            run_blocks(decoder, tokens + count - left, (int)length, left - length);
        left -= length;
        if (left == 0)
            return states + (length - 1) * decoder->model->shape.d_model;
    }
}

void decoder_mark(Decoder *decoder) {
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->mark)
            BRANCH_CODES[branch]->mark(decoder->caches[branch], decoder->model);
}

void decoder_rewind(Decoder *decoder) {
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->rewind)
            BRANCH_CODES[branch]->rewind(decoder->caches[branch], decoder->model);
}
