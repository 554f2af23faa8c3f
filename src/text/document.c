#include "document.h"

#include "decode.h"
#include "lines.h"
#include "parxl/base/file.h"
#include "parxl/base/format.h"

#include <cJSON.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { ESCAPE_SIZE = 6 }; /* a backslash, a u and four digits */

enum { SNIFFED_LINES = 4 };

typedef enum { LIKE_NOTHING, LIKE_OBJECT, LIKE_RECORD } Likeness;
typedef enum { FORM_UNKNOWN, FORM_PLAIN, FORM_JSON_LINES, FORM_SIDE_FILE } Form;

typedef struct {
    const char *path;
    TextSink sink;
    Reading *reading;
    Form form;
    Lines lines;
    Buffer line;
} Document;

static const char *skip_blanks(const char *text, const char *end) {
    while (text < end && (*text == ' ' || *text == '\t' || *text == '\n'))
        text++;
    return text;
}

/* Whether the text opens with these characters, blanks aside. */
static bool opens_with(const char *text, const char *end, const char *marks) {
    for (; *marks; marks++, text++) {
        text = skip_blanks(text, end);
        if (text == end || *text != *marks)
            return false;
    }
    return true;
}

/* The code of the escape that `text` starts with, or -1. */
static long escaped_code(const char *text) {
    if (text[0] != '\\' || text[1] != 'u')
        return -1;
    char digits[5] = "";
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)text[2 + i]))
            return -1;
        digits[i] = text[2 + i];
    }
    return strtol(digits, NULL, 16);
}

/* Crawled text holds escapes for NUL, at which cJSON ends a string, and for half a surrogate pair,
 * which it rejects. Both become U+FFFD, as they do in a plain file. */
static void mend_escapes(char *line) {
    for (char *at = line; (at = strchr(at, '\\')) && at[1]; at += 2) {
        long code = escaped_code(at);
        if (code >> 10 == 0xD800 >> 10 && escaped_code(at + ESCAPE_SIZE) >> 10 == 0xDC00 >> 10)
            at += ESCAPE_SIZE;
        else if (code == 0 || (code >= 0xD800 && code < 0xE000))
            for (int i = 0; i < 4; i++)
                at[2 + i] = "FFFD"[i];
    }
}

/* The line as a JSON value, or NULL with *column at the fault. */
static cJSON *parse_line(Document *document, const char *text, size_t size, size_t *column) {
    Buffer *line = &document->line;
    buffer_truncate(line, 0);
    buffer_append(line, text, size);
    if (line->failed)
        return NULL;
    mend_escapes(line->data);
    const char *end = line->data;
    cJSON *value = cJSON_ParseWithLengthOpts(line->data, line->size + 1, &end, true);
    *column = (size_t)(end - line->data) + 1;
    return value;
}

static char *text_field(const cJSON *value) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(value, "text"));
}

static bool hand_over(const Document *document, char *text, Error *error) {
    bool after_return = false;
    size_t size = decode_line_ends(text, strlen(text), &after_return);
    if (size == 0 || text[size - 1] != '\n')
        text[size++] = '\n'; /* over the terminator */
    return document->sink.take(document->sink.context, text, size, error);
}

static bool take_json_line(void *context, const char *text, size_t size, Error *error) {
    Document *document = context;
    if (skip_blanks(text, text + size) == text + size)
        return true;
    size_t column = 0;
    cJSON *value = parse_line(document, text, size, &column);
    const char *label = document->lines.label;
    int64_t number = document->lines.number;
    char *field = cJSON_IsObject(value) ? text_field(value) : NULL;
    bool ok = false;
    if (field)
        ok = hand_over(document, field, error);
    else if (document->line.failed)
        error_out_of_memory(error, label);
    else if (opens_with(text, text + size, "["))
        error_set(error,
                  "%s, line %s, opens a JSON array, but parxl reads an object a line. "
                  "Convert it: jq -c '.[]' FILE",
                  label, format_count(number).text);
    else if (value)
        error_set(
            error,
            "%s, line %s, has no \"text\" string. Each line must be like {\"text\": \"...\"}; "
            "to use another field, pipe it in: jq -r .FIELD FILE | parxl train -",
            label, format_count(number).text);
    else
        error_set(error,
                  "%s, line %s, is not valid JSON at column %s. Each line must be a whole object; "
                  "mend or remove that one.",
                  label, format_count(number).text, format_count((int64_t)column).text);
    cJSON_Delete(value);
    return ok;
}

/* The most that one of the first lines is of a JSON Lines record. */
static Likeness sniff_lines(Document *document, const char *line, const char *end) {
    Likeness likeness = LIKE_NOTHING;
    for (int i = 0; i < SNIFFED_LINES && (line = skip_blanks(line, end)) < end; i++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *stop = newline ? newline : end;
        size_t column, size = (size_t)(stop - line);
        if (!newline && size > DECODE_BLOCK / 8 && opens_with(line, stop, "{\""))
            return LIKE_RECORD; /* it may go on in the next block */
        cJSON *value = *line == '{' ? parse_line(document, line, size, &column) : NULL;
        if (value && likeness != LIKE_RECORD)
            likeness = text_field(value) ? LIKE_RECORD : LIKE_OBJECT;
        cJSON_Delete(value);
        line = stop;
    }
    return likeness;
}

/* JSON Lines open with an object, and one of their first lines has a `text`. The name only settles
 * what something that falls short of this is: a mistake, a plain text, or a side file of a folder,
 * such as its metadata.json. */
static Form recognise(Document *document, const char *text, size_t size) {
    const char *end = text + size, *name = path_name(document->path);
    Likeness likeness = sniff_lines(document, text, end);
    bool opens_object = opens_with(text, end, "{\"");
    bool resembles = likeness != LIKE_NOTHING || opens_with(text, end, "[{\"");
    bool is_named = strstr(name, ".json") || strstr(name, ".ndjson");
    if (document->reading->has_many_files && path_has_suffix(name, ".json") &&
        likeness != LIKE_RECORD && (opens_with(text, end, "{") || opens_with(text, end, "[")))
        return FORM_SIDE_FILE;
    if ((opens_object && likeness == LIKE_RECORD) || (is_named && (opens_object || resembles)))
        return FORM_JSON_LINES;
    if (resembles && reading_may_notice(document->reading))
        progress_notice(document->reading->progress, NOTICE_WARNING,
                        "%s has JSON in it, but not an object with a \"text\" field on each line; "
                        "read it as plain text",
                        document->lines.label);
    return FORM_PLAIN;
}

static bool take_block(void *context, const char *text, size_t size, Error *error) {
    Document *document = context;
    if (document->form == FORM_UNKNOWN)
        document->form = recognise(document, text, size);
    if (document->form == FORM_JSON_LINES)
        return lines_take(&document->lines, text, size, error);
    return document->form == FORM_SIDE_FILE ||
           document->sink.take(document->sink.context, text, size, error);
}

bool document_read(const char *path, TextSink sink, Reading *reading, Error *error) {
    Document document = {.path = path, .sink = sink, .reading = reading};
    document.lines = (Lines){.label = input_label(path), .sink = {take_json_line, &document}};
    bool ok = decode_file(path, (TextSink){take_block, &document}, reading, error);
    ok = lines_finish(&document.lines, ok, error);
    if (document.form == FORM_SIDE_FILE && reading_may_notice(reading))
        progress_notice(reading->progress, NOTICE_WARNING,
                        "skipped %s, which is JSON but not an object with a \"text\" field on "
                        "each line",
                        path);
    buffer_free(&document.line);
    return ok;
}
