/* The softmaxes of attention and of the vocabulary, for one path. */
#ifndef PARXL_KERNELS_SOFTMAX_H
#define PARXL_KERNELS_SOFTMAX_H

#include "vector.h"

/* Transformer-XL's relative shift is only where each row's position scores are read from. Every
 * stage goes over all the queries, so that their reductions overlap. */
static void attention_softmax(const HeadScores *s) {
    float peaks[KERNEL_LANES], sums[KERNEL_LANES];
    for (int i = 0; i < s->queries; i++) {
        float *content = s->content + (size_t)i * s->ld;
        const float *position = s->position + (size_t)i * s->ld + (s->shift - i);
        Vec peak = splat(-INFINITY);
        for (int at = 0; at < s->visible + i; at += LANES) {
            Vec score = (load(content + at, LANES) + load(position + at, LANES)) * s->scale;
            score = first_lanes(score, s->visible + i - at, -INFINITY);
            store(content + at, score, LANES);
            peak = vec_max(peak, score);
        }
        peaks[i] = lanes_max(peak);
    }
    for (int i = 0; i < s->queries; i++) {
        float *content = s->content + (size_t)i * s->ld;
        Vec sum = {0};
        for (int at = 0; at < s->visible + i; at += LANES) {
            Vec weight = vec_exp(load(content + at, LANES) - peaks[i]);
            store(content + at, weight, LANES);
            sum += weight;
        }
        sums[i] = lanes_sum(sum);
    }
    for (int i = 0; i < s->queries; i++)
        for (int at = 0; at < s->width; at += LANES) {
            Vec weight = load(s->content + (size_t)i * s->ld + at, LANES) * (1 / sums[i]);
            store(s->weights + (size_t)i * s->ld + at, first_lanes(weight, s->visible + i - at, 0),
                  LANES);
        }
}

static void attention_softmax_backward(const HeadScores *s) {
    float means[KERNEL_LANES];
    for (int i = 0; i < s->queries; i++) {
        const float *weights = s->weights + (size_t)i * s->ld;
        const float *content = s->content + (size_t)i * s->ld;
        Vec sum = {0};
        for (int at = 0; at < s->visible + i; at += LANES)
            sum += load(weights + at, LANES) * load(content + at, LANES);
        means[i] = lanes_sum(sum);
    }
    for (int i = 0; i < s->queries; i++) {
        const float *weights = s->weights + (size_t)i * s->ld;
        float *content = s->content + (size_t)i * s->ld,
              *position = s->position + (size_t)i * s->ld;
        for (int at = 0; at < s->shift - i; at += LANES)
            store(position + at, splat(0), LANES);
        for (int at = 0; at < s->width; at += LANES) {
            Vec d_score =
                load(weights + at, LANES) * (load(content + at, LANES) - means[i]) * s->scale;
            store(content + at, d_score, LANES);
            if (at < s->visible + i)
                store(position + (s->shift - i) + at, d_score, LANES);
        }
    }
}

static void exp_sum(ExpSum *sum, const float *x, float scale, int count) {
    Vec peak = splat(sum->max), total = {0};
    EACH_VECTOR(count, {
        Vec value = load(x + at, lanes) * scale;
        peak = vec_max(peak, lanes == LANES ? value : first_lanes(value, lanes, -INFINITY));
    });
    const float max = lanes_max(peak);
    EACH_VECTOR(count, {
        Vec term = vec_exp(load(x + at, lanes) * scale - max);
        total += lanes == LANES ? term : first_lanes(term, lanes, 0);
    });
    *sum = (ExpSum){max, sum->sum * vec_exp(splat(sum->max - max))[0] + lanes_sum(total)};
}

static void exp_scaled(float *out, const float *base, float factor, const float *x, float scale,
                       float offset, int count) {
    EACH_VECTOR(count, {
        Vec term = factor * vec_exp(load(x + at, lanes) * scale - offset);
        store(out + at, base ? term + load(base + at, lanes) : term, lanes);
    });
}

#endif
