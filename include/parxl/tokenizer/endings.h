/* A prompt may stop inside a token: "The harb" is " har", "b" as it stands, and the start of
 * " harbour". These are the ways to spell its last word that agree with what was typed. */
#ifndef PARXL_TOKENIZER_ENDINGS_H
#define PARXL_TOKENIZER_ENDINGS_H

#include "parxl/tokenizer/tokenizer.h"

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
