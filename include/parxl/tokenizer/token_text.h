/* How tokens relate to text, for showing them to people and to other programs. Ids are the
 * model's. */
#ifndef PARXL_TOKENIZER_TOKEN_TEXT_H
#define PARXL_TOKENIZER_TOKEN_TEXT_H

#include "parxl/tokenizer/tokenizer.h"

/* Bytes of a text, from `start` up to `end`. */
typedef struct {
    size_t start, end;
} TokenSpan;

/* Appends a TokenSpan for each of the tokens that tokenizer_encode() made of one line and its
 * newline. The spans follow each other; white space that the tokenizer drops may lie in none. */
bool token_spans(Buffer *spans, const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                 const char *line, size_t size, Error *error);

/* Appends a name in UTF-8 that no other token has: a word, a SentencePiece piece, <0x41> for a
 * byte, or the number that an id has in TFRecords. The end of a line is a newline. */
void token_append_name(Buffer *name, const Tokenizer *tokenizer, int32_t id);

#endif
