/* The part of an encoder's token file that says where its rows are. In order:
 *
 *     summary
 *     rows         a Row for each, in the source's order; the held-out ones come last
 *     masks        the StoredMasks of all rows
 *     by length    a uint32_t for each row that is kept: their numbers, the shortest first
 *     labels       the source's names for them, and zeros up to a multiple of 8 bytes
 */
#ifndef PARXL_DATA_ROW_TABLE_H
#define PARXL_DATA_ROW_TABLE_H

#include "packed_row.h"
#include "token_file.h"

typedef struct {
    int64_t rows[PART_COUNT], masks, labels_size;
    int64_t shortened, empty; /* labelled texts that lost their ends, or were left out */
    int32_t limit;            /* the seq_len for which text was cut; 0 for TFRecords */
    int32_t longest;
} RowSummary;

typedef struct {
    RowHead head;
    int64_t first_id, first_mask;
} Row;

/* Borrowed from the file. */
typedef struct {
    const RowSummary *summary;
    const Row *rows;
    const StoredMask *masks;
    const uint32_t *by_length;
    const char *labels;
} RowTable;

RowTable row_table_of(const TokenFile *file);
/* Fills file->labels. False unless everything in the table lies within the file. */
bool row_table_load(TokenFile *file);

typedef struct {
    TokenWriter *tokens;
    const Content *content;
    RowSummary summary; /* the caller fills in `limit` and `shortened` */
    Spool rows, masks;
    size_t documents; /* so far */
} RowWriter;

/* row_writer_close() must follow, also after a failure. `near` is as for spool_open(). */
bool row_writer_open(RowWriter *writer, TokenWriter *tokens, const Content *content,
                     const char *near, Error *error);
/* Takes packed rows. If the content has labels, they are its documents, in order. */
bool row_writer_append(RowWriter *writer, Part part, const void *rows, size_t size, Error *error);
/* Puts the table after the ids. token_writer_finish() comes next. */
bool row_writer_finish(RowWriter *writer, Error *error);
void row_writer_close(RowWriter *writer);

#endif
