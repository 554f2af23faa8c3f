#include "lines.h"

#include "parxl/base/format.h"

#include <string.h>

static bool hand_over(Lines *lines, const char *line, size_t size, Error *error) {
    lines->number++;
    bool ok = lines->sink.take(lines->sink.context, line, size, error);
    buffer_truncate(&lines->unfinished, 0);
    return ok;
}

static bool hold(Lines *lines, const char *text, size_t size, Error *error) {
    if (lines->unfinished.size + size > LINES_MAX_SIZE)
        return error_set(error, "%s, line %s, is longer than the limit of %s. Split it.",
                         lines->label, format_count(lines->number + 1).text,
                         format_bytes(LINES_MAX_SIZE).text);
    buffer_append(&lines->unfinished, text, size);
    return !lines->unfinished.failed || error_out_of_memory(error, lines->label);
}

bool lines_take(void *context, const char *text, size_t size, Error *error) {
    Lines *lines = context;
    const Buffer *held = &lines->unfinished;
    const char *end = text + size;
    for (const char *newline; (newline = memchr(text, '\n', (size_t)(end - text)));
         text = newline + 1) {
        size_t length = (size_t)(newline - text);
        bool ok = held->size == 0 ? hand_over(lines, text, length, error)
                                  : hold(lines, text, length, error) &&
                                        hand_over(lines, held->data, held->size, error);
        if (!ok)
            return false;
    }
    return hold(lines, text, (size_t)(end - text), error);
}

bool lines_finish(Lines *lines, bool ok, Error *error) {
    if (ok && lines->unfinished.size > 0)
        ok = hand_over(lines, lines->unfinished.data, lines->unfinished.size, error);
    buffer_free(&lines->unfinished);
    return ok;
}
