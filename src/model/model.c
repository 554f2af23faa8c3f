/* The one place that gives tensors their names, shapes and offsets. */
#include "parxl/model/model.h"

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/branch.h"
#include "parxl/model/ngrams.h"
#include "parxl/model/pointer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where the next tensors belong. */
typedef struct {
    Model *model;
    char prefix[32];
    int block;
    Branch branch;
} Scope;

/* Without room for the tensors, it only counts them. */
static size_t add(Scope *scope, const char *name, TensorRole role, int rows, int columns) {
    Model *model = scope->model;
    Tensor counted, *tensor = model->tensors ? &model->tensors[model->tensor_count] : &counted;
    model->tensor_count++;
    *tensor = (Tensor){.rank = rows == VECTOR ? 1 : 2,
                       .rows = MAX(rows, 1),
                       .columns = columns,
                       .offset = model->size,
                       .role = role,
                       .block = scope->block,
                       .branch = scope->branch};
    snprintf(tensor->name, sizeof tensor->name, "%s%s", scope->prefix, name);
    model->parameters += role == ROLE_FITTED ? 0 : tensor_size(tensor);
    model->size += ROUND_UP(tensor_size(tensor), KERNEL_LANES);
    return tensor->offset;
}

static NormLayout add_norm(Scope *scope, const char *gain, const char *bias) {
    int d = scope->model->shape.d_model;
    size_t first = add(scope, gain, ROLE_GAIN, VECTOR, d);
    return (NormLayout){first, add(scope, bias, ROLE_BIAS, VECTOR, d)};
}

static void add_branch(Scope scope, BlockLayout *block, Branch branch) {
    const BranchCode *code = BRANCH_CODES[branch];
    BranchLayout *at = &block->branches[branch];
    BranchTensors tensors = code->tensors(&scope.model->shape);
    scope.branch = branch;
    size_t used = strlen(scope.prefix);
    snprintf(scope.prefix + used, sizeof scope.prefix - used, "%s", code->prefix);
    block->remembers |= code->remembers;
    at->norm = add_norm(&scope, "norm.weight", "norm.bias");
    for (int i = 0; i < MAX_BRANCH_TENSORS && tensors.list[i].name; i++)
        at->tensors[i] = add(&scope, tensors.list[i].name, tensors.list[i].role,
                             tensors.list[i].rows, tensors.list[i].columns);
}

/* Of one kind, or for BRANCH_COUNT of all that a search mixes. */
static void add_block(Scope scope, StackLayout *stack, Branch kind) {
    size_t used = strlen(scope.prefix);
    snprintf(scope.prefix + used, sizeof scope.prefix - used, "blocks.%d.",
             stack->end - stack->first);
    scope.block = stack->end++;
    BlockLayout *block = &scope.model->layout->blocks[scope.block];
    *block = (BlockLayout){.is_mixed = kind == BRANCH_COUNT};
    if (block->is_mixed)
        block->arch_logits =
            add(&scope, "arch_logits", ROLE_ARCH_LOGITS, VECTOR, BRANCHES_SEARCHED);
    if (block->is_mixed && scope.model->shape.tau_is_trainable)
        block->log_tau = add(&scope, "log_tau", ROLE_LOG_TAU, VECTOR, 1);
    for (Branch branch = 0; branch < BRANCH_COUNT; branch++) {
        block->has[branch] = block->is_mixed ? (int)branch < BRANCHES_SEARCHED : branch == kind;
        if (block->has[branch] && branch_computes(branch))
            add_branch(scope, block, branch);
    }
}

/* The letters' blocks, or without letters `mixed` blocks to search over, from block `first` on. */
static StackLayout add_stack(Scope scope, int first, const char *letters, int mixed) {
    StackLayout stack = {.first = first, .end = first};
    for (const char *letter = letters; *letter; letter++)
        if (branch_computes(branch_of_letter(*letter)))
            add_block(scope, &stack, branch_of_letter(*letter));
    for (int i = 0; !letters[0] && i < mixed; i++)
        add_block(scope, &stack, BRANCH_COUNT);
    if (scope.model->shape.norm == NORM_PRE)
        stack.final_norm = add_norm(&scope, "final_norm.weight", "final_norm.bias");
    return stack;
}

static void add_cluster(Model *model, int index) {
    const ModelShape *s = &model->shape;
    Scope scope = {model, "softmax.head.", -1, BRANCH_IDENTITY};
    ClusterLayout *at = &model->layout->clusters[index];
    if (index > 0)
        snprintf(scope.prefix, sizeof scope.prefix, "softmax.tails.%d.", (index - 1) % MAX_CUTOFFS);
    at->first = index ? s->cutoffs.values[index - 1] : 0;
    at->size = (index < s->cutoffs.count ? s->cutoffs.values[index] : s->vocab_size) - at->first;
    at->is_projected = index > 0 && !s->tie_embeddings;
    at->width = at->is_projected ? s->proj_dims.values[index - 1] : s->d_model;
    if (at->is_projected)
        at->proj = add(&scope, "proj", ROLE_SOFTMAX_MATRIX, at->width, s->d_model);
    if (!s->tie_embeddings)
        at->weight = add(&scope, "weight", ROLE_SOFTMAX_MATRIX, at->size, at->width);
    at->bias = add(&scope, "bias", ROLE_BIAS, VECTOR, at->size);
}

static DenseLayout add_dense(Model *model, const char *name, int out) {
    Scope scope = {model, "", -1, BRANCH_IDENTITY};
    snprintf(scope.prefix, sizeof scope.prefix, "%s.", name);
    size_t weight = add(&scope, "weight", ROLE_SOFTMAX_MATRIX, out, model->shape.d_model);
    return (DenseLayout){weight, add(&scope, "bias", ROLE_BIAS, VECTOR, out)};
}

static void add_encoder_tensors(Scope top, ModelLayout *layout) {
    Model *model = top.model;
    const ModelShape *s = &model->shape;
    layout->segments = add(&top, "segment.weight", ROLE_EMBEDDING, 2, s->d_model);
    if (s->objective == OBJECTIVE_ELECTRA) {
        layout->generator = add_stack((Scope){model, "generator.", -1, BRANCH_IDENTITY},
                                      model->blocks, s->generator_architecture, 0);
        model->all_blocks = layout->generator.end;
        layout->detect_up = add_dense(model, "detect_up", s->d_model);
        layout->detect = add_dense(model, "detect", 1);
    }
    if (s->num_labels)
        layout->classify = add_dense(model, "classify", s->num_labels);
}

static void add_ngrams(Scope top, NgramLayout *at) {
    const ModelShape *s = &top.model->shape;
    at->spelling = add(&top, "ngrams.spelling", ROLE_FITTED, s->vocab_size, NGRAM_SPELLING);
    at->rarity = add(&top, "ngrams.rarity", ROLE_FITTED, VECTOR, s->ngram_buckets);
    at->weight = add(&top, "ngrams.weight", ROLE_FITTED, s->ngram_buckets + 1, s->num_labels);
    at->encoder_share = add(&top, "ngrams.encoder_share", ROLE_FITTED, VECTOR, 1);
}

static void add_tensors(Model *model, ModelLayout *layout) {
    const ModelShape *s = &model->shape;
    Scope top = {model, "", -1, BRANCH_IDENTITY};
    model->tensor_count = 0;
    model->parameters = model->size = 0;
    layout->stack = add_stack(top, 0, s->architecture, s->num_layers);
    model->blocks = model->all_blocks = layout->stack.end;
    model->is_supernet = layout->blocks[0].is_mixed;
    if (OBJECTIVE_TRAITS[s->objective].reads_rows)
        add_encoder_tensors(top, layout);
    layout->has_softmax = s->objective != OBJECTIVE_CLASSIFY;
    layout->tails = layout->has_softmax ? s->cutoffs.count : 0;
    for (int i = 0; layout->has_softmax && i <= layout->tails; i++)
        add_cluster(model, i);
    if (layout->tails) {
        layout->gate =
            add(&top, "softmax.gate.weight", ROLE_SOFTMAX_MATRIX, layout->tails, s->d_model);
        layout->gate_bias = add(&top, "softmax.gate.bias", ROLE_BIAS, VECTOR, layout->tails);
    }
    layout->embeddings = add(&top, "embed.weight", ROLE_EMBEDDING, s->vocab_size, s->d_model);
    layout->has_sparse_embeddings =
        !s->tie_embeddings && !OBJECTIVE_TRAITS[s->objective].reads_rows;
    layout->dense_size = layout->has_sparse_embeddings ? layout->embeddings : model->size;
    layout->has_pointer = s->pointer_len > 0;
    if (layout->has_pointer)
        layout->pointer = add(&top, "pointer.numbers", ROLE_FITTED, VECTOR,
                              sizeof(PointerNumbers) / sizeof(float));
    if (s->ngram_buckets)
        add_ngrams(top, &layout->ngrams);
    for (int i = 0; s->tie_embeddings && i <= layout->tails; i++)
        layout->clusters[i].weight =
            layout->embeddings + (size_t)layout->clusters[i].first * s->d_model;
}

/* A shape may come from a file, so the layers' assumptions are checked here. */
static bool is_resolved(const ModelShape *s) {
    bool ok = s->vocab_size > 0 && s->d_model % 2 == 0 && s->d_model % s->num_heads == 0 &&
              !s->cutoffs.is_auto;
    for (int i = 0; i < s->cutoffs.count; i++) {
        int next = i + 1 < s->cutoffs.count ? s->cutoffs.values[i + 1] : s->vocab_size;
        ok = ok && s->cutoffs.values[i] < next && (s->tie_embeddings || i < s->proj_dims.count);
    }
    return ok;
}

static bool check_encoder(const ModelShape *s, Error *error) {
    Setting_PATTERN generator;
    branch_drop_identity(generator, s->generator_architecture);
    if (s->objective == OBJECTIVE_ELECTRA && s->num_layers + strlen(generator) > MAX_BLOCKS)
        return error_usage(error,
                           "the stack and its generator have over %d blocks together. Shorten "
                           "--generator_architecture, or the stack.",
                           MAX_BLOCKS);
    bool may_have_none = s->objective != OBJECTIVE_CLASSIFY;
    bool may_have_some = s->objective == OBJECTIVE_CLASSIFY || s->objective == OBJECTIVE_MLM;
    return (s->num_labels ? may_have_some : may_have_none) ||
           error_set(error, "num_labels=%d does not go with this objective. Check these settings.",
                     s->num_labels);
}

ModelShape model_shape(const Settings *s) {
    ModelShape shape = {s->vocab_size,
                        s->d_model,
                        s->num_heads,
                        s->d_ffn,
                        s->num_layers,
                        s->seq_len,
                        s->mem_len,
                        s->norm,
                        s->tie_embeddings,
                        s->tau_is_trainable,
                        s->cutoffs,
                        s->proj_dims,
                        .objective = s->objective,
                        .num_labels = s->num_labels,
                        .pointer_len =
                            OBJECTIVE_TRAITS[s->objective].reads_rows ? 0 : s->pointer_len};
    shape.ngram_buckets = objective_traits(s)->predicts_labels ? ROUND_UP(s->ngram_buckets, 2) : 0;
    memcpy(shape.generator_architecture, s->generator_architecture, sizeof shape.architecture);
    memcpy(shape.architecture, s->architecture, sizeof shape.architecture);
    return shape;
}

Model *model_describe(ModelShape shape, Error *error) {
    if (!is_resolved(&shape)) {
        error_set(error, "vocab_size, cutoffs, proj_dims, d_model and num_heads do not describe a "
                         "model together. Check these settings.");
        return NULL;
    }
    if (!check_encoder(&shape, error))
        return NULL;
    Model *model = memory_array(1, sizeof *model);
    ModelLayout *layout = model ? memory_array(1, sizeof *layout) : NULL;
    if (layout) {
        *model = (Model){.shape = shape, .layout = layout, .ops = &cpu_ops};
        add_tensors(model, layout);
        model->tensors = memory_array(model->tensor_count, sizeof(Tensor));
    }
    if (!layout || !model->tensors) {
        model_free(model);
        error_out_of_memory(error, "the model");
        return NULL;
    }
    add_tensors(model, layout);
    return model;
}

Model *model_create(ModelShape shape, Error *error) {
    Model *model = model_describe(shape, error);
    if (model && !(model->weights = memory_array(model->size, sizeof(float)))) {
        model_free(model);
        error_out_of_memory(error, "the model's weights");
        return NULL;
    }
    return model;
}

/* The stack's tensors come in the order of the supernet's. */
Model *model_view_stack(const Model *supernet, const char *letters, Error *error) {
    ModelShape shape = supernet->shape;
    snprintf(shape.architecture, sizeof shape.architecture, "%s", letters);
    Model *stack = model_describe(shape, error);
    if (!stack)
        return NULL;
    stack->is_view = true;
    stack->weights = supernet->weights;
    Tensor *next = stack->tensors;
    for (const Tensor *t = supernet->tensors; t < supernet->tensors + supernet->tensor_count; t++)
        if (t->block < 0 || t->block >= supernet->blocks ||
            (t->branch != BRANCH_IDENTITY && t->branch == branch_of_letter(letters[t->block])))
            next++->offset = t->offset;
    return stack;
}

void model_free(Model *model) {
    if (model) {
        free(model->is_view ? NULL : model->weights);
        free(model->packed_storage);
        free(model->tensors);
        free(model->layout);
    }
    free(model);
}

const Tensor *model_find(const Model *model, const char *name) {
    for (int i = 0; i < model->tensor_count; i++)
        if (strcmp(model->tensors[i].name, name) == 0)
            return &model->tensors[i];
    return NULL;
}

size_t tensor_size(const Tensor *tensor) {
    return (size_t)tensor->rows * (size_t)tensor->columns;
}

bool tensor_is_matrix(const Tensor *tensor) {
    return tensor->role == ROLE_EMBEDDING || tensor->role == ROLE_BLOCK_MATRIX ||
           tensor->role == ROLE_SOFTMAX_MATRIX;
}

bool tensor_is_on_host(const Tensor *tensor, const Ops *ops) {
    return !ops->is_remote || tensor->role == ROLE_ARCH_LOGITS || tensor->role == ROLE_LOG_TAU ||
           tensor->role == ROLE_FITTED;
}

bool model_is_finite(const Model *model) {
    for (size_t i = 0; i < model->size; i++)
        if (!isfinite(model->weights[i]))
            return false;
    return true;
}
