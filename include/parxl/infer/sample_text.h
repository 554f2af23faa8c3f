/* A sample to show while a model trains. */
#ifndef PARXL_INFER_SAMPLE_TEXT_H
#define PARXL_INFER_SAMPLE_TEXT_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/model/model.h"
#include "parxl/tokenizer/tokenizer.h"

#include <stdbool.h>
#include <stdint.h>

/* Appends the prompt, which may be empty, and a few lines' worth after it, drawn as `parxl
 * generate` does by default. The text is safe to print. */
bool sample_preview(Buffer *text, const Model *model, const Tokenizer *tokenizer,
                    const char *prompt, bool is_by_bytes, uint64_t seed, Error *error);

#endif
