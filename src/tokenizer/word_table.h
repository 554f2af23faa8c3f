/* A set of byte strings, numbered in the order they were added, each with a count; and the
 * counting of a text's words, from which both kinds of vocabulary are learned. */
#ifndef PARXL_TOKENIZER_WORD_TABLE_H
#define PARXL_TOKENIZER_WORD_TABLE_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"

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

typedef struct {
    const char *text; /* the training split, and nothing of the others */
    size_t size;
    bool lowercase;
    int vocab_size; /* the most tokens; 0 suits the text */
    const Progress *progress;
    int reserved; /* of vocab_size, for tokens that are added afterwards */
} TrainingText;

/* The length of the first word of a text, as the scheme cuts it. *counts says whether it is learned
 * from, unlike white space or a control. */
typedef size_t (*WordCutter)(const char *text, size_t size, bool *counts);

/* Counts the words of at most `budget` bytes, taken evenly from all over the text. Memory is
 * bounded: when the table is full, its rarer half is forgotten. */
bool word_table_count(WordTable *table, const TrainingText *training, WordCutter cut, size_t budget,
                      Error *error);

#endif
