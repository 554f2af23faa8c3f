/* The PAR Transformer-XL's shape and weights.
 * Letters: B rows, T segment length, M memory length, K = M + T, D d_model, H heads, F d_ffn. */
#ifndef PARXL_MODEL_MODEL_H
#define PARXL_MODEL_MODEL_H

#include "parxl/base/error.h"
#include "parxl/config/branch.h"
#include "parxl/config/settings.h"
#include "parxl/kernels/ops.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decides how a tensor is started, decayed and updated. */
typedef enum {
    ROLE_EMBEDDING,
    ROLE_BLOCK_MATRIX,
    ROLE_SOFTMAX_MATRIX, /* and those of the encoders' other heads */
    ROLE_GAIN,
    ROLE_BIAS,
    ROLE_ARCH_LOGITS,
    ROLE_LOG_TAU,
    ROLE_FITTED, /* apart from the steps: it has no gradient, and is not counted as a parameter */
} TensorRole;

typedef struct {
    char name[48];     /* as in a checkpoint: blocks.0.attn.q.weight */
    int rank;          /* 1 or 2 */
    int rows, columns; /* a vector has one row */
    size_t offset;     /* floats into the weights, and into any array laid out like them */
    TensorRole role;
    int block;     /* -1 outside the blocks */
    Branch branch; /* BRANCH_IDENTITY outside the branches */
} Tensor;

/* What the network's tensors and arithmetic depend on. The fields are those of Settings. */
typedef struct {
    int vocab_size, d_model, num_heads, d_ffn, num_layers;
    int seq_len, mem_len; /* the context that it learns with */
    NormKind norm;
    bool tie_embeddings, tau_is_trainable;
    IntList cutoffs, proj_dims;
    Setting_PATTERN architecture;
    ObjectiveKind objective;
    int num_labels;
    Setting_PATTERN generator_architecture;
    int pointer_len, ngram_buckets;
} ModelShape;

/* `settings` must be resolved: vocab_size and cutoffs as numbers, the architecture spelled out. */
ModelShape model_shape(const Settings *settings);

typedef struct ModelLayout ModelLayout;
typedef struct PackedWeights PackedWeights;

typedef struct {
    ModelShape shape;
    int blocks;       /* identity blocks of a fixed stack are not counted */
    int all_blocks;   /* with those of ELECTRA's generator, which come after them */
    bool is_supernet; /* it has stochastic blocks */
    int tensor_count;
    Tensor *tensors;
    size_t parameters;   /* the elements of the tensors that it learns */
    size_t size;         /* floats in `weights`: the parameters and the padding that aligns them */
    float *weights;      /* NULL in a model made by model_describe() */
    bool is_view;        /* the weights are another model's */
    ModelLayout *layout; /* for the layers */
    const Ops *ops;      /* the CPU's, but in an engine's view of the model */
    /* The layers read this copy of the weights where there is one: see precision.h. */
    const PackedWeights *packed;
    void *packed_storage; /* if the model owns it */
} Model;

Model *model_create(ModelShape shape, Error *error);   /* zero weights */
Model *model_describe(ModelShape shape, Error *error); /* no weights: for sizes and costs */
/* A supernet's branches of these letters as a fixed stack, for reading and writing its tensors but
 * not for running. It borrows the supernet's weights. */
Model *model_view_stack(const Model *supernet, const char *letters, Error *error);
void model_free(Model *model);

/* Seeded starting weights. `token_counts` (vocab_size, by the model's ids) starts the softmax
 * biases at the log frequencies, and may be NULL. */
void model_initialize(Model *model, const Settings *settings, const uint64_t *token_counts);
/* Copies every weight from `source`, and fails if one has no counterpart there. A fixed stack
 * takes, from a supernet, the branches of `letters` in order: a letter for each of the source's
 * blocks. An encoder keeps its own generator and heads where the source has none like them, so
 * initialize it first; the head on the labels is copied only if they are the same labels. */
bool model_inherit(Model *model, const Model *source, const char *letters, bool same_labels,
                   Error *error);

const Tensor *model_find(const Model *model, const char *name); /* or NULL */
size_t tensor_size(const Tensor *tensor);
/* One of the 2-D weights, as against a bias, a gain or an architecture parameter. */
bool tensor_is_matrix(const Tensor *tensor);
/* Beside a remote device, the host keeps what routes a batch, and what is fitted. */
bool tensor_is_on_host(const Tensor *tensor, const Ops *ops);
bool model_is_finite(const Model *model);

/* softmax(arch_logits); a fixed block has 1 for its kind. */
void model_mixture(float mixture[BRANCH_COUNT], const Model *model, int block);
/* The blocks of a supernet that have yet to settle on one branch. */
int model_open_blocks(const Model *model);
/* The most likely letters, as "sf-f"; `letters` holds blocks + 1 bytes. */
void model_architecture(char *letters, const Model *model);
#endif
