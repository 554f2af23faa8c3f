/* CRC32C (Castagnoli), on the processor's instruction where there is one. */
#ifndef PARXL_BASE_CHECKSUM_H
#define PARXL_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Extends `crc`, the checksum of the bytes before; start with 0. */
uint32_t crc32c(uint32_t crc, const void *bytes, size_t size);
/* The same by table alone. */
uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t size);
/* The rotated form that TFRecord and TensorBoard files store. */
uint32_t crc32c_masked(const void *bytes, size_t size);

#endif
