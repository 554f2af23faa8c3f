/* The softmaxes of attention, of the vocabulary and of the pointer, for one path. */
#ifndef PARXL_KERNELS_SOFTMAX_H
#define PARXL_KERNELS_SOFTMAX_H

#include "vector.h"

/* Each stage goes over so many queries: their reductions overlap, and their rows stay in cache. */
enum { QUERIES_AT_ONCE = 4 };

INLINE int keys_seen(const HeadScores s, int query) {
    return s.visible + (s.both_ways ? 0 : query);
}

/* Transformer-XL's relative shift is only where each row's position scores are read from. */
INLINE void softmax_queries(const HeadScores s, int first, int count) {
    float peaks[QUERIES_AT_ONCE], sums[QUERIES_AT_ONCE];
    for (int i = 0; i < count; i++) {
        float *content = s.content + (size_t)(first + i) * s.ld;
        const float *position = s.position + (size_t)(first + i) * s.ld + (s.shift - first - i);
        Vec peak = splat(-INFINITY);
        EACH_VECTOR(keys_seen(s, first + i), {
            Vec score = (load(content + at, LANES) + load(position + at, LANES)) * s.scale;
            score = lanes == LANES ? score : first_lanes(score, lanes, -INFINITY);
            store(content + at, score, LANES);
            peak = vec_max(peak, score);
        });
        peaks[i] = lanes_max(peak);
    }
    for (int i = 0; i < count; i++) {
        float *content = s.content + (size_t)(first + i) * s.ld;
        const float peak = peaks[i];
        Vec sum = {0};
        for (int at = 0; at < keys_seen(s, first + i); at += LANES) {
            Vec weight = vec_exp(load(content + at, LANES) - peak);
            store(content + at, weight, LANES);
            sum += weight;
        }
        sums[i] = lanes_sum(sum);
    }
    for (int i = 0; i < count; i++) {
        const float *content = s.content + (size_t)(first + i) * s.ld, share = 1 / sums[i];
        float *weights = s.weights + (size_t)(first + i) * s.ld_weights;
        const int seen = keys_seen(s, first + i);
        int at = 0;
        for (; at + LANES <= seen; at += LANES)
            store(weights + at, load(content + at, LANES) * share, LANES);
        for (; at < s.width; at += LANES)
            store(weights + at, first_lanes(load(content + at, LANES) * share, seen - at, 0),
                  LANES);
    }
}

static void attention_softmax(const HeadScores *s) {
    for (int first = 0; first < s->queries; first += QUERIES_AT_ONCE)
        softmax_queries(*s, first, MIN(QUERIES_AT_ONCE, s->queries - first));
}

INLINE void softmax_queries_backward(const HeadScores s, int first, int count) {
    float means[QUERIES_AT_ONCE];
    for (int i = 0; i < count; i++) {
        const float *weights = s.weights + (size_t)(first + i) * s.ld_weights;
        const float *content = s.content + (size_t)(first + i) * s.ld;
        Vec sum = {0};
        for (int at = 0; at < keys_seen(s, first + i); at += LANES) {
            __builtin_prefetch(weights + at + QUERIES_AT_ONCE * s.ld_weights, 0, 2);
            sum += load(weights + at, LANES) * load(content + at, LANES);
        }
        means[i] = lanes_sum(sum);
    }
    for (int i = 0; i < count; i++) {
        const size_t row = (size_t)(first + i) * s.ld;
        const int seen = keys_seen(s, first + i), shift = s.shift - first - i;
        const float *weights = s.weights + (size_t)(first + i) * s.ld_weights, mean = means[i];
        for (int at = 0; at < shift; at += LANES)
            store(s.position + row + at, splat(0), LANES);
        for (int at = 0; at < s.width; at += LANES) {
            Vec d_score =
                load(weights + at, LANES) * (load(s.content + row + at, LANES) - mean) * s.scale;
            store(s.content + row + at, d_score, LANES);
            if (at < seen)
                store(s.position + row + shift + at, d_score, LANES);
        }
        for (int at = shift + seen; at < s.shift + s.visible; at += LANES)
            store(s.position + row + at, splat(0), LANES);
    }
}

static void attention_softmax_backward(const HeadScores *s) {
    for (int first = 0; first < s->queries; first += QUERIES_AT_ONCE)
        softmax_queries_backward(*s, first, MIN(QUERIES_AT_ONCE, s->queries - first));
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

static void unit_rows(float *out, const float *x, int rows, int width) {
    for (int row = 0; row < rows; row++, x += width, out += width) {
        Vec squares = {0};
        EACH_VECTOR(width, squares += load(x + at, lanes) * load(x + at, lanes););
        const float scale = 1 / fmaxf(sqrtf(lanes_sum(squares)), 1e-12F);
        EACH_VECTOR(width, store(out + at, load(x + at, lanes) * scale, lanes););
    }
}

/* A lane has a place to itself, so nothing is summed across lanes. */
static void sum_pointer_weights(const PointerScores *scores) {
    const PointerScores s = *scores;
    for (int first = 0; first < s.places; first += LANES) {
        const int count = MIN(LANES, s.places - first);
        Mask targets = {0}, back = lane_numbers() + (s.gap + first);
        Vec total = {0}, right = {0};
        memcpy(&targets, s.targets + first, count * sizeof(int32_t));
        for (int key = 0; key < s.keys; key++, back -= 1) {
            Vec cosines = load(s.cosines + key * s.ld + first, LANES);
            Vec weights = keep_where((back > 0) & (back <= s.window),
                                     vec_exp(cosines * s.sharpness - s.sharpness));
            total += weights;
            right += keep_where(targets == s.next[key], weights);
        }
        for (int i = 0; i < count; i++) {
            s.sums[first + i].total += total[i];
            s.sums[first + i].right += right[i];
        }
    }
}

#endif
