#include "parxl/infer/sample_text.h"

#include "parxl/base/text_stream.h"

#include <stdlib.h>
#include <string.h>

enum { PREVIEW_TOKENS = 80, PREVIEW_BYTE_TOKENS = 280 };

typedef struct {
    TextSink sink;
    TextStream stream;
    Buffer raw, safe;
    bool starts_line;
} Writer;

/* Passes on what has gathered in `raw`. */
static bool flush(Writer *writer, Error *error) {
    Buffer *raw = &writer->raw, *safe = &writer->safe;
    text_stream_add(&writer->stream, safe, raw->data, raw->size);
    if (raw->failed || safe->failed)
        return error_out_of_memory(error, "the generated text");
    if (raw->size)
        writer->starts_line = raw->data[raw->size - 1] == '\n';
    bool ok = !safe->size || writer->sink.take(writer->sink.context, safe->data, safe->size, error);
    buffer_truncate(raw, 0);
    buffer_truncate(safe, 0);
    return ok;
}

static bool feed_prompt(Sampler *sampler, const SampleSpec *spec, Error *error) {
    TokenList prompt = {0};
    size_t size = strlen(spec->prompt);
    bool ok = !size || tokenizer_encode(spec->tokenizer, &prompt, spec->prompt, size, error);
    sampler_feed(sampler, tokenizer_start_id(spec->tokenizer));
    for (size_t i = 0; ok && i < prompt.count; i++)
        sampler_feed(sampler, prompt.ids[i]);
    free(prompt.ids);
    return ok;
}

bool sample_text(const SampleSpec *spec, TextSink sink, Error *error) {
    /* The model never saw a longer distance in training. */
    int window = spec->model->shape.mem_len + spec->model->shape.seq_len;
    Sampler *sampler = sampler_create(spec->model, window, error);
    if (!sampler)
        return false;
    Writer writer = {.sink = sink, .starts_line = true};
    buffer_printf(&writer.raw, "%s", spec->prompt);
    bool ok = feed_prompt(sampler, spec, error) && flush(&writer, error);
    for (int64_t i = 0; ok && i < spec->tokens; i++) {
        int32_t token = sampler_draw(sampler, &spec->sampling);
        tokenizer_append_text(spec->tokenizer, &writer.raw, token, writer.starts_line);
        ok = flush(&writer, error);
        sampler_feed(sampler, token);
    }
    buffer_free(&writer.raw);
    buffer_free(&writer.safe);
    sampler_free(sampler);
    return ok;
}

static bool gather(void *context, const char *text, size_t size, Error *error) {
    Buffer *gathered = context;
    buffer_append(gathered, text, size);
    return !gathered->failed || error_out_of_memory(error, "a sample");
}

bool sample_preview(Buffer *text, const Model *model, const Tokenizer *tokenizer, bool is_by_bytes,
                    uint64_t seed, Error *error) {
    Settings defaults;
    settings_default(&defaults);
    SampleSpec spec = {
        .model = model,
        .tokenizer = tokenizer,
        .prompt = "",
        .tokens = is_by_bytes ? PREVIEW_BYTE_TOKENS : PREVIEW_TOKENS,
        .sampling = {defaults.temperature, defaults.top_k, defaults.top_p, seed},
    };
    return sample_text(&spec, (TextSink){gather, text}, error);
}
