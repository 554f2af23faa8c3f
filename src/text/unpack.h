/* Files that are not text as they stand: what they are, and what compressed files and archives
 * hold. */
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

/* Anything in an archive but a folder. */
typedef struct {
    const char *name;
    int64_t number, size; /* the first counts from 0 */
    Omission omission;    /* for a link, a device and an encrypted file */
    Input input;          /* with the label of what holds it */
} Member;

typedef struct {
    bool (*take)(void *context, Member *member, Error *error);
    void *context;
} MemberSink;

/* Peeks at the head. It fails for a known format that holds no text for parxl, such as PDF. */
bool packing_find(Input *input, Packing *packing, Error *error);
const char *packing_name(Packing packing);

/* In the archive's order. A compressed file is one member without a name. */
bool unpack(Input *input, Packing packing, MemberSink sink, Error *error);

#endif
