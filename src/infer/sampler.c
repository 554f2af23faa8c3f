/* Most of a large vocabulary's weights lie in tails that a draw seldom needs, so a tail is scored
 * only when its gate shows that it could change the outcome. The draws are exact all the same. */
#include "parxl/infer/sampler.h"

#include "parxl/base/random.h"
#include "parxl/model/decoder.h"
#include "parxl/model/layout.h"
#include "parxl/model/softmax.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    float weight;
    int32_t id;
} Candidate;

struct Sampler {
    Arena arena;
    Decoder decoder;
    const float *hidden;
    uint64_t fed;
    int scored; /* a bit for each cluster whose log-probabilities are up to date */
    float gates[MAX_CUTOFFS + 1]; /* each tail's log-probability */
    float *log_probabilities, *weights, *projected;
    Candidate *heap;
};

static void lay_out(Sampler *g, const Model *model, int window) {
    size_t vocabulary = model->shape.vocab_size;
    decoder_lay_out(&g->decoder, &g->arena, model, window);
    g->log_probabilities = arena_take(&g->arena, vocabulary, sizeof(float));
    g->weights = arena_take(&g->arena, vocabulary, sizeof(float));
    g->projected = arena_take(&g->arena, MAX_WIDTH, sizeof(float));
    g->heap = arena_take(&g->arena, vocabulary, sizeof(Candidate));
}

Sampler *sampler_create(const Model *model, int window, Error *error) {
    Sampler *sampler = memory_array(1, sizeof *sampler);
    if (sampler)
        lay_out(sampler, model, window);
    if (!sampler || !arena_commit(&sampler->arena)) {
        free(sampler);
        error_out_of_memory(error, "generating text");
        return NULL;
    }
    lay_out(sampler, model, window);
    return sampler;
}

void sampler_free(Sampler *sampler) {
    if (sampler)
        free(sampler->arena.base);
    free(sampler);
}

void sampler_feed(Sampler *sampler, int32_t token) {
    unsigned long mode = kernels_enter();
    sampler->hidden = decoder_feed(&sampler->decoder, &token, 1);
    sampler->fed++;
    sampler->scored = 0;
    kernels_leave(mode);
}

/* The head must be scored before any tail. */
static const ClusterLayout *score_cluster(Sampler *g, int cluster) {
    const Model *model = g->decoder.model;
    const ClusterLayout *at = &model->layout->clusters[cluster];
    float *own = g->log_probabilities + at->first;
    if (g->scored >> cluster & 1)
        return at;
    g->scored |= 1 << cluster;
    softmax_cluster_log_probabilities(own, g->projected, model, cluster, g->hidden);
    if (cluster == 0)
        memcpy(g->gates + 1, own + at->size, model->layout->tails * sizeof(float));
    for (int i = 0; cluster > 0 && i < at->size; i++)
        own[i] += g->gates[cluster];
    return at;
}

const float *sampler_log_probabilities(Sampler *sampler) {
    for (int cluster = 0; cluster <= sampler->decoder.model->layout->tails; cluster++)
        score_cluster(sampler, cluster);
    return sampler->log_probabilities;
}

static int32_t likeliest(Sampler *g) {
    const float *scores = g->log_probabilities;
    int32_t best = 0;
    for (int cluster = 0; cluster <= g->decoder.model->layout->tails; cluster++) {
        if (cluster > 0 && g->gates[cluster] <= scores[best])
            continue;
        const ClusterLayout *at = score_cluster(g, cluster);
        for (int32_t id = at->first; id < at->first + at->size; id++)
            best = scores[id] > scores[best] ? id : best;
    }
    return best;
}

/* Fills the cluster's weights, (p / e^peak)^sharpness, and returns their sum. */
static double weigh_cluster(Sampler *g, int cluster, float peak, float sharpness) {
    const ClusterLayout *at = score_cluster(g, cluster);
    float *weights = g->weights + at->first;
    double sum = 0;
    for (int i = 0; i < at->size; i++)
        weights[i] = g->log_probabilities[at->first + i] - peak;
    kernels->exp_scaled(weights, NULL, 1, weights, sharpness, 0, at->size);
    for (int i = 0; i < at->size; i++)
        sum += weights[i];
    return sum;
}

/* Rejection sampling: up to temperature 1 a tail's weights sum to at most its gate's weight, which
 * stands in for them until a draw lands on it. */
static int32_t draw_from_all(Sampler *g, float peak, float sharpness, uint64_t key) {
    const ModelLayout *layout = g->decoder.model->layout;
    double masses[MAX_CUTOFFS + 1] = {0};
    bool is_weighed[MAX_CUTOFFS + 1] = {0};
    for (int i = 0; i <= layout->tails; i++) {
        is_weighed[i] = i == 0 || sharpness < 1 || g->gates[i] > peak;
        masses[i] = is_weighed[i] ? weigh_cluster(g, i, peak, sharpness)
                                  : exp((double)(g->gates[i] - peak) * sharpness);
    }
    for (uint64_t attempt = 0;; attempt++) {
        double total = 0;
        for (int i = 0; i <= layout->tails; i++)
            total += masses[i];
        double left = random_uniform(key, attempt) * total;
        int cluster = 0;
        while (cluster < layout->tails && left >= masses[cluster])
            left -= masses[cluster++];
        if (!is_weighed[cluster]) {
            is_weighed[cluster] = true;
            masses[cluster] = weigh_cluster(g, cluster, peak, sharpness);
            if (left >= masses[cluster])
                continue;
        }
        const ClusterLayout *at = &layout->clusters[cluster];
        int32_t id = at->first;
        while (id + 1 < at->first + at->size && left >= g->weights[id])
            left -= g->weights[id++];
        return id;
    }
}

static void sift_down(Candidate *heap, int size, int at) {
    Candidate moving = heap[at];
    for (int child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1].weight > heap[child].weight;
        if (!(heap[child].weight > moving.weight))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Moves the heap's heaviest to just past its new end, and returns its weight. */
static double pop(Candidate *heap, int size) {
    Candidate top = heap[0];
    heap[0] = heap[size - 1];
    sift_down(heap, size - 1, 0);
    heap[size - 1] = top;
    return top.weight;
}

/* top_k first; then top_p, of what that leaves. */
static int32_t draw_from_top(Sampler *g, const Sampling *sampling, float peak, float sharpness,
                             uint64_t key) {
    int size = g->decoder.model->shape.vocab_size, popped = 0, kept = 0;
    double total = 0, mass = 0;
    for (int i = 0; i <= g->decoder.model->layout->tails; i++)
        total += weigh_cluster(g, i, peak, sharpness);
    for (int32_t id = 0; id < size; id++)
        g->heap[id] = (Candidate){g->weights[id], id};
    for (int at = size / 2 - 1; at >= 0; at--)
        sift_down(g->heap, size, at);
    int limit = sampling->top_k > 0 ? MIN(sampling->top_k, size) : size;
    if (limit < size)
        for (total = 0; popped < limit; popped++)
            total += pop(g->heap, size - popped);
    do
        mass += kept < popped ? g->heap[size - 1 - kept].weight : pop(g->heap, size - popped++);
    while (++kept < limit && mass < sampling->top_p * total);
    double left = random_uniform(key, 0) * mass;
    const Candidate *chosen = &g->heap[size - 1];
    for (; --kept > 0 && left >= chosen->weight; chosen--)
        left -= chosen->weight;
    return chosen->id;
}

int32_t sampler_draw(Sampler *sampler, const Sampling *sampling) {
    unsigned long mode = kernels_enter();
    int32_t token = likeliest(sampler);
    if (sampling->temperature > 0) {
        uint64_t key = random_key(sampling->seed, RANDOM_GENERATION, sampler->fed);
        float peak = sampler->log_probabilities[token];
        float sharpness = (float)fmin(1 / sampling->temperature, 1e30);
        token = sampling->top_k > 0 || sampling->top_p < 1
                    ? draw_from_top(sampler, sampling, peak, sharpness, key)
                    : draw_from_all(sampler, peak, sharpness, key);
    }
    kernels_leave(mode);
    return token;
}
