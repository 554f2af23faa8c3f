/* A Tokenizer's inside, for the rest of the data layer: a vocabulary and an order of its ids. */
#ifndef PARXL_TOKENIZER_ID_ORDER_H
#define PARXL_TOKENIZER_ID_ORDER_H

#include "parxl/tokenizer/labels.h"
#include "parxl/tokenizer/tokenizer.h"
#include "parxl/tokenizer/vocabulary.h"

struct Tokenizer {
    Vocabulary *vocabulary;
    int32_t *order;     /* the vocabulary's id for each of the model's */
    int32_t *model_ids; /* the reverse */
    Labels labels;      /* in the order of the model's classes */
    Buffer labelled;    /* the stored form, if there are labels: they, then the vocabulary's blob */
};

/* Orders the ids by falling count, equal ones as they are. `counts` go by the vocabulary's ids. On
 * success the tokenizer owns the vocabulary. */
Tokenizer *tokenizer_by_frequency(Vocabulary *vocabulary, const uint64_t *counts, Error *error);
/* Replaces its labels by these, which may be none, in the order of their names. */
bool tokenizer_set_labels(Tokenizer *tokenizer, const Labels *labels, Error *error);

#endif
