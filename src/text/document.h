/* The text that one file stands for: its own, or the `text` fields if it is JSON Lines. */
#ifndef PARXL_TEXT_DOCUMENT_H
#define PARXL_TEXT_DOCUMENT_H

#include "parxl/text/input.h"
#include "parxl/text/text.h"

/* As decode_file(). Each `text` field ends in a newline, which is added if it has none. */
bool document_read(const char *path, TextSink sink, Reading *reading, Error *error);

#endif
