/* A source read once and mapped: decoded text, or the ids of its records. A pipe, a gzip file and a
 * folder all become plain bytes, which can be sampled, cut and shared out among threads. */
#ifndef PARXL_DATA_CONTENT_H
#define PARXL_DATA_CONTENT_H

#include "parxl/text/source_files.h"

#include <stdint.h>

/* Equal for equal content, however it was stored. It is part of the token cache's layout. */
typedef struct {
    uint64_t size;
    uint32_t crc;
    int32_t rows, width; /* of each record; 0 for text */
    uint32_t shards;     /* files of records */
} ContentId;

/* Zeroed, it is empty. */
typedef struct {
    FileMap bytes; /* UTF-8, or int32_t ids, record after record */
    ContentId id;
    Buffer shard_starts; /* int64_t: the first record of each shard */
    int32_t largest_id;
} Content;

/* Records may hold ids below `id_limit`. `near` is as for spool_open(). Empty content is no error.
 * Free it also after a failure. */
bool content_read(Content *content, const Source *source, int id_limit, const char *near,
                  const Progress *progress, Error *error);
void content_free(Content *content);

/* The byte at which the last 5% begin: a record's start, or a line's if one is near. */
size_t content_hold_out(const Content *content);

#endif
