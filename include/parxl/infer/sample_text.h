/* Text from a model. */
#ifndef PARXL_INFER_SAMPLE_TEXT_H
#define PARXL_INFER_SAMPLE_TEXT_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/infer/sampler.h"
#include "parxl/text/text.h"
#include "parxl/tokenizer/tokenizer.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const Model *model;
    const Tokenizer *tokenizer;
    const char *prompt;
    int64_t tokens;
    Sampling sampling;
} SampleSpec;

/* Hands the sink the prompt and then each token as it is drawn, as text that is safe to print. */
bool sample_text(const SampleSpec *spec, TextSink sink, Error *error);
/* Appends a few lines' worth, drawn as `parxl generate` does by default. */
bool sample_preview(Buffer *text, const Model *model, const Tokenizer *tokenizer, bool is_by_bytes,
                    uint64_t seed, Error *error);

#endif
