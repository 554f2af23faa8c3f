/* Bytes on their way to a mapping, in a file without a name: they cost no heap, and vanish however
 * the process ends. */
#ifndef PARXL_BASE_SPOOL_H
#define PARXL_BASE_SPOOL_H

#include "parxl/base/buffer.h"
#include "parxl/base/file.h"

typedef struct {
    int fd;
    uint64_t size; /* bytes appended */
    uint32_t crc;  /* of the bytes flushed */
    Buffer pending;
    char label[PATH_SIZE];
} Spool;

/* It goes on the disk of the folder `near`, which need not exist. If that is NULL or cannot be
 * written, it goes in $TMPDIR or /tmp. spool_close() must follow, also after a failure. */
bool spool_open(Spool *spool, const char *near, Error *error);
bool spool_append(Spool *spool, const void *bytes, size_t size, Error *error);
bool spool_flush(Spool *spool, Error *error);
/* Flushes and maps it. The mapping outlives the spool. */
bool spool_map(Spool *spool, FileMap *map, Error *error);
void spool_close(Spool *spool);

#endif
