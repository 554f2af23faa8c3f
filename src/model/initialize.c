/* A new model's weights: drawn, or taken over from another model. */
#include "parxl/model/model.h"

#include "parxl/base/random.h"
#include "parxl/model/cost.h"
#include "parxl/model/layout.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static double starting_deviation(const Tensor *tensor) {
    switch (tensor->role) {
    case ROLE_EMBEDDING:
        return 0.02;
    case ROLE_BLOCK_MATRIX:
    case ROLE_SOFTMAX_MATRIX:
        return 0.5 / sqrt(tensor->columns);
    default:
        return 0;
    }
}

/* Counts are raised by one, so that a token which training never saw stays possible. */
static double mass(const uint64_t *counts, int first, int size) {
    double sum = size;
    for (int id = first; id < first + size; id++)
        sum += (double)counts[id];
    return sum;
}

static void start_at_frequencies(Model *model, const uint64_t *counts) {
    const ModelLayout *layout = model->layout;
    double total = mass(counts, 0, model->shape.vocab_size);
    for (int i = 0; i <= layout->tails; i++) {
        const ClusterLayout *cluster = &layout->clusters[i];
        double whole = i ? mass(counts, cluster->first, cluster->size) : total;
        for (int j = 0; j < cluster->size; j++)
            model->weights[cluster->bias + j] =
                (float)log(mass(counts, cluster->first + j, 1) / whole);
        if (i > 0)
            model->weights[layout->gate_bias + i - 1] = (float)log(whole / total);
    }
}

static void lean_to_alternating(Model *model, float lead) {
    Setting_PATTERN letters;
    model_alternating_stack(letters, model->blocks);
    for (int block = 0; block < model->blocks; block++)
        model
            ->weights[model->layout->blocks[block].arch_logits + branch_of_letter(letters[block])] =
            lead;
}

void model_initialize(Model *model, const Settings *settings, const uint64_t *token_counts) {
    for (int i = 0; i < model->tensor_count; i++) {
        const Tensor *tensor = &model->tensors[i];
        uint64_t key = random_key(settings->seed, RANDOM_WEIGHTS, i);
        double deviation = starting_deviation(tensor);
        double mean =
            tensor->role == ROLE_LOG_TAU ? log(settings->tau_start) : tensor->role == ROLE_GAIN;
        for (size_t j = 0; j < tensor_size(tensor); j++)
            model->weights[tensor->offset + j] =
                (float)(deviation > 0 ? deviation * random_normal(key, j) : mean);
    }
    if (model->is_supernet)
        lean_to_alternating(model, (float)settings->arch_prior);
    if (token_counts && model->layout->has_softmax)
        start_at_frequencies(model, token_counts);
}

static bool starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* What serves one objective alone stays as it was drawn, unless the source had the same. */
static bool stays(const Tensor *tensor, const Model *source, bool same_labels) {
    if (starts_with(tensor->name, "classify."))
        return !same_labels;
    if (tensor->role == ROLE_FITTED)
        return starts_with(tensor->name, "ngrams.") || !source->layout->has_pointer;
    return source->shape.objective != OBJECTIVE_ELECTRA &&
           (starts_with(tensor->name, "generator.") || starts_with(tensor->name, "detect"));
}

bool model_inherit(Model *model, const Model *source, const char *letters, bool same_labels,
                   Error *error) {
    /* The source's block behind each of ours. */
    int origins[MAX_BLOCKS] = {0}, kept = 0;
    for (int from = 0; from < source->blocks; from++)
        if (model->is_supernet || letters[from] != '-')
            origins[kept++] = from;
    if (kept != model->blocks)
        return error_usage(error,
                           "the model to start from has %d blocks to pass on, not %d. Leave out "
                           "the flags that change its shape.",
                           kept, model->blocks);
    for (int i = 0; i < model->tensor_count; i++) {
        const Tensor *tensor = &model->tensors[i];
        char name[sizeof tensor->name + 16];
        if (stays(tensor, source, same_labels))
            continue;
        if (tensor->block < 0 || tensor->block >= model->blocks)
            snprintf(name, sizeof name, "%s", tensor->name);
        else
            snprintf(name, sizeof name, "blocks.%d%s", origins[tensor->block],
                     strchr(tensor->name + strlen("blocks."), '.'));
        const Tensor *origin = model_find(source, name);
        if (!origin || origin->rows != tensor->rows || origin->columns != tensor->columns)
            return error_usage(error,
                               "the model to start from has no %s of %d x %d. Leave out the flags "
                               "that change its shape.",
                               name, tensor->rows, tensor->columns);
        memcpy(model->weights + tensor->offset, source->weights + origin->offset,
               tensor_size(tensor) * sizeof(float));
    }
    return true;
}
