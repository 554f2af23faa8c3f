/* The stack of blocks for one token at a time, with cached keys and values. */
#ifndef PARXL_MODEL_DECODER_H
#define PARXL_MODEL_DECODER_H

#include "parxl/base/memory.h"
#include "parxl/model/route.h"

typedef struct {
    const Model *model;
    Route route;
    void *caches[BRANCH_COUNT];
    int64_t fed;
    float *x, *next, *normed, *residue; /* (D) */
} Decoder;

/* Takes a zeroed Decoder. */
void decoder_lay_out(Decoder *decoder, Arena *arena, const Model *model, int window);
/* Returns the hidden state (D) that the softmax reads, valid until the next call. */
const float *decoder_feed(Decoder *decoder, int32_t token);

#endif
