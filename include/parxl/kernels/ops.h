/* The operations that a pass and an update are made of. The model touches its tensors through this
 * table alone, so a device is one more table. Letters: N tokens, D the model's width.
 *
 * A remote device keeps its own copy of each array, which goes by the host's address. It only
 * queues an operation: what the host is to read is there after fetch() and wait(). Lists of
 * integers and the structs themselves are the host's, and are read at the call. */
#ifndef PARXL_KERNELS_OPS_H
#define PARXL_KERNELS_OPS_H

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"

/* Rows of tokens, one after another. */
typedef struct {
    int count, length;     /* of the longest */
    const int32_t *starts; /* (count + 1), counted from any origin; NULL if all are that long */
} Rows;

static inline int rows_start(Rows rows, int row) {
    return rows.starts ? rows.starts[row] - rows.starts[0] : row * rows.length;
}

static inline int rows_length(Rows rows, int row) {
    return rows_start(rows, row + 1) - rows_start(rows, row);
}

/* A row stride that keeps a column from falling into a few sets of the cache. */
static inline size_t padded_stride(int width) {
    return (size_t)(CEIL_DIV(width, KERNEL_LANES) | 1) * KERNEL_LANES;
}

/* A Blend of (N, width) arrays. Row r's mask has the key random_at(dropout.key, first_row + r). */
typedef struct {
    Blend blend;
    Rows rows;
    int width, first_row;
    bool repeats_mask; /* for each of a row's tokens */
    double *dot;       /* with `against`: it is added to, by the next wait() */
} RowBlend;

/* The backward pass of a norm and of the linear layer after it, where the norm's input x needs no
 * gradient. The other three are added to. */
typedef struct {
    float *d_weight, *d_gain, *d_bias;
    const float *weight, *gain, *bias; /* (out, in), (in), (in) */
    const float *x, *d_y;              /* (rows, in), (rows, out) */
    float *normed, *scratch;           /* room for (rows, in), and for (out, in + 1) */
    int rows, out, in;
    bool rounds;
} NormedLayer;

/* Copies each row's memory to `before`, and replaces it by the last positions of it and `input`. */
typedef struct {
    float *memory;      /* (rows, ld), of which (remembered, width) are filled */
    float *before;      /* (rows, remembered, width) */
    const float *input; /* (rows, length, width) */
    size_t ld;
    int rows, length, remembered, capacity, width;
} Carry;

typedef struct {
    int heads, width;
    int rows, length, memory; /* the most, but that more rows may be shorter */
    bool both_ways;           /* a query sees its whole row, and there is no memory */
    bool trains;
} AttentionShape;

/* The distances from a key to its query, among `reach` keys. */
static inline int attention_distances(bool both_ways, int reach) {
    return both_ways ? MAX(0, 2 * reach - 1) : reach;
}

/* Floats that the attention weights may take for each token. */
static inline size_t attention_weights_size(AttentionShape shape) {
    return shape.heads * padded_stride(shape.length + shape.memory);
}

/* What the heads read and write, or its gradient. */
typedef struct {
    float *queries;            /* (N, D) */
    float *memory_kv, *own_kv; /* (rows * remembered, 2D) and (N, 2D): keys, then values */
    float *mixed;              /* (N, D): the heads' outputs side by side */
    /* (distances, D). Row j is for the distance remembered + rows.length - 1 - j. */
    float *positions;
    float *content_bias, *position_bias; /* (D) */
} HeadArrays;

/* Transformer-XL's attention between the projections. */
typedef struct {
    AttentionShape shape;
    Rows rows;
    int remembered;
    HeadArrays arrays;
    float *weights; /* kept for the backward pass; NULL unless the shape trains */
    void *scratch;
    bool rounds;
} Attention;

/* Some columns of a softmax's logits, for some tokens. */
typedef struct {
    float *values; /* (count, ld) */
    size_t ld;
    int count, first, width; /* it starts at the softmax's column `first` */
    const int32_t *labels;   /* (count): a column of the softmax, or negative for none */
    LogitSums *sums;         /* (count), over all the columns */
    float softness;          /* one over a teacher's temperature; or 0 */
} Logits;

/* With p the softmax, and q and t the softened ones of student and teacher, the gradient is
 * hard (p - target) + soft (q - t). It is 0 for a token without a label. */
typedef struct {
    float *out;           /* laid out like the logits, which it may be */
    float *d_bias;        /* (width), added to; or NULL */
    const Logits *taught; /* its values are used up; or NULL */
    float hard, soft;
    float smoothing; /* the part of the target that is spread over these columns */
} LogitsGradient;

/* Looks over the whole logits of some tokens, whose last columns are gates to other clusters. */
typedef struct {
    Guess *guesses;        /* (count) */
    float *gate_logits;    /* (count, gates) */
    const float *logits;   /* (count, ld) */
    const float *uniforms; /* (count), the host's; NULL draws nothing */
    size_t ld;
    int count, width, gates;
} Guessing;

typedef struct {
    bool is_remote;

    void (*multiply)(const Product *product);
    void (*clear)(float *out, size_t count);
    void (*blend)(const RowBlend *blend);
    /* out (count, width) (+)= those rows of the table; and the reverse, which adds. */
    void (*gather)(float *out, const float *table, const int32_t *ids, int count, int width,
                   bool accumulate);
    void (*scatter)(float *table, const float *rows, const int32_t *ids, int count, int width);
    /* Adds to a gradient. Like every sum into a vector's, it may be put off until squares(). */
    void (*sum_columns)(float *sums, const float *x, size_t ld, int rows, int width);
    /* means (rows, width) of x (N, width); the backward pass adds to d_x. */
    void (*average)(float *means, const float *x, Rows rows, int width);
    void (*average_backward)(float *d_x, const float *d_means, Rows rows, int width);

    void (*norm)(float *out, const float *x, const float *gain, const float *bias, int rows,
                 int width);
    void (*norm_backward)(const NormGradient *gradient);
    void (*normed_layer_backward)(const NormedLayer *layer);

    void (*carry)(const Carry *carry);
    /* The scratch, as arena_keep() returns it. */
    void *(*lay_out_attention)(Arena *arena, AttentionShape shape);
    void (*attend)(const Attention *attention);
    /* From d->mixed, it adds to the biases' gradients and overwrites the rest of d. */
    void (*attend_backward)(const HeadArrays *d, const Attention *attention);

    /* The first columns start the sums anew. */
    void (*sum_logits)(const Logits *logits);
    void (*logits_backward)(const LogitsGradient *gradient, const Logits *logits);
    void (*guess)(const Guessing *guessing);

    /* Adds to `total`, by the next wait(). */
    void (*squares)(double *total, const float *x, size_t count);
    /* Floats of scratch for update() with `count` of Muon's matrices, whose shorter sides are at
     * most `side`, and whose longer ones at most `length`. */
    size_t (*update_scratch)(int count, int side, int length);
    /* All of a list share their arrays: they are stretches of the same weights. */
    void (*update)(const Update *updates, int count, float *scratch);

    /* To the host's copy, and from it. The CPU has nothing to do for these three. */
    void (*fetch)(const void *array, size_t bytes);
    void (*send)(const void *array, size_t bytes);
    void (*wait)(void);
} Ops;

/* On the calling thread, by `kernels`. */
extern const Ops cpu_ops;

#endif
