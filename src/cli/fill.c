/* `parxl fill`: the likeliest pieces for each [MASK] of a text. */
#include "commands.h"

#include "parxl/base/utf8.h"
#include "parxl/infer/guesses.h"
#include "parxl/status/json_fields.h"
#include "parxl/tokenizer/token_text.h"

#include <math.h>
#include <string.h>

/* The token's text, with the space that starts a word; or its name, if that text would not show. */
static void describe(Buffer *shown, const Tokenizer *tokenizer, int32_t id) {
    buffer_truncate(shown, 0);
    tokenizer_append_text(tokenizer, shown, id, false);
    bool shows = strspn(buffer_text(shown), " ") < shown->size;
    for (size_t at = 0; shows && at < shown->size;) {
        uint32_t code;
        int length = utf8_decode(&code, shown->data + at, shown->size - at);
        shows = length > 0 && !utf8_is_control(code);
        at += (size_t)length;
    }
    if (shows)
        return;
    buffer_truncate(shown, 0);
    token_append_name(shown, tokenizer, id);
    if (shown->data)
        utf8_make_safe(shown->data, UTF8_ONE_LINE);
}

static void append_guesses(Job *job, const Guesses *guesses, int index) {
    Buffer *out = &job->output, shown = {0};
    if (job->flags->json)
        json_printf(out, "{'mask':%d,'guesses':[", index + 1);
    else if (index > 0)
        buffer_printf(out, "\n");
    for (const struct Guess *at = guesses->items; at < guesses->items + guesses->count; at++) {
        describe(&shown, job->file->tokenizer, at->id);
        if (job->flags->json)
            json_printf(out, "{'id':%d,'text':%s,'probability':%g}", at->id, buffer_text(&shown),
                        round(at->probability * 1e6) / 1e6);
        else
            buffer_printf(out, "%.4f\t%s\n", at->probability, buffer_text(&shown));
    }
    if (job->flags->json)
        json_printf(out, "]}\n");
    out->failed |= shown.failed;
    buffer_free(&shown);
}

bool command_fill(Job *job, Error *error) {
    Buffer all = {0};
    bool ok = job_open_model(job, error) && job_needs(job, SUITS_GUESSER, job->name, error) &&
              guesses_make(&all, job->file->model, job->file->tokenizer, job->words[1], error);
    const Guesses *masks = (const void *)all.data;
    for (size_t i = 0; ok && i < all.size / sizeof *masks; i++)
        append_guesses(job, &masks[i], (int)i);
    buffer_free(&all);
    return ok;
}
