/* The stack of blocks for one text as it grows, with cached keys and values. A token sees itself
 * and the `window` - 1 before it in each block, in whatever pieces the text is fed. */
#ifndef PARXL_MODEL_DECODER_H
#define PARXL_MODEL_DECODER_H

#include "parxl/base/memory.h"
#include "parxl/model/branch.h"
#include "parxl/model/route.h"

typedef struct {
    const Model *model;
    Route route;
    void *caches[BRANCH_COUNT];
    /* How many of the last tokens a block must read, for the last state and all later ones. */
    size_t reach[MAX_BLOCKS + 1];
    bool has_text;                      /* clear it to start another text */
    float *x, *next, *normed, *residue; /* (DECODE_TOKENS, D) */
} Decoder;

/* Takes a zeroed Decoder. */
void decoder_lay_out(Decoder *decoder, Arena *arena, const Model *model, int window);
/* Takes 1 to DECODE_TOKENS tokens. Returns the hidden states (count, D) that the softmax reads,
 * valid until the next call. */
const float *decoder_feed(Decoder *decoder, const int32_t *tokens, int count);
/* Takes any number of tokens but 0, and returns the last one's state. What that cannot depend on is
 * never computed, so a long text costs no more than its last windows. */
const float *decoder_read(Decoder *decoder, const int32_t *tokens, size_t count);
/* Rewinding, any number of times, forgets what was fed since the last mark. */
void decoder_mark(Decoder *decoder);
void decoder_rewind(Decoder *decoder);

#endif
