/* Files for the store's tests, made and changed without the store's own code. */
#ifndef PARXL_TESTS_SUPPORT_STORE_H
#define PARXL_TESTS_SUPPORT_STORE_H

#include "support.h"

#include "parxl/base/buffer.h"

#include <stddef.h>

/* How one of our headers starts; the metadata object is still open. */
#define OUR_HEADER(version)                                                                        \
    "{\"__metadata__\":{\"checksum\":\"crc32c:00000000\",\"format_version\":\"" version "\""
#define FOREIGN_HEADER "{\"w\":{\"dtype\":\"BF16\",\"shape\":[4],\"data_offsets\":[0,8]}}"

/* Writes the header, padded to 8 bytes, and `data_size` zeros. A header that starts as ours do
 * gets the checksum that docs/checkpoints.md describes. */
ScratchPath scratch_safetensors(const char *name, const char *header, size_t data_size);

/* The caller frees it with buffer_free(). */
Buffer bytes_of_file(const char *path);
/* In place, as a failing disk would. */
void flip_bit(const char *path, size_t bit);
/* The names in a scratch folder must be these, in natural order and separated by spaces. */
void assert_listing(const char *name, const char *expected);

#endif
