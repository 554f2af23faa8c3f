/* Transformer-XL's attention between the projections, for one row of a batch at a time. */
#ifndef PARXL_MODEL_ATTENTION_HEADS_H
#define PARXL_MODEL_ATTENTION_HEADS_H

#include "parxl/model/branch.h"

/* The branch's tensors. */
enum { QUERY, KEY_VALUE, POSITION, OUTPUT, CONTENT_BIAS, POSITION_BIAS };

/* The relative positions as each block sees them; they are the branch's `prepared`. Row j stands
 * for the distance back - 1 - j from a key to its query. */
typedef struct {
    int count;
    int back;                /* the distances from 0 up; only an encoder has more rows than that */
    size_t ld;               /* of `turned`, with room to read a vector past the end */
    float *sinusoids;        /* (count, D) */
    float *rows[MAX_BLOCKS]; /* (count, D); NULL in a block without attention */
    float *turned[MAX_BLOCKS]; /* (D, ld) */
} Positions;

/* Scratch for one row. What is K long is for one head, S wide, so that it stays in cache. */
typedef struct {
    size_t ld_keys;                      /* of arrays that are K wide */
    int queries;                         /* that go through a head together */
    float *turned;                       /* (S, K): the keys forward, the values backward */
    float *gathered;                     /* (K, S): the other of the two */
    float *by_content, *by_position;     /* (T, D): the queries plus each bias */
    float *content, *position;           /* (queries, K): their scores */
    float *d_by_content, *d_by_position; /* (T, D) */
    float *distances; /* (K, S): the positions; both ways 2K - 1, like their gradient */
    float *d_keys, *d_values, *d_distances; /* (K, S) */
} Heads;

/* One row's arrays, or their gradients. */
typedef struct {
    float *queries;            /* (T, D) */
    float *memory_kv, *own_kv; /* (M, 2D) and (T, 2D): keys, then values */
    float *mixed;              /* (T, D): the heads' outputs side by side */
    int length;                /* T */
} HeadsRow;

void heads_lay_out(Heads *heads, Arena *arena, const Model *model, PassShape shape);
/* Floats that the attention weights may take for each token. */
size_t heads_weights_size(const Model *model, PassShape shape);

/* Fills row->mixed, and `weights` unless it is NULL. */
void heads_forward(const HeadsRow *row, float *weights, const Heads *heads, const BranchCall *call);
/* From d_row->mixed, overwrites the rest of d_row. Adds to the two biases' gradients and to
 * d_positions, which is laid out like the positions. */
void heads_backward(const HeadsRow *d_row, float *d_positions, Gradient gradient,
                    const HeadsRow *row, float *weights, const Heads *heads,
                    const BranchCall *call);

#endif
