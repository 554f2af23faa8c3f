/* The text that one file stands for: its own, or the `text` fields if it is JSON Lines. */
#ifndef PARXL_DATA_DOCUMENT_H
#define PARXL_DATA_DOCUMENT_H

#include "parxl/data/input.h"
#include "parxl/data/text.h"

/* As decode_file(). Each `text` field ends in a newline, which is added if it has none. */
bool document_read(const char *path, TextSink sink, Reading *reading, Error *error);

#endif
