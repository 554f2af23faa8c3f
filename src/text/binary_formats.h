/* The binary formats that people mistake for text, known by their first bytes. */
#ifndef PARXL_TEXT_BINARY_FORMATS_H
#define PARXL_TEXT_BINARY_FORMATS_H

#include <stddef.h>

typedef struct {
    const char *what, *remedy; /* "a PDF file", and a sentence */
} BinaryFormat;

/* NULL if the bytes start as none of them. */
const BinaryFormat *binary_format_find(const char *bytes, size_t size);

#endif
