/* Lower case in any script, whatever the user's locale. */
#ifndef PARXL_TOKENIZER_LOWERCASE_H
#define PARXL_TOKENIZER_LOWERCASE_H

#include "parxl/base/buffer.h"

/* Writes the text in lower case into `lowered`, and points *text and *size at that. */
bool lowercase_text(Buffer *lowered, const char **text, size_t *size, Error *error);

#endif
