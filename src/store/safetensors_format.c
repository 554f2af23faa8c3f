#include "safetensors_format.h"

#include "parxl/base/checksum.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const DtypeInfo DTYPES[DTYPE_COUNT] = {
    [DTYPE_F32] = {"F32", 4}, [DTYPE_I32] = {"I32", 4}, [DTYPE_I64] = {"I64", 8},
    [DTYPE_U8] = {"U8", 1},   [DTYPE_F64] = {"F64", 8},
};

size_t stored_tensor_elements(const StoredTensor *tensor) {
    size_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= (size_t)tensor->shape[axis];
    return elements;
}

size_t stored_tensor_bytes(const StoredTensor *tensor) {
    return stored_tensor_elements(tensor) * DTYPES[tensor->dtype].size;
}

bool store_has_signature(const void *file, size_t size) {
    return size >= CHECKSUM_END &&
           memcmp((const char *)file + HEADER_START, SIGNATURE, sizeof SIGNATURE - 1) == 0;
}

uint32_t store_checksum(const void *file, size_t size) {
    return crc32c(crc32c(0, file, CHECKSUM_START), (const char *)file + CHECKSUM_END,
                  size - CHECKSUM_END);
}

void store_checksum_digits(char digits[CHECKSUM_DIGITS], uint32_t checksum) {
    for (int i = CHECKSUM_DIGITS - 1; i >= 0; i--, checksum >>= 4)
        digits[i] = "0123456789abcdef"[checksum & 15];
}

bool store_damaged(Error *error, const char *path, const char *reason_format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, reason_format);
    vsnprintf(reason, sizeof reason, reason_format, arguments);
    va_end(arguments);
    return error_set_kind(error, ERROR_DAMAGED, "%s is damaged: %s.", path, reason);
}
