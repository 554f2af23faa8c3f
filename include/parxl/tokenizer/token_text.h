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

/* A prompt may stop inside a token: "The harb" is " har", "b" as it stands, and the start of
 * " harbour". These are the ways to spell its last word that agree with what was typed. */

/* A lead of tokens that spell the start of the word, and then one that reaches its end, or past. */
typedef struct {
    size_t lead, lead_count; /* in `leads`; endings that share a lead are neighbours */
    int32_t token;
    size_t typed; /* how many of the token's bytes the prompt has already */
} Ending;

/* Zeroed, it is empty. */
typedef struct {
    size_t kept;  /* the prompt's tokens that come before every ending */
    size_t count; /* 0 if there is no other way than the prompt's own tokens, which are all kept */
    Buffer list;  /* Ending */
    TokenList leads;
} Endings;

/* `tokens` are those of the prompt. Replaces what `endings` held. */
bool endings_find(Endings *endings, const Tokenizer *tokenizer, const TokenList *tokens,
                  const char *prompt, size_t size, Error *error);
void endings_free(Endings *endings);

#endif
