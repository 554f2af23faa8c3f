/* How well a model did on some targets. An objective may add figures of its own, which the logs,
 * the plots and the dashboard show by name. */
#ifndef PARXL_BASE_SCORE_H
#define PARXL_BASE_SCORE_H

#include "parxl/base/format.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_METRICS = 12, SCORE_PARTS = 32 };

typedef struct {
    char name[32]; /* its key in JSON and its tag in TensorBoard */
    double value;  /* NaN where it cannot be had */
} NamedMetric;

/* Zeroed, it has none. */
typedef struct {
    int count;
    NamedMetric items[MAX_METRICS];
} Metrics;

/* The language model's. */
#define BITS_PER_BYTE "bits_per_byte"           /* NaN without text */
#define ARGMAX_PERPLEXITY "argmax_perplexity"   /* in a search: of each block's likeliest branch */
#define UNKNOWN_SHARE "unknown_share"           /* only for a tokenizer with an unknown token */
#define UNKNOWN_BYTE_SHARE "unknown_byte_share" /* likewise */
#define CHOSEN_PERPLEXITY "chosen_perplexity"   /* of the stack that it chose by measurement */
#define CHOSEN_COST "chosen_cost"               /* as a share of sf repeated */
#define PLAIN_PERPLEXITY "perplexity_without_pointer" /* only for a model that has one */

/* The encoders'. Their losses are no logarithms of perplexities, so a search gives them as they
 * are. */
#define MASKED_ACCURACY "masked_lm_accuracy"
#define SENTENCE_ACCURACY "next_sentence_accuracy"
#define DISC_ACCURACY "disc_accuracy"
#define DISC_RECALL "disc_recall"
#define GEN_LOSS "gen_loss"
#define DISC_LOSS "disc_loss"
#define ACCURACY "accuracy"
#define MACRO_F1 "macro_f1"
#define COMMONEST_ACCURACY "commonest_accuracy" /* of always naming the commonest label */
#define ARGMAX_LOSS "argmax_loss"
#define CHOSEN_LOSS "chosen_loss"

/* A new name goes last, unless there is no room. */
void metrics_set(Metrics *metrics, const char *name, double value);
/* NaN if there is none. */
double metrics_get(const Metrics *metrics, const char *name);

typedef struct {
    double loss;    /* mean nats a target; a language model's perplexity is its exp() */
    int64_t tokens; /* the targets */
    Metrics metrics;
} Score;

/* The loss without the pointer, which is the one to set beside the training loss. */
double score_plain_loss(const Score *score);

/* A loss as people are told it: a language model's as a perplexity, an encoder's as it is. */
const char *headline_name(bool shows_loss);
double headline_of(bool shows_loss, double loss);
Formatted headline_text(bool shows_loss, double loss);
/* The metrics that give a search's stacks in the same way. */
const char *headline_argmax_name(bool shows_loss);
const char *headline_chosen_name(bool shows_loss);

enum { MAX_CONFUSIONS = 5 };

/* A classifier's commonest mistakes, the commonest first. Zeroed, there are none. */
typedef struct {
    int count;
    struct Confusion {
        int label, taken_for;
        int64_t rows;
    } items[MAX_CONFUSIONS];
} Confusions;

/* The rows that have a label, that were taken for it, and both. */
typedef struct {
    int64_t rows, taken, right;
} LabelCounts;

#endif
