/* What the writer and the reader of our safetensors files agree on. Every format version begins
 *
 *   <u64 header size>{"__metadata__":{"checksum":"crc32c:<8 digits>","format_version":"<number>"
 *
 * and has the same checksum, so that any release can tell a later file from a damaged one. */
#ifndef PARXL_STORE_SAFETENSORS_FORMAT_H
#define PARXL_STORE_SAFETENSORS_FORMAT_H

#include "parxl/store/safetensors.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

typedef struct {
    const char *name;
    size_t size;
} DtypeInfo;

extern const DtypeInfo DTYPES[DTYPE_COUNT];

bool store_has_signature(const void *file, size_t size);
/* The CRC of a file's first `size` bytes, at least CHECKSUM_END, without the checksum's digits. */
uint32_t store_checksum(const void *file, size_t size);
void store_checksum_digits(char digits[CHECKSUM_DIGITS], uint32_t checksum);

/* Fills file->tensors from file->header. `data` is all that follows the header. */
bool store_index_tensors(SafetensorsFile *file, const unsigned char *data, size_t size,
                         Error *error);
/* An ERROR_DAMAGED with the given reason. */
bool store_damaged(Error *error, const char *path, const char *reason_format, ...) PRINTF_LIKE(3);

#endif
