/* The formats that are not text as they stand, known by their first bytes. */
#ifndef PARXL_TEXT_BINARY_FORMATS_H
#define PARXL_TEXT_BINARY_FORMATS_H

#include "unpack.h"

typedef struct {
    const char *what, *remedy; /* "a PDF file", and a sentence */
    Omission omission;
    Packing packing;
} BinaryFormat;

/* NULL if the bytes start as none of them, or with `is_released` as none that release 1.0 knew. */
const BinaryFormat *binary_format_find(const char *bytes, size_t size, bool is_released);

#endif
