/* What the attention branch shares with its cache, which serves one text as it grows, with the keys
 * and values of a sliding window kept. */
#ifndef PARXL_MODEL_ATTENTION_H
#define PARXL_MODEL_ATTENTION_H

#include "parxl/model/branch.h"

/* The branch's tensors. */
enum { QUERY, KEY_VALUE, POSITION, OUTPUT, CONTENT_BIAS, POSITION_BIAS };

/* The relative positions as each block sees them; they are the branch's `prepared`. Row j stands
 * for the distance back - 1 - j from a key to its query. */
typedef struct {
    int count;
    int back;                /* the distances from 0 up; only an encoder has more rows than that */
    float *sinusoids;        /* (count, D) */
    float *rows[MAX_BLOCKS]; /* (count, D); NULL in a block without attention */
} Positions;

/* Borrows the positions, which are prepared for `window` distances. */
void *attention_cache_lay_out(Arena *arena, const Model *model, const Positions *positions,
                              int window);
void attention_cache_decode(float *out, const float *x, const BranchTokens *tokens);
void attention_cache_mark(void *state, const Model *model);
void attention_cache_rewind(void *state, const Model *model);

#endif
