/* What a pre-trained encoder takes each [MASK] of a text for. */
#ifndef PARXL_INFER_GUESSES_H
#define PARXL_INFER_GUESSES_H

#include "parxl/model/model.h"
#include "parxl/tokenizer/tokenizer.h"

enum { MAX_GUESSES = 5 };

/* The likeliest first. */
typedef struct {
    int count;
    struct Guess {
        int32_t id;
        double probability;
    } items[MAX_GUESSES];
} Guesses;

/* Appends a Guesses for each mask, which is guessed with the others left masked. It refuses a text
 * that has none, or that does not fit a row. The model must be of mlm or electra. */
bool guesses_make(Buffer *guesses, const Model *model, const Tokenizer *tokenizer, const char *text,
                  Error *error);

#endif
