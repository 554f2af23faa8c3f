/* Makes a nameless token file from a content's ids, or from its packed rows. */
#ifndef PARXL_DATA_TOKEN_WRITER_H
#define PARXL_DATA_TOKEN_WRITER_H

#include "parxl/base/spool.h"
#include "token_file.h"

typedef struct {
    const Content *content;
    const Vocabulary *vocabulary;
    TokenFooter footer; /* the caller fills in text_bytes */
    TokenNotes notes;   /* and unknown */
    RowSummary summary; /* and limit and shortened */
    Spool spool, rows, masks;
    uint64_t *counts;
    Buffer narrowed;
    size_t documents; /* so far */
} TokenWriter;

/* token_writer_close() must follow, also after a failure. */
bool token_writer_open(TokenWriter *writer, const Content *content, const Vocabulary *vocabulary,
                       Error *error);
/* Takes `size` bytes of int32_t ids, or of packed rows. If the content has labels, the rows are its
 * records, in order. */
bool token_writer_append(TokenWriter *writer, Part part, const void *ids, size_t size,
                         Error *error);
bool token_writer_finish(TokenWriter *writer, TokenFile *file, Error *error);
void token_writer_close(TokenWriter *writer);

#endif
