#include "line_output.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/status/json_fields.h"
#include "parxl/tokenizer/token_text.h"

#include <inttypes.h>
#include <math.h>

bool json_add_place(cJSON *object, const LineResult *line) {
    const TextItem *item = &line->item;
    return cJSON_AddNumberToObject(object, "line", (double)item->line) &&
           (!item->record || cJSON_AddNumberToObject(object, "record", (double)item->record)) &&
           (!line->dropped ||
            cJSON_AddNumberToObject(object, "dropped_tokens", (double)line->dropped));
}

/* cJSON writes null for a number that is not finite. */
bool json_add_score(cJSON *object, const Score *score, bool is_encoder) {
    bool ok = cJSON_AddNumberToObject(object, "loss", score->loss) &&
              (is_encoder || cJSON_AddNumberToObject(object, "perplexity", exp(score->loss)));
    for (int i = 0; ok && i < score->metrics.count; i++)
        ok = cJSON_AddNumberToObject(object, score->metrics.items[i].name,
                                     score->metrics.items[i].value);
    return ok && cJSON_AddNumberToObject(object, "tokens", (double)score->tokens);
}

static Score score_of(const LineResult *line) {
    double nats = line->count ? 0 : NAN;
    for (size_t i = 0; i < line->count; i++)
        nats += line->losses[i];
    Score score = {.loss = nats / (double)MAX(line->count, 1), .tokens = (int64_t)line->count};
    metrics_set(&score.metrics, BITS_PER_BYTE, nats / M_LN2 / (double)(line->item.size + 1));
    return score;
}

/* Goes through a line's tokens. */
typedef struct {
    const LineResult *line;
    Buffer spans;
    TextStream stream;
    Buffer text; /* the characters that the latest token completes, safe to print */
} Walk;

static TokenSpan visit(Walk *walk, size_t index) {
    TokenSpan span = ((const TokenSpan *)(const void *)buffer_text(&walk->spans))[index];
    buffer_truncate(&walk->text, 0);
    text_stream_add(&walk->stream, &walk->text, walk->line->item.text + span.start,
                    span.end - span.start);
    return span;
}

static bool add_tokens(cJSON *object, Walk *walk) {
    const LineResult *line = walk->line;
    cJSON *list = cJSON_AddArrayToObject(object, "per_token");
    for (size_t i = 0; list && i < line->count; i++) {
        TokenSpan span = visit(walk, i);
        cJSON *token = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, token) ||
            !cJSON_AddNumberToObject(token, "id", line->ids[i]) ||
            !cJSON_AddStringToObject(token, "text", buffer_text(&walk->text)) ||
            !cJSON_AddNumberToObject(token, "start", (double)span.start) ||
            !cJSON_AddNumberToObject(token, "end", (double)span.end) ||
            !cJSON_AddNumberToObject(token, "loss", round(line->losses[i] * 1e6) / 1e6))
            return false;
    }
    return list;
}

static void append_rows(Buffer *out, Walk *walk) {
    for (size_t i = 0; i < walk->line->count; i++) {
        TokenSpan span = visit(walk, i);
        buffer_printf(out, "\t%.4f\t%zu\t", walk->line->losses[i], span.start);
        buffer_append_line(out, buffer_text(&walk->text), walk->text.size);
    }
}

/* On one line, and safe to print. */
static void append_text(Buffer *out, const char *text, size_t size) {
    buffer_append_line(out, text, size);
    buffer_truncate(out, out->size - 1);
}

/* A character of several tokens has the colour of the worst. The newline shows as a space. */
static void append_coloured(Buffer *out, Walk *walk) {
    enum { LEVELS = 4 };
    static const char *const COLOURS[LEVELS] = {NULL, "33", "30;43",
                                                "97;41"}; /* by powers of ten */
    const LineResult *line = walk->line;
    size_t done = 0, start = SIZE_MAX;
    double worst = 0;
    for (size_t i = 0; i < line->count; i++) {
        TokenSpan span = visit(walk, i);
        start = MIN(start, MAX(span.start, done));
        worst = fmax(worst, line->losses[i]);
        if (walk->stream.held_size || span.end <= start)
            continue;
        append_text(out, line->item.text + done, start - done);
        const char *colour = COLOURS[(int)fmin(worst / M_LN10, LEVELS - 1)];
        if (colour)
            buffer_printf(out, "\033[%sm", colour);
        append_text(out, line->item.text + start, span.end - start);
        buffer_printf(out, "%s", colour ? "\033[m" : "");
        done = span.end;
        start = SIZE_MAX;
        worst = 0;
    }
    buffer_append_line(out, line->item.text + done, line->item.size - MIN(done, line->item.size));
}

static void append_plain(Buffer *out, Walk *walk, const Score *score, LineStyle style) {
    buffer_printf(out, "%.4f\t%.2f\t%" PRId64 "\t", score->loss, exp(score->loss), score->tokens);
    if (style.has_tokens && style.has_colours) {
        append_coloured(out, walk);
        return;
    }
    buffer_append_line(out, walk->line->item.text, walk->line->item.size);
    if (style.has_tokens)
        append_rows(out, walk);
}

bool line_output_append(Buffer *out, const LineResult *line, LineStyle style, Error *error) {
    Walk walk = {.line = line};
    Score score = score_of(line);
    bool ok = !style.has_tokens || token_spans(&walk.spans, style.tokenizer, line->ids, line->count,
                                               line->item.text, line->item.size + 1, error);
    if (ok && style.is_json) {
        cJSON *object = cJSON_CreateObject();
        fields_print(out, object,
                     json_add_place(object, line) && json_add_score(object, &score, false) &&
                         (!style.has_tokens || add_tokens(object, &walk)));
    } else if (ok) {
        append_plain(out, &walk, &score, style);
    }
    out->failed |= walk.text.failed;
    buffer_free(&walk.spans);
    buffer_free(&walk.text);
    return ok;
}
