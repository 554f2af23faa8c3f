/* The one place that gives tensors their names, shapes and offsets. */
#include "parxl/model/model.h"

#include "parxl/base/memory.h"
#include "parxl/kernels/kernels.h"
#include "parxl/model/layout.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TENSORS_A_BLOCK = 16, TENSORS_A_CLUSTER = 3, OTHER_TENSORS = 5, VECTOR = 0 };

/* Where the next tensors belong. */
typedef struct {
    Model *model;
    char prefix[24];
    int block;
    Branch branch;
} Scope;

static size_t add(Scope *scope, const char *name, TensorRole role, int rows, int columns) {
    Model *model = scope->model;
    Tensor *tensor = &model->tensors[model->tensor_count++];
    *tensor = (Tensor){.rank = rows == VECTOR ? 1 : 2,
                       .rows = MAX(rows, 1),
                       .columns = columns,
                       .offset = model->size,
                       .role = role,
                       .block = scope->block,
                       .branch = scope->branch};
    snprintf(tensor->name, sizeof tensor->name, "%s%s", scope->prefix, name);
    model->parameters += tensor_size(tensor);
    model->size += ROUND_UP(tensor_size(tensor), KERNEL_LANES);
    return tensor->offset;
}

static NormLayout add_norm(Scope *scope, const char *gain, const char *bias) {
    int d = scope->model->settings.d_model;
    size_t first = add(scope, gain, ROLE_GAIN, VECTOR, d);
    return (NormLayout){first, add(scope, bias, ROLE_BIAS, VECTOR, d)};
}

static void add_attention(Scope *scope, BlockLayout *block) {
    int d = scope->model->settings.d_model, heads = scope->model->settings.num_heads;
    AttentionLayout *at = &block->attention;
    scope->branch = BRANCH_ATTENTION;
    block->norms[scope->branch] = add_norm(scope, "attn.norm.weight", "attn.norm.bias");
    at->q = add(scope, "attn.q.weight", ROLE_BLOCK_MATRIX, d, d);
    at->kv = add(scope, "attn.kv.weight", ROLE_BLOCK_MATRIX, 2 * d, d);
    at->pos = add(scope, "attn.pos.weight", ROLE_BLOCK_MATRIX, d, d);
    at->out = add(scope, "attn.out.weight", ROLE_BLOCK_MATRIX, d, d);
    at->content_bias = add(scope, "attn.content_bias", ROLE_BIAS, heads, d / heads);
    at->position_bias = add(scope, "attn.position_bias", ROLE_BIAS, heads, d / heads);
}

static void add_feed_forward(Scope *scope, BlockLayout *block) {
    int d = scope->model->settings.d_model, f = scope->model->settings.d_ffn;
    FeedForwardLayout *at = &block->feed_forward;
    scope->branch = BRANCH_FEED_FORWARD;
    block->norms[scope->branch] = add_norm(scope, "ffn.norm.weight", "ffn.norm.bias");
    at->up = add(scope, "ffn.up.weight", ROLE_BLOCK_MATRIX, f, d);
    at->up_bias = add(scope, "ffn.up.bias", ROLE_BIAS, VECTOR, f);
    at->down = add(scope, "ffn.down.weight", ROLE_BLOCK_MATRIX, d, f);
    at->down_bias = add(scope, "ffn.down.bias", ROLE_BIAS, VECTOR, d);
}

/* `kind` is s, f, or ? for a stochastic block. */
static void add_block(Model *model, char kind) {
    Scope scope = {.model = model, .block = model->blocks++, .branch = BRANCH_IDENTITY};
    BlockLayout *block = &model->layout->blocks[scope.block];
    snprintf(scope.prefix, sizeof scope.prefix, "blocks.%d.", scope.block);
    *block = (BlockLayout){.has = {kind != 'f', kind != 's', kind == '?'}};
    if (kind == '?') {
        model->is_supernet = true;
        block->arch_logits = add(&scope, "arch_logits", ROLE_ARCH_LOGITS, VECTOR, BRANCH_COUNT);
        if (model->settings.tau_is_trainable)
            block->log_tau = add(&scope, "log_tau", ROLE_LOG_TAU, VECTOR, 1);
    }
    if (block->has[BRANCH_ATTENTION])
        add_attention(&scope, block);
    if (block->has[BRANCH_FEED_FORWARD])
        add_feed_forward(&scope, block);
}

static void add_cluster(Model *model, int index) {
    const Settings *s = &model->settings;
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

static void add_tensors(Model *model) {
    const Settings *s = &model->settings;
    ModelLayout *layout = model->layout;
    Scope top = {model, "", -1, BRANCH_IDENTITY};
    for (const char *kind = s->architecture; *kind; kind++)
        if (*kind != '-')
            add_block(model, *kind);
    for (int i = 0; !s->architecture[0] && i < s->num_layers; i++)
        add_block(model, '?');
    if (s->norm == NORM_PRE)
        layout->final_norm = add_norm(&top, "final_norm.weight", "final_norm.bias");
    layout->tails = s->cutoffs.count;
    for (int i = 0; i <= layout->tails; i++)
        add_cluster(model, i);
    if (layout->tails) {
        layout->gate =
            add(&top, "softmax.gate.weight", ROLE_SOFTMAX_MATRIX, layout->tails, s->d_model);
        layout->gate_bias = add(&top, "softmax.gate.bias", ROLE_BIAS, VECTOR, layout->tails);
    }
    layout->embeddings = add(&top, "embed.weight", ROLE_EMBEDDING, s->vocab_size, s->d_model);
    layout->dense_size = s->tie_embeddings ? model->size : layout->embeddings;
    for (int i = 0; s->tie_embeddings && i <= layout->tails; i++)
        layout->clusters[i].weight =
            layout->embeddings + (size_t)layout->clusters[i].first * s->d_model;
}

/* Settings may come from a file, so the layers' assumptions are checked here. */
static bool is_resolved(const Settings *s) {
    bool ok = s->vocab_size > 0 && s->d_model % 2 == 0 && s->d_model % s->num_heads == 0 &&
              !s->cutoffs.is_auto;
    for (int i = 0; i < s->cutoffs.count; i++) {
        int next = i + 1 < s->cutoffs.count ? s->cutoffs.values[i + 1] : s->vocab_size;
        ok = ok && s->cutoffs.values[i] < next && (s->tie_embeddings || i < s->proj_dims.count);
    }
    return ok;
}

Model *model_describe(const Settings *settings, Error *error) {
    if (!is_resolved(settings)) {
        error_set(error, "vocab_size, cutoffs, proj_dims, d_model and num_heads do not describe a "
                         "model together. Check these settings.");
        return NULL;
    }
    size_t blocks = MAX(strlen(settings->architecture), (size_t)settings->num_layers);
    size_t tensors = blocks * TENSORS_A_BLOCK + (size_t)(MAX_CUTOFFS + 1) * TENSORS_A_CLUSTER;
    Model *model = memory_array(1, sizeof *model);
    if (!model || !(model->layout = memory_array(1, sizeof *model->layout)) ||
        !(model->tensors = memory_array(tensors + OTHER_TENSORS, sizeof(Tensor)))) {
        model_free(model);
        error_out_of_memory(error, "the model");
        return NULL;
    }
    model->settings = *settings;
    add_tensors(model);
    return model;
}

Model *model_create(const Settings *settings, Error *error) {
    Model *model = model_describe(settings, error);
    if (model && !(model->weights = memory_array(model->size, sizeof(float)))) {
        model_free(model);
        error_out_of_memory(error, "the model's weights");
        return NULL;
    }
    return model;
}

void model_free(Model *model) {
    if (model) {
        free(model->weights);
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

bool model_is_finite(const Model *model) {
    for (size_t i = 0; i < model->size; i++)
        if (!isfinite(model->weights[i]))
            return false;
    return true;
}
