/* Where each layer's tensors lie: offsets in floats, into the weights and the gradients alike. */
#ifndef PARXL_MODEL_LAYOUT_H
#define PARXL_MODEL_LAYOUT_H

#include "parxl/model/model.h"

typedef struct {
    size_t gain, bias; /* (D) */
} NormLayout;

typedef struct {
    size_t q, kv, pos, out;             /* (D, D), but kv (2D, D) */
    size_t content_bias, position_bias; /* (H, D/H) */
} AttentionLayout;

typedef struct {
    size_t up, up_bias;     /* (F, D), (F) */
    size_t down, down_bias; /* (D, F), (D) */
} FeedForwardLayout;

typedef struct {
    bool has[BRANCH_COUNT]; /* all three in a stochastic block, else one */
    NormLayout norms[BRANCH_IDENTITY];
    AttentionLayout attention;
    FeedForwardLayout feed_forward;
    size_t arch_logits, log_tau;
} BlockLayout;

/* The ids from `first` on that one softmax scores. Tied, `weight` points into the embeddings. */
typedef struct {
    int first, size, width;
    bool is_projected;
    size_t proj, weight, bias; /* (width, D), (size, width), (size) */
} ClusterLayout;

struct ModelLayout {
    BlockLayout blocks[MAX_BLOCKS];
    NormLayout final_norm;
    int tails;
    ClusterLayout clusters[MAX_CUTOFFS + 1]; /* the head, then the tails */
    size_t gate, gate_bias;                  /* (tails, D), (tails): the head's last columns */
    size_t embeddings;                       /* (vocab_size, D), last of all */
    /* The part in which every pass leaves a gradient: all but untied embeddings. */
    size_t dense_size;
};

#endif
