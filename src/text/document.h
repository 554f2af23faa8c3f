/* The text that one unpacked file stands for: its own, or one field of each of its records. */
#ifndef PARXL_TEXT_DOCUMENT_H
#define PARXL_TEXT_DOCUMENT_H

#include "parxl/text/input.h"
#include "parxl/text/text.h"

/* As decode_input(). Sets the report's format, records and skipped. A file that `has_company` is
 * one of a folder or an archive, and so not necessarily meant. */
bool document_read(Input *input, bool has_company, TextSink sink, FileReport *report, Error *error);

#endif
