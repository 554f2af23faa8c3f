/* A Tokenizer's inside, for the rest of the data layer: a vocabulary and an order of its ids. */
#ifndef PARXL_TOKENIZER_ID_ORDER_H
#define PARXL_TOKENIZER_ID_ORDER_H

#include "parxl/tokenizer/tokenizer.h"
#include "parxl/tokenizer/vocabulary.h"

struct Tokenizer {
    Vocabulary *vocabulary;
    int32_t *order;     /* the vocabulary's id for each of the model's */
    int32_t *model_ids; /* the reverse */
};

/* Orders the ids by falling count, equal ones as they are. `counts` go by the vocabulary's ids. On
 * success the tokenizer owns the vocabulary. */
Tokenizer *tokenizer_by_frequency(Vocabulary *vocabulary, const uint64_t *counts, Error *error);

#endif
