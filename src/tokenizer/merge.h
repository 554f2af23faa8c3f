/* Byte-pair encoding of one word, with the ids that SentencePiece gives for a model that parxl
 * trained. A call into the library costs several times as much. */
#ifndef PARXL_TOKENIZER_MERGE_H
#define PARXL_TOKENIZER_MERGE_H

#include "parxl/tokenizer/vocabulary.h"
#include "parxl/tokenizer/word_table.h"

enum { MERGE_MAX_WORD = 256 };

typedef struct {
    WordTable pieces; /* their texts, in the order they were learned; each one's count is its id */
    int32_t byte_ids[BYTE_VALUES];
} Merges;

/* Appends the int32_t ids of a word of 1 to MERGE_MAX_WORD bytes. */
void merge_word(const Merges *merges, Buffer *ids, const char *word, size_t size);
/* Appends an id for each byte. */
void merge_spell(const Merges *merges, Buffer *ids, const char *bytes, size_t size);

#endif
