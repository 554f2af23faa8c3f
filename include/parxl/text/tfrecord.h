/* TFRecord files as the original script writes them: each record is a tf.train.Example whose
 * feature "batch" holds a serialized tensor of token ids, (rows, seq_len + 1). */
#ifndef PARXL_TEXT_TFRECORD_H
#define PARXL_TEXT_TFRECORD_H

#include "parxl/base/buffer.h"
#include "parxl/base/file.h"

enum { TFRECORD_MAX_SIZE = 1 << 28 };

typedef struct {
    int rows, width;
    const unsigned char *ids; /* borrowed from the file; read them with record_id() */
    int id_size;
} Record;

/* Set `path` and `file`, and zero the rest. */
typedef struct {
    const char *path;
    FileMap file;
    size_t start, end; /* of the record last read */
    int64_t number;    /* of that record, from 1 */
} RecordCursor;

/* Whether the name has .tfrecord in it. */
bool tfrecord_has_name(const char *path);
/* Whether a regular file starts with a record's header, or is so named and is not text. */
bool tfrecord_recognise(const char *path);

/* Reads and checks the next record; there is one while cursor->end < cursor->file.size. */
bool tfrecord_next(RecordCursor *cursor, Record *record, Error *error);
int64_t record_id(const Record *record, size_t index);
/* Sets an error that names the file, the record last read and its place; `problem` goes on from
 * there. */
bool tfrecord_fail(const RecordCursor *cursor, Error *error, const char *problem, ...)
    PRINTF_LIKE(3);

/* The TFRecords of BERT's and ELECTRA's scripts: each record is one row, padded with zeros. */

/* A token to guess: where it is, and what the model is shown there. */
typedef struct {
    int32_t position, shown;
} StoredMask;

/* Zeroed, it is ready. One serves for any number of records. */
typedef struct {
    int width, length; /* with the padding, and without */
    int second;        /* where segment 1 begins; `length` if nowhere */
    bool is_masked;    /* the record names its targets, if only none */
    int label;         /* next_sentence_labels, or -1 */
    Buffer ids;        /* `length` int32_t, with the targets back in their places */
    Buffer masks;      /* StoredMask */
    Buffer features[3];
} Example;

/* Whether the first record of a mapped file is of this kind. */
bool example_recognise(const FileMap *file);
/* As tfrecord_next(). Ids must be below `id_limit`. */
bool example_next(RecordCursor *cursor, Example *example, int id_limit, Error *error);
void example_free(Example *example);

#endif
