/* The matrix products and vector loops, compiled once for each instruction set. Matrices are
 * row-major, and no pointer needs alignment. All are single-threaded and allocate nothing. */
#ifndef PARXL_KERNELS_KERNELS_H
#define PARXL_KERNELS_KERNELS_H

#include "parxl/kernels/shared_types.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Floats in the widest vector of any path. */
enum { KERNEL_LANES = 16 };

/* What the caller knows of the factors. A wrong hint costs time, and nothing else. */
typedef enum {
    HINT_NONE,
    HINT_CACHED,   /* they are small, and have just been used */
    HINT_SPARSE_A, /* half of a or more is zero */
    HINT_SPARSE_B,
} ProductHint;

/* Floats that a packed factor of k rows and n columns takes, two bfloat16 in each. A part of it may
 * begin at any multiple of PACKED_SIDE. */
enum { PACKED_SIDE = 64 };
static inline size_t packed_size(int k, int n) {
    const size_t side = PACKED_SIDE;
    return ((size_t)k + side - 1) / side * (((size_t)n + side - 1) / side) * (side * side / 2);
}

/* Where a product's b lies in a packed factor. What follows it there must be finite. */
typedef struct {
    const float *pairs;
    int rows;        /* of the whole factor */
    int row, column; /* at which b begins */
} PackedPart;

/* c (m, n) = a (m, k) times b (k, n), then the finishing steps in the order listed. */
typedef struct {
    float *c;
    const float *a, *b;
    int m, n, k;
    size_t ldc, lda, ldb;            /* floats from one stored row to the next */
    bool a_transposed, b_transposed; /* stored as (k, m), and as (n, k) */
    bool accumulate;                 /* add to what c holds */
    const float *bias;               /* (n), added to each row; or NULL */
    bool relu;
    const float *gate; /* laid out like c, which is zeroed where this is not positive; or NULL */
    ProductHint hint;
    /* Squares of KERNEL_LANES below the diagonal of c are not needed, and may be spoilt. */
    bool upper_only;
    /* These three are for Ops alone. */
    bool rounds;              /* the factors, to bfloat16 */
    const PackedPart *packed; /* then b, if the CPU has it packed; or NULL */
    float *sums;              /* (n): c's columns are added to it at the end; or NULL */
} Product;

/* Products whose factors are rounded to bfloat16, and whose sums are float32. */
typedef struct {
    /* Packs the product's b, and reads only the fields that describe it. */
    void (*pack)(float *pairs, const Product *product);
    /* With a packed b it gives the same bits as with NULL, sooner. */
    void (*multiply)(const Product *product, const PackedPart *b);
} Bfloat16Products;

/* Whether element i survives depends on (key, i) alone. */
typedef struct {
    uint64_t key;
    float rate;
} Dropout;

/* out = share base + scale y, where y is x / (1 - rate) if the dropout keeps it, and else 0. */
typedef struct {
    float *out;                      /* it may be any of the others */
    const float *x, *base, *against; /* the last two may be NULL; y's product with it is summed */
    float scale, share;
    Dropout dropout;
} Blend;

/* The backward pass of layer normalisation on (rows, width). */
typedef struct {
    float *d_x;        /* it may be d_out, or base */
    const float *base; /* added to d_x; or NULL */
    const float *d_out, *x, *gain;
    float *d_gain, *d_bias; /* added to */
    int rows, width;
} NormGradient;

/* Queries against keys for one head. Query i sees the first `visible` + i keys, or both ways the
 * first `visible`, and finds its position scores from column `shift` - i on. The scores' rows have
 * room for KERNEL_LANES more than is read. */
typedef struct {
    float *weights; /* (queries, ld_weights): the softmax; zero on the hidden keys before `width` */
    float *content; /* (queries, ld): the scores by key; backward, their gradient */
    float *position;       /* (queries, ld): the scores by distance; backward, their gradient */
    size_t ld, ld_weights; /* multiples of KERNEL_LANES */
    int queries, visible, shift;
    int width; /* a multiple of KERNEL_LANES, no less than the keys that the last query sees */
    float scale;
    bool both_ways;
} HeadScores;

/* A pointer's weights for one place: all of them, and those on the token that did come next. */
typedef struct {
    float total, right;
    float caution; /* see model/pointer.h; no kernel touches it */
} PointerSums;

/* Places against some keys. Place i lies `gap` + i after the first key, and gives each of the
 * `window` before it a weight of exp(sharpness (cosine - 1)). */
typedef struct {
    PointerSums *sums;             /* (places), added to */
    const float *cosines;          /* (keys, ld) */
    size_t ld;                     /* a multiple of KERNEL_LANES */
    const int32_t *targets, *next; /* the token after each place, and after each key */
    int places, keys, gap, window;
    float sharpness;
} PointerScores;

/* One optimizer update of `count` weights, a multiple of KERNEL_LANES. */
typedef struct {
    UpdateRule rule;
    float *weights, *first, *second; /* the rule's slots; unused ones may be NULL */
    const float *gradient;
    size_t count;
    float gradient_scale, gradient_limit; /* applied first, in this order */
    float keep;                           /* 1 - lr * weight decay */
    float rate, rate_of_gradient;         /* the learning rate with its bias corrections */
    float beta1, beta2, second_scale;
    float share1, share2; /* 1 - beta, rounded once */
    int rows, columns;    /* of the matrix, which Muon takes whole */
    bool rounds;          /* its products, to bfloat16 */
} Update;

typedef struct {
    const char *name;

    void (*multiply)(const Product *product);
    /* out (columns, rows) = in (rows, columns) */
    void (*transpose)(float *out, size_t ld_out, const float *in, size_t ld_in, int rows,
                      int columns);

    /* out (+)= in, both (rows, width) */
    void (*copy_rows)(float *out, size_t ld_out, const float *in, size_t ld_in, int rows, int width,
                      bool accumulate);
    /* out = a x + b y; out may be x or y. */
    void (*combine)(float *out, float a, const float *x, float b, const float *y, size_t count);
    double (*dot)(const float *x, const float *y, size_t count);
    /* out += x y, element by element */
    void (*add_products)(float *out, const float *x, const float *y, size_t count);
    /* out = x + y, all (rows, width) */
    void (*add_arrays)(float *out, size_t ld_out, const float *x, size_t ld_x, const float *y,
                       size_t ld_y, int rows, int width);
    /* Adds each column's sum to `sums`. */
    void (*sum_columns)(float *sums, const float *x, size_t ld, int rows, int width);
    /* On `count` elements from `first` on, where the mask starts. Returns the sum, or 0. */
    float (*blend)(const Blend *blend, size_t first, size_t count);

    /* Layer normalisation of (rows, width); out may be x. Without a gain it only standardises. */
    void (*norm)(float *out, const float *x, const float *gain, const float *bias, int rows,
                 int width);
    void (*norm_backward)(const NormGradient *gradient);

    void (*attention_softmax)(const HeadScores *scores);
    /* `content` comes in as the gradient of the weights. Hidden keys and distances get zeros. */
    void (*attention_softmax_backward)(const HeadScores *scores);

    /* Takes scale * x into the sum. */
    void (*exp_sum)(ExpSum *sum, const float *x, float scale, int count);
    /* out = factor exp(scale x - offset), plus `base` if that is not NULL; out may be either. */
    void (*exp_scaled)(float *out, const float *base, float factor, const float *x, float scale,
                       float offset, int count);

    /* Scales each row of (rows, width) to length 1, or leaves it 0; out may be x. */
    void (*unit_rows)(float *out, const float *x, int rows, int width);
    void (*pointer_sums)(const PointerScores *scores);

    void (*update)(const Update *update);

    const Bfloat16Products *bfloat16; /* for kernels_bfloat16() to hand out; or NULL */
} Kernels;

/* The widest path that this processor runs, or the one that PARXL_KERNELS names. Set before main.
 */
extern const Kernels *kernels;

/* The AVX-512 path's source over plain C, with bfloat16. Slow, and only ever chosen by name. */
extern const Kernels kernels_emulated;
/* Every path in this binary, from the least preferred to the most, then NULL. */
extern const Kernels *const kernel_paths[];
bool kernels_supported(const Kernels *path);

/* Those of the present path; NULL if it or the processor has none. */
const Bfloat16Products *kernels_bfloat16(void);
/* They are there, and this make of processor is known to run them faster than float32's. */
bool kernels_prefer_bfloat16(void);

/* Denormals are slow, and too small to matter. Returns the mode to give kernels_leave(). */
unsigned long kernels_enter(void);
void kernels_leave(unsigned long mode);

/* The product without its finishing steps, by OpenBLAS on the calling thread. */
void blas_multiply(const Product *product);
/* False for the serial build, whose callers blas_multiply() makes take turns, and under a limit on
 * the address space, where a call may never return. */
bool blas_is_dependable(void);
/* Whether that many threads can call it now, as long as nothing else is allocated. */
bool blas_has_room(int callers);

#endif
