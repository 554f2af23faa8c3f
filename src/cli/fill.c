/* `parxl fill`: the likeliest pieces for each [MASK] of a text. */
#include "commands.h"

#include "model_job.h"
#include "parxl/base/utf8.h"
#include "parxl/engine/engine.h"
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

static bool add_guess(cJSON *list, struct Guess guess, const char *text) {
    cJSON *item = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, item) && cJSON_AddNumberToObject(item, "id", guess.id) &&
           cJSON_AddStringToObject(item, "text", text) &&
           cJSON_AddNumberToObject(item, "probability", round(guess.probability * 1e6) / 1e6);
}

static void append_json(ModelJob *job, Buffer *shown, const Guesses *guesses, size_t index) {
    cJSON *object = cJSON_CreateObject();
    bool ok = cJSON_AddNumberToObject(object, "mask", (double)index + 1);
    cJSON *list = cJSON_AddArrayToObject(object, "guesses");
    for (int i = 0; ok && i < guesses->count; i++) {
        describe(shown, job->file->tokenizer, guesses->items[i].id);
        ok = list && add_guess(list, guesses->items[i], buffer_text(shown));
    }
    fields_print(&job->output, object, ok);
}

static void append_plain(ModelJob *job, Buffer *shown, const Guesses *guesses, size_t index) {
    buffer_append(&job->output, "\n", index > 0);
    for (int i = 0; i < guesses->count; i++) {
        describe(shown, job->file->tokenizer, guesses->items[i].id);
        buffer_printf(&job->output, "%.4f\t%s\n", guesses->items[i].probability,
                      buffer_text(shown));
    }
}

static bool fill(ModelJob *job, const Invocation *invocation, Error *error) {
    Buffer all = {0}, shown = {0};
    bool ok =
        guesses_make(&all, job->file->model, job->file->tokenizer, invocation->words[1], error);
    const Guesses *masks = (const void *)all.data;
    for (size_t i = 0; ok && i < all.size / sizeof *masks; i++)
        (invocation->flags.json ? append_json : append_plain)(job, &shown, &masks[i], i);
    job->output.failed |= shown.failed;
    buffer_free(&all);
    buffer_free(&shown);
    return ok && model_job_flush(job, error);
}

static int lead(const void *context) {
    ModelJob job = {0};
    Error error;
    bool ok = model_job_open(&job, context, &error) &&
              model_job_needs(&job, SUITS_GUESSER, "fill", &error) && fill(&job, context, &error);
    return model_job_close(&job, ok, &error);
}

int command_fill(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
