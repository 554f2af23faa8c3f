/* Making a vocabulary from the settings and the training text. */
#ifndef PARXL_TOKENIZER_LEARN_H
#define PARXL_TOKENIZER_LEARN_H

#include "parxl/tokenizer/vocabulary.h"
#include "parxl/tokenizer/word_table.h"

typedef struct {
    const char *text; /* the training split, and nothing of the others */
    size_t size;
    bool lowercase;
    int vocab_size; /* the most tokens; 0 suits the text */
    const Progress *progress;
} TrainingText;

/* The model of --sp_model_prefix. */
Vocabulary *learn_given(const Settings *settings, Error *error);
/* Refuses an --sp_model_prefix that names another model than an inherited one. It may be gone. */
bool learn_check_given(const Vocabulary *inherited, const Settings *settings, Error *error);
/* The kind that --tokenizer names. `text` is as in a TrainingText. */
Vocabulary *learn_from_text(const Settings *settings, const char *text, size_t size,
                            const Progress *progress, Error *error);

/* Each appends its scheme's payload. */
bool words_learn(Buffer *payload, const TrainingText *training, Error *error);
bool subwords_learn(Buffer *payload, const TrainingText *training, Error *error);

/* The length of the first word of a text, as the scheme cuts it. *counts says whether it is learned
 * from, unlike white space or a control. */
typedef size_t (*WordCutter)(const char *text, size_t size, bool *counts);

/* Counts the words of at most `budget` bytes, taken evenly from all over the text. Memory is
 * bounded: when the table is full, its rarer half is forgotten. */
bool learn_count_words(WordTable *table, const TrainingText *training, WordCutter cut,
                       size_t budget, Error *error);

#endif
