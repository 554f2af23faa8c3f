/* From content to a token file, on every core and in bounded memory. */
#ifndef PARXL_DATA_ENCODE_H
#define PARXL_DATA_ENCODE_H

#include "parxl/tokenizer/vocabulary.h"
#include "token_file.h"

typedef struct {
    const Content *content;
    const char *label; /* the content, for messages */
    const Vocabulary *vocabulary;
    int row_length; /* an encoder's seq_len; 0 for a language model */
} EncodeJob;

/* The ids of records must be below the vocabulary's size. */
bool encode_content(TokenFile *file, const EncodeJob *job, Error *error);

/* From text to packed rows. Blank lines part the documents, and no row spans two. */
typedef struct {
    const Vocabulary *vocabulary;
    int length; /* the most tokens in a row, with the special ones */
    /* Each document is one row, for it has a label: it loses what does not fit, and may be empty.
     * Else it is cut into rows, at a sentence's end if there is one, else at a line's. */
    bool keeps_whole;
} RowCut;

/* As vocabulary_chunk(). */
size_t row_cut_chunk(const RowCut *cut, const char *text, size_t size);
/* Appends packed rows without labels, and counts in *shortened those that lost their ends. */
bool row_cut_text(const RowCut *cut, Workspace *workspace, Buffer *rows, int64_t *shortened,
                  const char *text, size_t size, Error *error);

#endif
