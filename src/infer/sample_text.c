#include "parxl/infer/sample_text.h"

#include "parxl/infer/completion.h"

#include <string.h>

enum { PREVIEW_TOKENS = 80, PREVIEW_BYTE_TOKENS = 280 };

static bool gather(void *context, const char *text, size_t size, Error *error) {
    Buffer *gathered = context;
    buffer_append(gathered, text, size);
    return !gathered->failed || error_out_of_memory(error, "a sample");
}

bool sample_preview(Buffer *text, const Model *model, const Tokenizer *tokenizer,
                    const char *prompt, bool is_by_bytes, uint64_t seed, Error *error) {
    Settings defaults;
    settings_default(&defaults);
    CompletionSpec spec = {
        .sampling = {defaults.temperature, defaults.top_k, defaults.top_p, seed,
                     defaults.repetition_penalty},
        .tokens = is_by_bytes ? PREVIEW_BYTE_TOKENS : PREVIEW_TOKENS,
        .repeats_prompt = true,
        .text = {gather, text},
    };
    const char *stop;
    Completer *completer = completer_create(model, tokenizer, error);
    bool ok = completer && completer_read(completer, prompt, strlen(prompt), error) &&
              completer_write(completer, &stop, &spec, error);
    completer_free(completer);
    return ok;
}
