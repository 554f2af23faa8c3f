/* A source read once and mapped: decoded text, or the ids of its records. A pipe, a gzip file and a
 * folder all become plain bytes, which can be sampled, cut and shared out among threads. */
#ifndef PARXL_DATA_CONTENT_H
#define PARXL_DATA_CONTENT_H

#include "parxl/text/source_files.h"
#include "parxl/text/tfrecord.h"
#include "parxl/tokenizer/labels.h"

/* The values of data_rules. Release 1.0 held out the end, as a text does today that has no better
 * part to spare. The rule of 1.1 is gone, and its runs have their caches. */
enum { RULE_OF_1_0 = 1, RULE_OF_1_1, RULE_END, RULE_BY_CONTENT /* and every number above */ };

enum { ROW_DRAWS_MASKS = -1, ROW_NO_LABEL = -1 };

/* A packed row is int32_t: this head, the ids, and a StoredMask for each mask. */
typedef struct {
    int32_t length; /* with the special tokens */
    int32_t second; /* where segment 1 begins; `length` if nowhere */
    int32_t label;  /* the source's own number for it, a next-sentence label, or ROW_NO_LABEL */
    int32_t masks;  /* how many are stored, or ROW_DRAWS_MASKS */
} RowHead;

/* In bytes, with the head. */
static inline size_t packed_row_size(const RowHead *head) {
    return sizeof *head + (size_t)head->length * sizeof(int32_t) +
           (size_t)(head->masks > 0 ? head->masks : 0) * sizeof(StoredMask);
}

/* Equal for equal content, however it was stored. It is part of the token cache's layout. */
typedef struct {
    uint64_t size;
    uint32_t crc;
    int32_t rows, width; /* of each record; 0 for text */
    uint32_t shards;     /* files of records */
} ContentId;

/* A file of plain text, or a record. It reaches to the next. */
typedef struct {
    uint64_t start : 63, is_record : 1;
} Document;

/* Set the first four, and zero the rest. As an encoder's, its text has a blank line after each
 * file and record, and a record is one line; its TFRecords are packed rows, and count as 1 x the
 * widest. */
typedef struct {
    bool is_for_rows;
    const char *near; /* as for spool_open() */
    const Progress *progress;
    int threads; /* to work on it; 0 for every core. No result depends on it */

    FileMap bytes; /* UTF-8, or int32_t ids, record after record */
    FileMap documents;
    ContentId id;
    size_t records;      /* of TFRecords */
    Buffer shard_starts; /* int64_t: the first record of each shard */
    int32_t largest_id;
    int rule;            /* by which some is held out, or 0 */
    size_t kept;         /* the bytes before that part, which is moved to the end */
    Buffer files;        /* the manifest's line for each */
    Buffer labels;       /* a classifier's: an int32_t for each record */
    Buffer label_counts; /* an int64_t for each label */
    Labels label_names;
} Content;

/* Records may hold ids below `id_limit`. Only a pipe or records may be empty. Free it also after a
 * failure. */
bool content_read(Content *content, const Source *source, int id_limit, Reading *reading,
                  Error *error);
void content_free(Content *content);

/* Holds out about 5%. Unless the rule `is_fixed`, it is a parent's or 0, and another is taken if it
 * does not suit. */
bool content_hold_out(Content *content, int rule, bool is_fixed, Error *error);

#endif
