/* Attention over one text as it grows, with the keys and values of a sliding window kept. */
#ifndef PARXL_MODEL_ATTENTION_CACHE_H
#define PARXL_MODEL_ATTENTION_CACHE_H

#include "attention_heads.h"

/* Borrows the positions, which are prepared for `window` distances. */
void *attention_cache_lay_out(Arena *arena, const Model *model, const Positions *positions,
                              int window);
void attention_cache_decode(float *out, const float *x, const BranchTokens *tokens);
void attention_cache_mark(void *state, const Model *model);
void attention_cache_rewind(void *state, const Model *model);

#endif
