/* One text as an encoder reads it: [CLS], its tokens, [SEP]. */
#ifndef PARXL_TOKENIZER_ROW_H
#define PARXL_TOKENIZER_ROW_H

#include "parxl/tokenizer/tokenizer.h"
#include "parxl/tokenizer/vocabulary.h"

enum { ROW_FRAME = 2 /* the special tokens around a text */ };

/* The model's id of a special token; -1 if the tokenizer has none, as a language model's own. */
int32_t tokenizer_special(const Tokenizer *tokenizer, Special special);

typedef struct {
    int length;       /* the most tokens, with [CLS] and [SEP]: the model's seq_len */
    bool reads_masks; /* [MASK] in the text is that token. To WordPiece it always is */
} RowSpec;

/* Replaces the list's ids by the row of a UTF-8 text, in the model's ids, exactly as training makes
 * it for a classifier. A text without tokens gives a row of ROW_FRAME.
 * *dropped is the number of tokens at its end for which there was no room. The tokenizer must be
 * an encoder's. */
bool tokenizer_row(const Tokenizer *tokenizer, TokenList *row, size_t *dropped, const char *text,
                   size_t size, RowSpec spec, Error *error);

/* Where the second segment of a pair begins: after the first `separator`, or past the end. */
int row_second_start(const int32_t *ids, int count, int32_t separator);
/* Moves a pair that is too long into the first `room` ids, by cutting the end of its longer text.
 */
void row_shorten_pair(int32_t *ids, size_t count, size_t room, int32_t separator);
/* For the text `what`, which gives a classifier of pairs a single text. */
bool row_fail_single(const char *what, Error *error);
/* Spaces, tabs and line ends. */
bool row_is_space(char byte);
/* Appends the vocabulary's ids of a part of a row. Each run of white space is one space, and none
 * counts at the end. [SEP] parts the fields of a pair. With `starts_word` the first word is as one
 * that follows a space. */
bool row_encode(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids, const char *text,
                size_t size, bool starts_word, Error *error);

#endif
