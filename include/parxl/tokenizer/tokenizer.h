/* Text to the model's ids and back. The model's ids are the tokenizer's own in order of falling
 * frequency in the training data. A Tokenizer never changes, so threads may share it. */
#ifndef PARXL_TOKENIZER_TOKENIZER_H
#define PARXL_TOKENIZER_TOKENIZER_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"
#include "parxl/tokenizer/labels.h"
#include "parxl/tokenizer/vocabulary.h"

typedef struct {
    Vocabulary *vocabulary;
    int32_t *order;     /* the vocabulary's id for each of the model's */
    int32_t *model_ids; /* the reverse */
    Labels labels;      /* in the order of the model's classes */
    Buffer labelled;    /* the stored form, if there are labels: they, then the vocabulary's blob */
} Tokenizer;

/* Orders the ids by falling count, equal ones as they are. `counts` go by the vocabulary's ids. On
 * success the tokenizer owns the vocabulary. */
Tokenizer *tokenizer_by_frequency(Vocabulary *vocabulary, const uint64_t *counts, Error *error);
/* Replaces its labels by these, which may be none, in the order of their names. */
bool tokenizer_set_labels(Tokenizer *tokenizer, const Labels *labels, Error *error);

/* A tokenizer as a checkpoint holds it. The blob's format is versioned. */
typedef struct {
    const int32_t *order; /* the tensor "tokenizer.order" (I32) */
    size_t order_count;
    const unsigned char *blob; /* the tensor "tokenizer.model" (U8) */
    size_t blob_size;
} TokenizerPieces;

/* The pieces are borrowed from the tokenizer. */
TokenizerPieces tokenizer_export(const Tokenizer *tokenizer);
/* Checks and copies the pieces, which need not be aligned. Errors name the file `origin`, and are
 * ERROR_DAMAGED, ERROR_TOO_NEW, or ERROR_FAILED in a build that lacks the library. */
Tokenizer *tokenizer_import(TokenizerPieces pieces, const char *origin, Error *error);
void tokenizer_free(Tokenizer *tokenizer);

int tokenizer_size(const Tokenizer *tokenizer);
/* A classifier's labels are stored with its tokenizer; any other model has none. A name is UTF-8 of
 * up to 200 bytes, on one line and safe to print. */
int tokenizer_label_count(const Tokenizer *tokenizer);
const char *tokenizer_label(const Tokenizer *tokenizer, int label);
/* Whether both give the same ids in the same order. Labels do not count. */
bool tokenizer_equal(const Tokenizer *a, const Tokenizer *b);
/* False for a model trained on TFRecords without a tokenizer: it encodes no text, and shows its ids
 * as numbers. */
bool tokenizer_knows_text(const Tokenizer *tokenizer);

/* Zeroed, it is empty. The owner frees `ids` with free(). */
typedef struct {
    int32_t *ids;
    size_t count;
    size_t capacity; /* in bytes */
    int64_t unknown; /* of all the ids that were ever appended, those for text that has no token */
} TokenList;

/* Appends the model's ids of UTF-8 text. Words get an <eos> for each newline; a SentencePiece model
 * that was given encodes line by line and drops the newlines. */
bool tokenizer_encode(const Tokenizer *tokenizer, TokenList *list, const char *text, size_t size,
                      Error *error);
/* Warns if so many tokens of the text `what` are unknown that a score on it flatters. */
void tokenizer_warn_unknown(const char *what, int64_t unknown, int64_t tokens,
                            const Progress *progress);
/* What to feed the model before a line that stands alone, or for an empty prompt: a newline or
 * <eos>; in a vocabulary with neither, a full stop, else the commonest token. */
int32_t tokenizer_start_id(const Tokenizer *tokenizer);
/* Appends the bytes of `id`, which may be part of a character and are not safe to print.
 * `starts_line` says that the text so far is empty or ends in a newline, so no space leads. */
void tokenizer_append_text(const Tokenizer *tokenizer, Buffer *text, int32_t id, bool starts_line);

#endif
