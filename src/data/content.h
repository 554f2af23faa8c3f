/* A source read once and mapped: decoded text, or the ids of its records. A pipe, a gzip file and a
 * folder all become plain bytes, which can be sampled, cut and shared out among threads. */
#ifndef PARXL_DATA_CONTENT_H
#define PARXL_DATA_CONTENT_H

#include "parxl/text/source_files.h"
#include "parxl/tokenizer/labels.h"

#include <stdint.h>

enum { HOLD_OUT_DIVISOR = 20 };

/* Equal for equal content, however it was stored. It is part of the token cache's layout. */
typedef struct {
    uint64_t size;
    uint32_t crc;
    int32_t rows, width; /* of each record; 0 for text */
    uint32_t shards;     /* files of records */
} ContentId;

/* Zeroed, it is empty. As an encoder's, its text has a blank line after each file and record, and
 * a record is one line; its TFRecords are packed rows, and count as 1 x the widest. */
typedef struct {
    FileMap bytes; /* UTF-8, or int32_t ids, record after record */
    ContentId id;
    Buffer shard_starts; /* int64_t: the first record of each shard */
    int32_t largest_id;
    size_t kept;    /* the bytes before those that are held out */
    bool is_spread; /* those came from all over the text, and were moved to the end */
    Buffer files;   /* of a folder, a string for each: its text's CRC in 8 digits, and its name */
    size_t records; /* an encoder's; 0 if it has any plain text */
    Buffer labels;  /* a classifier's: an int32_t for each record */
    Labels label_names;
} Content;

/* Records may hold ids below `id_limit`. `near` is as for spool_open(). Only a pipe or records may
 * be empty. Free it also after a failure. */
bool content_read(Content *content, const Source *source, bool is_for_rows, int id_limit,
                  const char *near, Reading *reading, Error *error);
void content_free(Content *content);

/* Holds out 5%, cut at records, or at lines if they are near: the end, or with `is_spread`
 * stretches from all over a text. */
bool content_hold_out(Content *content, bool is_spread, const char *near, Error *error);
/* What that does where `records` is not 0: it takes 5% of each label's. */
bool content_hold_out_records(Content *content, const char *near, Error *error);
/* Appends a clause that names a file by which two lists of files differ, if there is one. */
void content_name_change(Buffer *clause, const char *before, size_t before_size,
                         const Content *now);

#endif
