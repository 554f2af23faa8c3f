/* What the writer and the reader of our safetensors files agree on. Every format version begins
 *
 *   <u64 header size>{"__metadata__":{"checksum":"crc32c:<8 digits>","format_version":"<number>"
 *
 * and has the same checksum, so that any release can tell a later file from a damaged one. */
#ifndef PARXL_STORE_SAFETENSORS_FORMAT_H
#define PARXL_STORE_SAFETENSORS_FORMAT_H

#include "parxl/store/safetensors.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tensors are stored as they are in memory");

#define METADATA_KEY "__metadata__"
#define CHECKSUM_KEY "checksum"
#define CHECKSUM_METHOD "crc32c:"
#define VERSION_KEY "format_version"
#define SIGNATURE "{\"" METADATA_KEY "\":{\"" CHECKSUM_KEY "\":\"" CHECKSUM_METHOD
#define VERSION_INTRO "\",\"" VERSION_KEY "\":\""

/* Places in the file. */
enum {
    HEADER_START = 8,
    CHECKSUM_START = HEADER_START + sizeof SIGNATURE - 1,
    CHECKSUM_DIGITS = 8,
    CHECKSUM_END = CHECKSUM_START + CHECKSUM_DIGITS,
    VERSION_START = CHECKSUM_END + sizeof VERSION_INTRO - 1,
};

bool store_has_signature(const void *file, size_t size);

#endif
