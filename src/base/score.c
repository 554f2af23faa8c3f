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

double score_plain_loss(const Score *score) {
    double plain = metrics_get(&score->metrics, PLAIN_PERPLEXITY);
    return isnan(plain) ? score->loss : log(plain);
}

const char *headline_name(bool shows_loss) {
    return shows_loss ? "loss" : "perplexity";
}

double headline_of(bool shows_loss, double loss) {
    return shows_loss ? loss : exp(loss);
}

Formatted headline_text(bool shows_loss, double loss) {
    Formatted out;
    double figure = headline_of(shows_loss, loss);
    snprintf(out.text, sizeof out.text, fabs(figure) < 1e7 ? "%.*f" : "%.*g",
             fabs(figure) < 1e7 ? (shows_loss ? 4 : 2) : 3, figure);
    return out;
}

const char *headline_argmax_name(bool shows_loss) {
    return shows_loss ? ARGMAX_LOSS : ARGMAX_PERPLEXITY;
}

const char *headline_chosen_name(bool shows_loss) {
    return shows_loss ? CHOSEN_LOSS : CHOSEN_PERPLEXITY;
}
