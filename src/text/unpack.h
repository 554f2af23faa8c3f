/* Compressed files and archives, as streams. zlib undoes gzip, and libarchive the rest. */
#ifndef PARXL_TEXT_UNPACK_H
#define PARXL_TEXT_UNPACK_H

#include "parxl/text/input.h"

/* From PACKING_ZIP on, they hold named files. */
typedef enum {
    PACKING_NONE,
    PACKING_GZIP,
    PACKING_ZSTD,
    PACKING_XZ,
    PACKING_BZIP2,
    PACKING_ZIP,
    PACKING_TAR,
    PACKING_COUNT
} Packing;

enum { UNPACK_MAX_DEPTH = 5 }; /* a gzip file in a .tar.gz is 3 deep */

/* Takes each thing in an archive but its folders. `member` is NULL for a link or a device. */
typedef struct {
    bool (*take)(void *context, const char *name, int64_t size, Input *member, Error *error);
    void *context;
} MemberSink;

/* From the head, after input_peek(). A document that is stored as a zip file has none. */
Packing packing_of(const Input *input);
const char *packing_name(Packing packing);

/* For the packings before PACKING_ZIP. The inner stream has the same label. */
bool unpack_stream(Input *input, Packing packing, InputSink sink, Error *error);
/* For the others, in the archive's order. */
bool unpack_members(Input *input, Packing packing, MemberSink sink, Error *error);

#endif
