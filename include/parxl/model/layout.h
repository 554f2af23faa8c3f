/* Where each layer's tensors lie: offsets in floats, into the weights and the gradients alike. */
#ifndef PARXL_MODEL_LAYOUT_H
#define PARXL_MODEL_LAYOUT_H

#include "parxl/model/model.h"

typedef struct {
    size_t gain, bias; /* (D) */
} NormLayout;

enum { MAX_BRANCH_TENSORS = 8 };

typedef struct {
    NormLayout norm;
    size_t tensors[MAX_BRANCH_TENSORS]; /* in the order of its BranchCode's */
} BranchLayout;

typedef struct {
    bool is_mixed;          /* it has the branches of a search, and weights to mix them by */
    bool has[BRANCH_COUNT]; /* else just one */
    bool remembers;         /* one of them reads the block's earlier inputs */
    BranchLayout branches[BRANCH_COUNT];
    size_t arch_logits, log_tau;
} BlockLayout;

/* The blocks from `first` up to `end`, which one trunk runs through. */
typedef struct {
    int first, end;
    NormLayout final_norm; /* under pre-norm */
} StackLayout;

/* The ids from `first` on that one softmax scores. Tied, `weight` points into the embeddings. */
typedef struct {
    int first, size, width;
    bool is_projected;
    size_t proj, weight, bias; /* (width, D), (size, width), (size) */
} ClusterLayout;

typedef struct {
    size_t weight, bias; /* (out, in), (out) */
} DenseLayout;

typedef struct {
    size_t spelling;       /* (vocab_size, NGRAM_SPELLING): each token's bytes, then zeros */
    size_t rarity, weight; /* (ngram_buckets), (ngram_buckets + 1, num_labels) */
    size_t encoder_share;  /* (1): the factor of the encoder's logits beside these */
} NgramLayout;

struct ModelLayout {
    BlockLayout blocks[MAX_BLOCKS];
    StackLayout stack;     /* the model's own, whose blocks come first */
    StackLayout generator; /* under electra, like the next two */
    DenseLayout detect_up, detect;
    DenseLayout classify; /* with labels */
    size_t segments;      /* (2, D), in an encoder */
    bool has_softmax;     /* all but a classifier */
    int tails;
    ClusterLayout clusters[MAX_CUTOFFS + 1]; /* the head, then the tails */
    size_t gate, gate_bias;                  /* (tails, D), (tails): the head's last columns */
    size_t embeddings;                       /* (vocab_size, D), the last that is learned */
    bool has_pointer;
    size_t pointer;             /* PointerNumbers */
    NgramLayout ngrams;         /* with ngram_buckets */
    bool has_sparse_embeddings; /* a language model's untied ones */
    /* The part in which every pass leaves a gradient: all but those, and the pointer. */
    size_t dense_size;
};

#endif
