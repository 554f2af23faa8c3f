/* The TFRecords of BERT's and ELECTRA's scripts: each record is one row, padded with zeros. */
#ifndef PARXL_TEXT_EXAMPLE_H
#define PARXL_TEXT_EXAMPLE_H

#include "parxl/base/buffer.h"
#include "parxl/text/tfrecord.h"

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
