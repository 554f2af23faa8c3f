#include "parxl/base/score.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static int place_of(const Metrics *metrics, const char *name) {
    int at = 0;
    while (at < metrics->count && strcmp(metrics->items[at].name, name) != 0)
        at++;
    return at;
}

void metrics_set(Metrics *metrics, const char *name, double value) {
    int at = place_of(metrics, name);
    if (at == MAX_METRICS)
        return;
    metrics->count += at == metrics->count;
    snprintf(metrics->items[at].name, sizeof metrics->items[at].name, "%s", name);
    metrics->items[at].value = value;
}

double metrics_get(const Metrics *metrics, const char *name) {
    int at = place_of(metrics, name);
    return at < metrics->count ? metrics->items[at].value : NAN;
}
