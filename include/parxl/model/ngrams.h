/* The linear part of a classifier: logistic regression on TF-IDF counts of a row's words, pairs of
 * words, and groups of 2 to 5 letters, hashed into buckets. It is fitted apart from the encoder,
 * which would otherwise learn the rows by heart and leave it no gradient. It spells a row from a
 * table of its own, so it needs the tokens alone. docs/model.md has the mathematics. */
#ifndef PARXL_MODEL_NGRAMS_H
#define PARXL_MODEL_NGRAMS_H

#include "parxl/base/memory.h"
#include "parxl/model/model.h"

enum { NGRAM_SPELLING = 24 }; /* bytes of a token that count */

/* One thread's view of one row. */
typedef struct {
    int count;
    int32_t *buckets; /* (count), each once; the last is the bias's row */
    float *values;    /* (count) */
    float *tallies;   /* (ngram_buckets), all 0 between rows */
    unsigned char *text;
} Ngrams;

/* For rows of up to `length` tokens. */
void ngrams_lay_out(Ngrams *ngrams, Arena *arena, const Model *model, int length);
/* Finds the row's buckets, and their values by the model's weights for rarity. */
void ngrams_count(Ngrams *ngrams, const Model *model, const int32_t *tokens, int length);
/* Adds `scale` times the counted row's scores to the logits (num_labels). */
void ngrams_score(float *logits, const Ngrams *ngrams, const Model *model, float scale);

#endif
