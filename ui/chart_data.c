#include "panels.h"

#include <math.h>

Line chart_line(const Chart *chart, int run, LineKind kind) {
    static const double smoothings[SMOOTHING_COUNT] = {0, 0.012, 0.05};
    const Scene *scene = chart->scene;
    const RunView *view = scene->runs[run];
    const History *history = &view->history;
    const Timeline *training = scene->recent ? &history->recent : &history->whole;
    const Timeline *timelines[LINE_KINDS] = {training, &history->validation, &history->partial};
    MetricInfo info = metric_info(chart->metric, scene, run);
    Line line = {chart, &view->status, timelines[kind], .series = info.series};
    if (kind == LINE_TRAINING && info.is_noisy)
        line.smoothing = smoothings[scene->smoothing] * (scene->run_count > 1 ? 2 : 1);
    bool is_idle = info.series == SERIES_TAU && !view->status.is_supernet;
    /* The scores of several runs would bury their training, so those are shown apart. */
    bool is_apart =
        chart->is_validation_only || (scene->run_count > 1 && info.series == SERIES_LOSS);
    /* The early partial scores would flatten the validations that are to be told apart. */
    bool is_outgrown =
        chart->is_validation_only && kind == LINE_PARTIAL && history->validation.count >= 3;
    if (is_idle || is_outgrown || info.series == SERIES_COUNT ||
        (is_apart && chart->is_validation_only == (kind == LINE_TRAINING)))
        return line;
    line.end = line.timeline->count;
    while (scene->recent && training->count > 0 && line.first < line.end &&
           line.timeline->buckets[line.first].last_step < training->buckets[0].last_step)
        line.first++;
    return line;
}

Reading line_reading(const Line *line, int index) {
    const Bucket *bucket = &line->timeline->buckets[index];
    double step = (double)bucket->last_step, tokens = (double)line->status->tokens_per_step;
    const double places[ALONG_COUNT] = {
        step, tokens > 0 ? step * tokens : NAN,
        bucket->seconds < 1e12 && bucket->seconds >= 0 ? bucket->seconds : NAN};
    Reading reading = {bucket->last_step, places[line->chart->scene->along], spread_of(NAN)};
    Spread spread = bucket->series[line->series];
    Metric metric = line->chart->metric;
    if (!isnan(reading.along))
        reading.spread =
            (Spread){metric_from_series(metric, spread.min), metric_from_series(metric, spread.max),
                     metric_from_series(metric, spread.mean)};
    return reading;
}

double line_smoothed(const Line *line, int index) {
    return metric_from_series(
        line->chart->metric,
        timeline_smoothed(line->timeline, index, line->series, line->smoothing));
}

Reading line_nearest(const Line *line, double along) {
    Reading nearest = {-1, NAN, spread_of(NAN)};
    for (int i = line->first; i < line->end; i++) {
        Reading reading = line_reading(line, i);
        if (!isnan(reading.spread.mean) &&
            !(fabs(nearest.along - along) < fabs(reading.along - along)))
            nearest = reading;
    }
    return nearest;
}

static void extend(Extent *extent, double value) {
    extent->min = fmin(extent->min, value);
    extent->max = fmax(extent->max, value);
    if (value > 0)
        extent->least_positive = fmin(extent->least_positive, value);
}

static void extend_by_line(Extent *extent, const Line *line, bool is_training) {
    const Scene *scene = line->chart->scene;
    bool is_overlaid = scene->run_count > 1;
    bool skips_start = is_overlaid && is_training && !scene->recent && line->series == SERIES_LOSS;
    int64_t counts_from = skips_start ? timeline_last_step(line->timeline) / 10 : 0;
    for (int i = line->first; i < line->end; i++) {
        Reading reading = line_reading(line, i);
        if (isnan(reading.spread.mean))
            continue;
        extent->first = fmin(extent->first, reading.along);
        extent->last = fmax(extent->last, reading.along);
        if (!is_overlaid && is_training) {
            extend(extent, reading.spread.min);
            extend(extent, reading.spread.max);
        } else if (reading.step >= counts_from) {
            extend(extent, line_smoothed(line, i));
        }
    }
}

Extent chart_extent(const Chart *chart) {
    const Scene *scene = chart->scene;
    Extent extent = {NAN, NAN, NAN, scene->recent ? NAN : 0, NAN};
    for (int run = 0; run < scene->run_count; run++)
        for (LineKind kind = 0; kind < LINE_KINDS; kind++) {
            Line line = chart_line(chart, run, kind);
            extend_by_line(&extent, &line, kind == LINE_TRAINING);
        }
    return extent;
}

double axis_place(const Axis *axis, double value) {
    return scale_position(&axis->scale, value) * (axis->cells - 1);
}
