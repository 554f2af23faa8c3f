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
    decoder->reach = 1;
    for (int block = 0; block < model->blocks; block++)
        decoder->reach += model->layout->blocks[block].remembers ? window - 1 : 0;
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

const float *decoder_feed(Decoder *decoder, const int32_t *tokens, int count) {
    const Model *model = decoder->model;
    size_t d = model->shape.d_model, size = count * d;
    float *x = decoder->x, *next = decoder->next;
    for (int i = 0; i < count; i++) {
        const float *embedding = model->weights + model->layout->embeddings + tokens[i] * d;
        kernels->combine(x + i * d, sqrtf((float)d), embedding, 0, embedding, d);
    }
    for (int block = 0; block < model->blocks; block++) {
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
