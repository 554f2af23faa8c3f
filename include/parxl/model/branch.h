/* What computes a kind of branch: one file each, named by its row in config/branch.h. The norm, the
 * dropout, the residual and the mixing around it are trunk.c's.
 *
 * A `lay_out` function takes its arrays from the arena and returns what arena_keep() gives, which
 * is NULL while the arena only measures. A member that a kind has no use for may be NULL, but for
 * `tensors`, `cost`, `forward`, `backward` and `decode`. */
#ifndef PARXL_MODEL_BRANCH_H
#define PARXL_MODEL_BRANCH_H

#include "parxl/base/memory.h"
#include "parxl/model/layout.h"
#include "parxl/model/segment.h"

enum { VECTOR = 0 }; /* as a tensor's rows */

typedef struct {
    struct {
        const char *name; /* NULL after the last */
        TensorRole role;
        int rows, columns;
    } list[MAX_BRANCH_TENSORS];
} BranchTensors;

/* One branch of one block, in one pass. */
typedef struct {
    const Segment *segment;
    int block;
    const BranchLayout *at;
    const float *memory; /* (rows * remembered, D): the block's inputs before this segment */
    const void *prepared;
    void *scratch, *state;
} BranchCall;

enum { DECODE_TOKENS = 64 };

/* The same for the next tokens of one text: at most DECODE_TOKENS. */
typedef struct {
    const Model *model;
    int block;
    const BranchLayout *at;
    int count;
    bool starts_text; /* the cache forgets what came before */
    void *cache;
} BranchTokens;

typedef struct {
    const char *prefix; /* of its tensors' names */
    bool remembers;
    BranchTensors (*tensors)(const ModelShape *shape);
    double (*cost)(const ModelShape *shape); /* multiply-adds a token */
    /* Its training time, in those of a feed-forward branch's multiply-adds; NULL if that is `cost`.
     */
    double (*time)(const ModelShape *shape);

    /* What follows from the weights alone: made once a batch for each block, read by all workers.
     */
    void *(*lay_out_prepared)(Arena *arena, const Model *model, PassShape shape);
    void (*prepare)(void *prepared, const Model *model, int block);
    /* A worker's own: scratch for all blocks, and what one block keeps for the backward pass. */
    void *(*lay_out_scratch)(Arena *arena, const Model *model, PassShape shape);
    void *(*lay_out_state)(Arena *arena, const Model *model, PassShape shape);
    /* All arrays are (N, D), and x is normalised already under pre-norm. Both overwrite. */
    void (*forward)(float *out, const float *x, const BranchCall *call);
    void (*backward)(float *d_x, Gradient gradient, const float *d_out, const float *x,
                     const BranchCall *call);

    /* For all blocks. A token sees itself and the `window` - 1 before it. */
    void *(*lay_out_cache)(Arena *arena, const Model *model, int window);
    void (*decode)(float *out, const float *x, const BranchTokens *tokens);
    /* Rewinding takes a cache back to where it was last marked. */
    void (*mark)(void *cache, const Model *model);
    void (*rewind)(void *cache, const Model *model);
} BranchCode;

#define BRANCH_DECLARATION(id, code, ...) extern const BranchCode code;
BRANCH_TABLE(BRANCH_DECLARATION)
extern const BranchCode *const BRANCH_CODES[BRANCH_COUNT];

/* Identity computes nothing, and has no tensors. */
static inline bool branch_computes(Branch branch) {
    return branch != BRANCH_IDENTITY;
}

#endif
