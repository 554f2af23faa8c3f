/* Each ending of the prompt's last word is scored by the probability of all its tokens, and one
 * is drawn as a token would be. Choosing a token at a time would favour short pieces, which agree
 * with more words, and then have to spell the rest as no training text did. */
#include "parxl/infer/completion.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/utf8.h"
#include "parxl/kernels/kernels.h"
#include "parxl/tokenizer/token_text.h"
#include "sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct Completer {
    const Tokenizer *tokenizer;
    Sampler *sampler; /* marked where the endings part */
    const char *prompt;
    size_t prompt_size;
    Endings endings;
    float *scores; /* an ending each, and then twice as much scratch */
};

Completer *completer_create(const Model *model, const Tokenizer *tokenizer, Error *error) {
    Completer *completer = memory_array(1, sizeof *completer);
    if (!completer) {
        error_out_of_memory(error, "generating text");
        return NULL;
    }
    completer->tokenizer = tokenizer;
    /* The model never saw a longer distance in training. */
    completer->sampler = sampler_create(model, model->shape.mem_len + model->shape.seq_len, error);
    if (completer->sampler)
        return completer;
    free(completer);
    return NULL;
}

void completer_free(Completer *completer) {
    if (!completer)
        return;
    sampler_free(completer->sampler);
    endings_free(&completer->endings);
    free(completer->scores);
    free(completer);
}

static const Ending *ending_at(const Completer *completer, size_t index) {
    return (const Ending *)(const void *)completer->endings.list.data + index;
}

/* Returns the lead's log-probability. */
static float feed_lead(Completer *completer, const Ending *ending) {
    float score = 0;
    sampler_rewind(completer->sampler);
    for (size_t i = 0; i < ending->lead_count; i++) {
        const int32_t *token = completer->endings.leads.ids + ending->lead + i;
        score += sampler_log_probability(completer->sampler, *token);
        sampler_feed(completer->sampler, token, 1);
    }
    return score;
}

/* Their probabilities sum to 1. */
static bool score_endings(Completer *completer, Error *error) {
    size_t count = completer->endings.count;
    free(completer->scores);
    float *scores = completer->scores = memory_array(3 * count, sizeof(float));
    if (!scores)
        return error_out_of_memory(error, "the prompt");
    float lead = 0;
    for (size_t i = 0; i < count; i++) {
        const Ending *ending = ending_at(completer, i);
        if (i == 0 || ending->lead != ending[-1].lead ||
            ending->lead_count != ending[-1].lead_count)
            lead = feed_lead(completer, ending);
        scores[i] = lead + sampler_log_probability(completer->sampler, ending->token);
    }
    ExpSum sum = {-INFINITY, 0};
    kernels->exp_sum(&sum, scores, 1, (int)count);
    for (size_t i = 0; i < count; i++)
        scores[i] = scores[i] - sum.max - logf(sum.sum);
    return true;
}

bool completer_read(Completer *completer, const char *prompt, size_t size, Error *error) {
    const Tokenizer *tokenizer = completer->tokenizer;
    TokenList tokens = {0};
    completer->prompt = prompt;
    completer->prompt_size = size;
    bool ok = (!size || tokenizer_encode(tokenizer, &tokens, prompt, size, error)) &&
              endings_find(&completer->endings, tokenizer, &tokens, prompt, size, error);
    if (ok) {
        sampler_restart(completer->sampler);
        sampler_feed(completer->sampler, &(int32_t){tokenizer_start_id(tokenizer)}, 1);
        sampler_feed_prompt(completer->sampler, tokens.ids, completer->endings.kept);
        sampler_mark(completer->sampler);
    }
    free(tokens.ids);
    return ok && (!completer->endings.count || score_endings(completer, error));
}

/* One completion. */
typedef struct {
    const CompletionSpec *spec;
    const char *stop;
    Buffer piece; /* the latest token's bytes */
    Buffer held;  /* what may be the start of a stop */
    Buffer safe;
    TextStream text, token_text;
    bool follows_space; /* so a word needs none before it */
} Writer;

static bool make_safe(Writer *writer, TextStream *stream, const char *bytes, size_t size,
                      Error *error) {
    buffer_truncate(&writer->safe, 0);
    text_stream_add(stream, &writer->safe, bytes, size);
    return !writer->safe.failed || error_out_of_memory(error, "the generated text");
}

static bool pass_safe(Writer *writer, Error *error) {
    TextSink sink = writer->spec->text;
    return !writer->safe.size ||
           sink.take(sink.context, writer->safe.data, writer->safe.size, error);
}

/* Passes on the first `size` bytes that are held. */
static bool release(Writer *writer, size_t size, Error *error) {
    Buffer *held = &writer->held;
    if (size == 0)
        return true;
    bool ok = make_safe(writer, &writer->text, held->data, size, error) && pass_safe(writer, error);
    memmove(held->data, held->data + size, held->size - size);
    buffer_truncate(held, held->size - size);
    return ok;
}

/* How many of the held bytes are surely text. Sets `stop` if one follows them. */
static size_t find_stop(Writer *writer) {
    const Buffer *held = &writer->held;
    size_t clear = held->size, first_end = SIZE_MAX;
    for (size_t at = 0; at < held->size; at++)
        for (int i = 0; i < writer->spec->stop_count; i++) {
            const char *stop = writer->spec->stops[i];
            size_t end = at + strlen(stop);
            if (memcmp(held->data + at, stop, MIN(end, held->size) - at) != 0)
                continue;
            if (end <= held->size && end < first_end) {
                first_end = end;
                writer->stop = stop;
                clear = at;
            } else if (!writer->stop) {
                clear = MIN(clear, at);
            }
        }
    return clear;
}

/* The token's bytes are those of `piece` after the first `typed`. */
static bool write_token(Writer *writer, DrawnToken token, size_t typed, Error *error) {
    const CompletionSpec *spec = writer->spec;
    const char *bytes = buffer_text(&writer->piece) + typed;
    size_t size = writer->piece.size - typed;
    buffer_append(&writer->held, bytes, size);
    if (writer->piece.failed || writer->held.failed)
        return error_out_of_memory(error, "the generated text");
    if (size)
        writer->follows_space = bytes[size - 1] == '\n';
    if (spec->take_token) {
        if (!make_safe(writer, &writer->token_text, bytes, size, error))
            return false;
        token.text = buffer_text(&writer->safe);
        if (!spec->take_token(spec->text.context, &token, error))
            return false;
    }
    return release(writer, find_stop(writer), error);
}

/* An ending counts as a drawn token if it adds to the text. */
static bool write_ending(Completer *completer, Writer *writer, int64_t *drawn, Error *error) {
    const Sampling *sampling = &writer->spec->sampling;
    size_t count = completer->endings.count;
    Choices choices = {.parts = 1,
                       .starts = {0, (int)count},
                       .scores = completer->scores,
                       .weights = completer->scores + count,
                       .heap = completer->scores + 2 * count};
    /* Tokens take their keys from 1 on. */
    int index = draw_choice(&choices, sampling, random_key(sampling->seed, RANDOM_GENERATION, 0));
    const Ending *ending = ending_at(completer, (size_t)index);
    feed_lead(completer, ending);
    sampler_feed(completer->sampler, &ending->token, 1);
    tokenizer_append_text(completer->tokenizer, &writer->piece, ending->token, false);
    writer->follows_space = false;
    if (writer->piece.size <= ending->typed)
        return true;
    ++*drawn;
    DrawnToken token = {.id = ending->token, .log_probability = completer->scores[index]};
    return write_token(writer, token, ending->typed, error);
}

static bool write_next(Completer *completer, Writer *writer, Error *error) {
    DrawnToken token = {.id = sampler_draw(completer->sampler, &writer->spec->sampling)};
    if (writer->spec->take_token)
        token.log_probability = sampler_log_probability(completer->sampler, token.id);
    buffer_truncate(&writer->piece, 0);
    tokenizer_append_text(completer->tokenizer, &writer->piece, token.id, writer->follows_space);
    bool ok = write_token(writer, token, 0, error);
    sampler_feed(completer->sampler, &token.id, 1);
    return ok;
}

bool completer_write(Completer *completer, const char **stop, const CompletionSpec *spec,
                     Error *error) {
    const char *prompt = completer->prompt;
    size_t size = completer->prompt_size;
    Writer writer = {.spec = spec, .follows_space = !size || strchr(" \t\n", prompt[size - 1])};
    /* The prompt may end inside a character, which the streams then hold. */
    bool ok = make_safe(&writer, &writer.text, prompt, size, error) &&
              (!spec->repeats_prompt || pass_safe(&writer, error));
    writer.token_text = writer.text;
    int64_t drawn = 0;
    sampler_rewind(completer->sampler);
    if (ok && completer->endings.count && spec->tokens > 0)
        ok = write_ending(completer, &writer, &drawn, error);
    for (; ok && !writer.stop && drawn < spec->tokens; drawn++)
        ok = write_next(completer, &writer, error);
    ok = ok && (writer.stop || release(&writer, writer.held.size, error));
    *stop = writer.stop;
    buffer_free(&writer.piece);
    buffer_free(&writer.held);
    buffer_free(&writer.safe);
    return ok;
}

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
