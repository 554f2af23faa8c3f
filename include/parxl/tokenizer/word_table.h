/* A set of byte strings, numbered in the order they were added, each with a count. */
#ifndef PARXL_TOKENIZER_WORD_TABLE_H
#define PARXL_TOKENIZER_WORD_TABLE_H

#include "parxl/base/buffer.h"

#include <stdint.h>

typedef struct {
    uint64_t count;
    uint32_t offset, size; /* in the table's text */
} Word;

/* Zeroed, it is empty. Its owner keeps the text under 4 GB. */
typedef struct {
    Buffer text;
    Word *words;
    uint32_t *slots; /* a word's number plus 1; twice as many as there is room for words */
    size_t count, capacity;
} WordTable;

uint64_t word_hash(const char *word, size_t size);

/* Adds `count` to the word, which is added if it is new. False if memory is short. */
bool word_table_add(WordTable *table, const char *word, size_t size, uint64_t count);
/* The word's number, or -1. */
int32_t word_table_find(const WordTable *table, const char *word, size_t size);
const char *word_table_text(const WordTable *table, const Word *word);
/* Puts the words in order of falling count, and keeps the first `limit`. Ties go by a hash, so what
 * is kept of the rare words is a fair sample. False if memory is short. */
bool word_table_rank(WordTable *table, size_t limit);
void word_table_free(WordTable *table);

#endif
