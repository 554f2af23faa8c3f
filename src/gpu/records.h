/* What the host tells the kernels beside their arrays. Both compile it, so it includes nothing. */
#ifndef PARXL_GPU_RECORDS_H
#define PARXL_GPU_RECORDS_H

#ifdef __OPENCL_VERSION__
typedef long Offset;
#else
typedef long long Offset;
#endif

/* clang-format off */
#define KERNEL_TABLE(X) \
    X(product) X(finish) X(add_column_sums) X(clear) X(blend) X(gather) X(scatter) X(average) \
    X(carry) X(normalise) X(normalise_backward) X(attend_forward) X(attend_backward_to_queries) \
    X(attend_backward_to_keys) X(sum_logits) X(logits_backward) X(guess) X(squares) X(update) \
    X(muon_begin) X(muon_polynomial) X(muon_end)
/* clang-format on */

enum {
    GROUP = 256, /* threads, in every launch */
    BAND = 16,   /* rows that a group takes together, each with GROUP / BAND lanes */
    LANES = GROUP / BAND,
    STRETCH = 16 * GROUP, /* elements that a group takes of a flat array */
    PRODUCT_TILE = 64,
    DISTANCE_COLUMNS = 32, /* that a group takes of the positions' gradient */
};

/* `batches` products c (m, n) (+)= a b, each with its arrays further on by the `next`. */
typedef struct {
    Offset next_c, next_a, next_b;
    int m, n, k, ldc, lda, ldb;
    int a_transposed, b_transposed, accumulate, rounds, batches, unused;
} ProductSizes;

/* Partial sums (rows, width) to add to a vector. Those for one vector are a chain. */
typedef struct {
    Offset partials, vector;
    int rows, width, is_first, next; /* -1 ends the chain */
} ColumnSums;

/* Row `row` of some array goes to row `id` of a table. They are sorted by id, then by row. */
typedef struct {
    int id, row;
} Scattered;

typedef struct {
    int heads, size, width; /* size is a head's */
    int rows, longest, remembered, both_ways;
    int reach, distances; /* the most keys, and the rows of the positions */
    int tiles;            /* of BAND queries, in the longest row */
} HeadSizes;

/* An Update, with its place among the weights, the groups, and Muon's matrices. */
typedef struct {
    Offset offset, count;
    int first_group, rule, columns, is_tall, matrix;
    float gradient_scale, gradient_limit, keep, rate, rate_of_gradient;
    float beta1, beta2, second_scale, share1, share2;
    int unused;
} UpdateRecord;

#endif
