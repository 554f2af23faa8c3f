/* A run's figures: their names, where they come from and how they are written. */
#include "panels.h"

#include <math.h>
#include <stdio.h>

static const MetricInfo METRICS[] = {
    [METRIC_LOSS] = {"loss", "loss", SERIES_LOSS, true},
    [METRIC_PERPLEXITY] = {"perplexity", "ppl", SERIES_LOSS, true},
    [METRIC_LR] = {"lr", "lr", SERIES_LR, false},
    [METRIC_TAU] = {"tau", "tau", SERIES_TAU, false},
    [METRIC_GRADIENT] = {"gradient", "grad", SERIES_GRAD_NORM, true},
    [METRIC_SPEED] = {"speed", "speed", SERIES_SPEED, true},
};

MetricInfo metric_info(Metric metric, const Scene *scene, int run) {
    if (metric < METRIC_NAMED)
        return METRICS[metric];
    const char *name = scene_run(scene)->history.named.items[metric - METRIC_NAMED].name;
    return (MetricInfo){name, name, history_series(&scene->runs[run]->history, name), true};
}

double metric_from_series(Metric metric, double reading) {
    static const double LARGEST_LOSS = 690; /* its exp() is still finite */
    return metric == METRIC_PERPLEXITY ? exp(reading > LARGEST_LOSS ? LARGEST_LOSS : reading)
                                       : reading;
}

double metric_now(Metric metric, const Status *status) {
    const double values[METRIC_COUNT] = {
        status->loss,      exp(status->loss),
        status->lr,        status->is_supernet ? status->tau : NAN,
        status->grad_norm, status->tokens_per_second,
    };
    return values[metric];
}

Formatted metric_format(Metric metric, double value) {
    static const int decimals[METRIC_COUNT] = {3, 2, 0, 2, 2, 0};
    Formatted out = {"-"};
    if (isnan(value))
        return out;
    if (metric == METRIC_LR || !(fabs(value) < 1e8))
        snprintf(out.text, sizeof out.text, "%.1e", value);
    else if (metric == METRIC_SPEED || fabs(value) >= 1000)
        out = format_count(llround(value));
    else
        snprintf(out.text, sizeof out.text, "%.*f",
                 (metric < METRIC_NAMED ? decimals[metric] : 3) - (fabs(value) >= 100), value);
    return out;
}

Style state_style(const Status *status) {
    const Ink inks[RUN_STATE_COUNT] = {
        [RUN_RUNNING] = INK_GOOD,    [RUN_PAUSED] = INK_WARNING, [RUN_FINISHED] = INK_ACCENT,
        [RUN_STOPPED] = INK_WARNING, [RUN_FAILED] = INK_BAD,     [RUN_DEAD] = INK_BAD,
    };
    return inks[status->state];
}

Style health_style(const Status *status) {
    HealthKind kind = status->health.kind;
    return kind >= HEALTH_BLOWN_UP ? INK_BAD : kind > HEALTH_SOUND ? INK_WARNING : INK_GOOD;
}

Metric metric_headline(const Status *status) {
    return status->is_encoder ? METRIC_LOSS : METRIC_PERPLEXITY;
}

Formatted metric_format_validation(Validation validation, const Status *status) {
    return metric_format(metric_headline(status), headline_of(status->is_encoder, validation.loss));
}

Formatted metric_format_elapsed(const Status *status) {
    return isnan(status->elapsed_seconds) ? (Formatted){"-"}
                                          : format_duration(status->elapsed_seconds);
}
