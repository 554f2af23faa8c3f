#include "parxl/model/decoder.h"

#include "norm.h"
#include "parxl/model/branch.h"

#include <math.h>
#include <string.h>

void decoder_lay_out(Decoder *decoder, Arena *arena, const Model *model, int window) {
    decoder->model = model;
    float **vectors[] = {&decoder->x, &decoder->next, &decoder->normed, &decoder->residue};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = arena_take(arena, model->shape.d_model, sizeof(float));
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
        if (BRANCH_CODES[branch]->lay_out_cache)
            decoder->caches[branch] = BRANCH_CODES[branch]->lay_out_cache(arena, model, window);
    route_mixture(&decoder->route, model);
}

/* Leaves the branch's whole output in `residue`. */
static void run_branch(const Decoder *decoder, int block, Branch branch) {
    const Model *model = decoder->model;
    const BranchLayout *at = &model->layout->blocks[block].branches[branch];
    const float *x = decoder->x;
    if (model->shape.norm == NORM_PRE) {
        norm_forward(decoder->normed, x, model, at->norm, 1);
        x = decoder->normed;
    }
    BRANCH_CODES[branch]->decode(
        decoder->residue, x,
        &(BranchToken){model, block, at, decoder->fed, decoder->caches[branch]});
    kernels->combine(decoder->residue, 1, decoder->residue, 1, decoder->x, model->shape.d_model);
    if (model->shape.norm == NORM_POST)
        norm_forward(decoder->residue, decoder->residue, model, at->norm, 1);
}

const float *decoder_feed(Decoder *decoder, int32_t token) {
    const Model *model = decoder->model;
    size_t d = model->shape.d_model;
    const float *embedding = model->weights + model->layout->embeddings + token * d;
    float *x = decoder->x, *next = decoder->next;
    kernels->combine(x, sqrtf((float)d), embedding, 0, embedding, d);
    for (int block = 0; block < model->blocks; block++) {
        const BlockRoute *route = &decoder->route.blocks[block];
        kernels->combine(next, route->weights[BRANCH_IDENTITY], x, 0, x, d);
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            if (route->runs[branch] && branch_computes(branch)) {
                run_branch(decoder, block, branch);
                kernels->combine(next, 1, next, route->weights[branch], decoder->residue, d);
            }
        memcpy(x, next, d * sizeof(float));
    }
    decoder->fed++;
    if (model->shape.norm == NORM_PRE)
        norm_forward(x, x, model, model->layout->stack.final_norm, 1);
    return x;
}
