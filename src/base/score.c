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

const char *headline_name(bool is_encoder) {
    return is_encoder ? "loss" : "perplexity";
}

double headline_of(bool is_encoder, double loss) {
    return is_encoder ? loss : exp(loss);
}

Formatted headline_text(bool is_encoder, double loss) {
    Formatted out;
    double figure = headline_of(is_encoder, loss);
    snprintf(out.text, sizeof out.text, fabs(figure) < 1e7 ? "%.*f" : "%.*g",
             fabs(figure) < 1e7 ? (is_encoder ? 4 : 2) : 3, figure);
    return out;
}

const char *headline_argmax_name(bool is_encoder) {
    return is_encoder ? ARGMAX_LOSS : ARGMAX_PERPLEXITY;
}

const char *headline_chosen_name(bool is_encoder) {
    return is_encoder ? CHOSEN_LOSS : CHOSEN_PERPLEXITY;
}
