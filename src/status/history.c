#include "parxl/status/history.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <string.h>

Spread spread_of(double value) {
    double reading = isfinite(value) ? value : NAN;
    return (Spread){reading, reading, reading};
}

Series history_series(const History *history, const char *name) {
    for (int i = 0; i < history->named.count; i++)
        if (strcmp(history->named.items[i].name, name) == 0)
            return (Series)(SERIES_NAMED + i);
    return SERIES_COUNT;
}

Bucket history_reading(History *history, int64_t step, double seconds, const Figures *figures) {
    const double values[SERIES_NAMED] = {figures->loss, figures->lr, figures->tau,
                                         figures->grad_norm, figures->tokens_per_second};
    const Metrics *metrics = &figures->metrics;
    Bucket reading = {.first_step = step, .last_step = step, .seconds = seconds};
    for (Series series = 0; series < SERIES_COUNT; series++)
        reading.series[series] = spread_of(series < SERIES_NAMED ? values[series] : NAN);
    for (const NamedMetric *at = metrics->items; at < metrics->items + metrics->count; at++) {
        if (isfinite(at->value))
            metrics_set(&history->named, at->name, 0);
        Series series = history_series(history, at->name);
        if (series < SERIES_COUNT)
            reading.series[series] = spread_of(at->value);
    }
    return reading;
}

/* `share` is the other's part in the mean. */
static void merge_spread(Spread *spread, const Spread *other, double share) {
    if (isnan(spread->mean)) {
        *spread = *other;
    } else if (!isnan(other->mean)) {
        spread->min = fmin(spread->min, other->min);
        spread->max = fmax(spread->max, other->max);
        double mean = spread->mean * (1 - share) + other->mean * share;
        spread->mean = fmin(fmax(mean, spread->min), spread->max);
    }
}

static void merge_series(Bucket *bucket, const Bucket *other, double share) {
    for (int series = 0; series < SERIES_COUNT; series++)
        merge_spread(&bucket->series[series], &other->series[series], share);
}

/* A validation is a point, so a bucket of them stands for its last. Steps give their mean. */
static void merge(Bucket *earlier, const Bucket *later, bool are_points) {
    double steps = (double)(later->last_step - later->first_step + 1);
    double earlier_steps = (double)(earlier->last_step - earlier->first_step + 1);
    merge_series(earlier, later, are_points ? 1 : steps / (steps + earlier_steps));
    earlier->last_step = later->last_step;
    earlier->seconds = later->seconds;
}

static bool share_a_slot(int64_t step, int64_t other, int64_t width) {
    return CEIL_DIV(step, width) == CEIL_DIV(other, width);
}

static void place(Timeline *timeline, Bucket reading, bool are_points) {
    Bucket *last = timeline->count ? &timeline->buckets[timeline->count - 1] : NULL;
    if (last && share_a_slot(last->last_step, reading.last_step, timeline->width))
        merge(last, &reading, are_points);
    else
        timeline->buckets[timeline->count++] = reading;
}

static void append_merging(Timeline *timeline, const Bucket *reading, bool are_points) {
    timeline->width = MAX(timeline->width, 1);
    while (timeline->count == TIMELINE_BUCKETS) {
        timeline->width *= 2;
        timeline->count = 0;
        for (int i = 0; i < TIMELINE_BUCKETS; i++)
            place(timeline, timeline->buckets[i], are_points);
    }
    place(timeline, *reading, are_points);
}

static void append_sliding(Timeline *timeline, const Bucket *reading) {
    enum { DROPPED = TIMELINE_BUCKETS / 4 };
    timeline->width = 1;
    if (timeline->count == TIMELINE_BUCKETS) {
        timeline->count -= DROPPED;
        memmove(timeline->buckets, timeline->buckets + DROPPED,
                (size_t)timeline->count * sizeof(Bucket));
    }
    timeline->buckets[timeline->count++] = *reading;
}

int64_t timeline_last_step(const Timeline *timeline) {
    return timeline->count ? timeline->buckets[timeline->count - 1].last_step : -1;
}

double timeline_smoothed(const Timeline *timeline, int index, Series series, double share) {
    const Bucket *buckets = timeline->buckets;
    double step = (double)buckets[index].last_step, sum = 0, weights = 0;
    double span = (double)(timeline_last_step(timeline) - buckets[0].first_step);
    double reach = 1 + fmin(share * span, step / 2), own = buckets[index].series[series].mean;
    for (int direction = -1; direction <= 1; direction += 2)
        for (int i = index + (direction > 0); i >= 0 && i < timeline->count; i += direction) {
            double nearness = reach - fabs((double)buckets[i].last_step - step);
            if (nearness <= 0)
                break;
            double weight = nearness * (double)(buckets[i].last_step - buckets[i].first_step + 1);
            if (!isnan(buckets[i].series[series].mean)) {
                sum += weight * (buckets[i].series[series].mean - own);
                weights += weight;
            }
        }
    return isfinite(sum / weights) ? own + sum / weights : own;
}

static void widen(Timeline *timeline, const Bucket *reading) {
    int at = timeline->count - 1;
    while (at >= 0 && timeline->buckets[at].first_step > reading->last_step)
        at--;
    if (at >= 0)
        merge_series(&timeline->buckets[at], reading, 0);
}

void history_add(History *history, const Bucket *reading) {
    int64_t covered = timeline_last_step(&history->whole);
    if (reading->last_step <= covered) {
        widen(&history->whole, reading);
        widen(&history->recent, reading);
        return;
    }
    Bucket fresh = *reading;
    fresh.first_step = MIN(MAX(fresh.first_step, covered + 1), fresh.last_step);
    append_merging(&history->whole, &fresh, false);
    append_sliding(&history->recent, &fresh);
}

void timeline_add_score(Timeline *scores, const Bucket *reading) {
    if (reading->last_step >= timeline_last_step(scores) &&
        !isnan(reading->series[SERIES_LOSS].mean))
        append_merging(scores, reading, true);
}

/* A slot keeps its newest snapshot, but the very first stays, to show where the search began. */
static void place_mixture(MixtureHistory *mixtures, int64_t step, const float *mixture) {
    int at = mixtures->count;
    if (at > 1 && share_a_slot(mixtures->steps[at - 1], step, mixtures->width))
        at--;
    size_t blocks = (size_t)mixtures->blocks;
    memmove(mixtures->weights + (size_t)at * blocks, mixture, blocks * sizeof *mixtures->weights);
    mixtures->steps[at] = step;
    mixtures->count = at + 1;
}

void history_add_mixture(History *history, int64_t step, const float *mixture, int blocks) {
    MixtureHistory *mixtures = &history->mixtures;
    if (blocks != mixtures->blocks) {
        mixtures->blocks = blocks;
        mixtures->count = 0;
        mixtures->width = 1;
    }
    if (blocks == 0 || (mixtures->count && step <= mixtures->steps[mixtures->count - 1]))
        return;
    /* Once nothing changes any more, the snapshots of the search are not thinned. */
    size_t size = (size_t)blocks * sizeof *mixtures->weights;
    int last = mixtures->count - 1;
    if (last > 0 && mixtures_search_end(mixtures) < mixtures->steps[last] &&
        memcmp(mixtures->weights + (size_t)last * blocks, mixture, size) == 0) {
        mixtures->steps[last] = step;
        return;
    }
    int capacity = MIN(MIXTURE_SNAPSHOTS, MIXTURE_POOL / blocks);
    while (mixtures->count == capacity) {
        mixtures->width *= 2;
        mixtures->count = 0;
        for (int i = 0; i < capacity; i++)
            place_mixture(mixtures, mixtures->steps[i],
                          (const float *)(mixtures->weights + (size_t)i * (size_t)blocks));
    }
    place_mixture(mixtures, step, mixture);
}

bool mixture_is_settled(const float weights[BRANCH_COUNT]) {
    int branches = 0;
    for (int kind = 0; kind < BRANCH_COUNT; kind++)
        branches += weights[kind] > 0;
    return branches == 1;
}

int64_t mixtures_settled_step(const MixtureHistory *mixtures, int block) {
    int64_t step = -1;
    for (int i = mixtures->count - 1;
         i >= 0 && mixture_is_settled(mixtures->weights[i * mixtures->blocks + block]); i--)
        step = mixtures->steps[i];
    return step;
}

int64_t mixtures_search_end(const MixtureHistory *mixtures) {
    int64_t newest = mixtures->steps[mixtures->count - 1], end = 0;
    for (int block = 0; block < mixtures->blocks; block++) {
        int64_t settled = mixtures_settled_step(mixtures, block);
        end = MAX(end, settled < 0 ? newest : settled + settled / 8 + 1);
    }
    return MIN(end, newest);
}
