/* The text is cut into records here, so that no file is held whole. cJSON parses each. */
#include "records.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"

#include <cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ESCAPE_SIZE = 6,         /* a backslash, a u and four digits */
    PATIENCE_RECORDS = 1000, /* so many without the field show that it is the wrong one */
};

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
 * which it rejects. Both become U+FFFD, as they do in a plain file. Returns their number. cJSON
 * takes a \u without its digits for NUL too, so that becomes an escape which it rejects. */
static int64_t mend_escapes(char *value) {
    int64_t count = 0;
    for (char *at = value; (at = strchr(at, '\\')) && at[1]; at += 2) {
        long code = escaped_code(at);
        if (code >> 10 == 0xD800 >> 10 && escaped_code(at + ESCAPE_SIZE) >> 10 == 0xDC00 >> 10) {
            at += ESCAPE_SIZE;
        } else if (code < 0 && at[1] == 'u') {
            at[1] = 'U';
        } else if (code == 0 || (code >= 0xD800 && code < 0xE000)) {
            for (int i = 0; i < 4; i++)
                at[2 + i] = "FFFD"[i];
            count++;
        }
    }
    return count;
}

/* Python writes NaN and Infinity, which JSON lacks. Each becomes an empty list of the same length,
 * which is neither a text nor a label. */
static void mend_numbers(char *value) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    bool in_string = false;
    for (char *at = value; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_string = !in_string;
        for (size_t i = 0; !in_string && i < COUNT_OF(words); i++) {
            size_t size = strlen(words[i]);
            if (strncmp(at, words[i], size) == 0) {
                memset(at, ' ', size);
                at[0] = '[';
                at[1] = ']';
            }
        }
    }
}

/* NULL with *end at the fault, and with errno at ENOMEM if that is the cause. */
static cJSON *parse(const Buffer *value, const char **end) {
    *end = value->data;
    errno = 0;
    return cJSON_ParseWithLengthOpts(value->data, value->size + 1, end, true);
}

/* Of several of that name the last, as in Python; else the first in any letter case. */
static const cJSON *find_field(const cJSON *object, const char *name) {
    const cJSON *exact = NULL;
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        exact = strcmp(item->string, name) == 0 ? item : exact;
    return exact || !cJSON_IsObject(object) ? exact : cJSON_GetObjectItem(object, name);
}

static void append_line(Buffer *text, const char *line) {
    size_t start = text->size;
    bool after_return = false;
    buffer_append(text, line, strlen(line));
    if (text->size > start)
        buffer_truncate(
            text, start + decode_line_ends(text->data + start, text->size - start, &after_return));
    if (text->size == start || text->data[text->size - 1] != '\n')
        buffer_append(text, "\n", 1);
}

/* A turn of a chat. Its content is a string, or a list of parts of which some have text.
 * Returns the number of parts without, or 1 if the whole turn has none. */
static int64_t append_turn(Buffer *text, const cJSON *turn) {
    bool has_role = find_field(turn, "role") != NULL;
    const char *role = cJSON_GetStringValue(find_field(turn, has_role ? "role" : "from"));
    const cJSON *content = find_field(turn, has_role ? "content" : "value");
    bool has_parts = cJSON_IsArray(content), is_empty = true;
    int64_t dropped = 0;
    for (const cJSON *part = has_parts ? content->child : content; role && part;
         part = has_parts ? part->next : NULL) {
        const char *line =
            cJSON_GetStringValue(cJSON_IsObject(part) ? find_field(part, "text") : part);
        if (line && is_empty)
            buffer_printf(text, "%s: ", role);
        if (line)
            append_line(text, line);
        is_empty = is_empty && !line;
        dropped += !line;
    }
    return is_empty ? 1 : dropped;
}

/* A string; or a list of strings or of turns, a line to each. Returns the number dropped. */
static int64_t append_field(Buffer *text, const cJSON *field) {
    int64_t dropped = 0;
    if (!field)
        return 0;
    if (cJSON_IsString(field))
        append_line(text, field->valuestring);
    for (const cJSON *item = cJSON_IsArray(field) ? field->child : NULL; item; item = item->next) {
        if (cJSON_IsString(item))
            append_line(text, item->valuestring);
        else
            dropped += append_turn(text, item);
    }
    return dropped;
}

/* A string, a number, true or false, or a list of one such. */
static void append_scalar(Buffer *label, const cJSON *field) {
    char digits[32];
    field = field && cJSON_IsArray(field) && cJSON_GetArraySize(field) == 1 ? field->child : field;
    if (!field)
        return;
    if (cJSON_IsString(field)) {
        buffer_printf(label, "%s", field->valuestring);
    } else if (cJSON_IsNumber(field)) {
        snprintf(digits, sizeof digits, "%.15g", field->valuedouble);
        buffer_printf(label, strtod(digits, NULL) == field->valuedouble ? "%.15g" : "%.16g",
                      field->valuedouble);
    } else if (cJSON_IsBool(field)) {
        buffer_printf(label, cJSON_IsTrue(field) ? "true" : "false");
    }
}

/* cJSON gives a number as a double, which has lost the last digits of a long one. */
static bool append_label(Records *records, const cJSON *field, Error *error) {
    const cJSON *first = cJSON_IsArray(field) ? field->child : field;
    records->has_label_lists |= first && first != field && first->next;
    append_scalar(&records->label_text, field);
    return !(fabs(cJSON_GetNumberValue(first)) >= 0x1p53) ||
           reading_refuse(records->reading, OMIT_MALFORMED, error,
                          "%s, line %s, has a label that is too long a number to be read exactly. "
                          "Write the labels as strings, in double quotes.",
                          records->label, format_count(records->line).text);
}

/* The first of the reading's fields that no record has had, or NULL. */
static const char *missing_field(const JsonReader *json) {
    const char *const *fields = json->records->reading->fields;
    int i = 0;
    while (fields[i] && json->has_fields >> i & 1)
        i++;
    return fields[i];
}

static bool fail_no_text(const JsonReader *json, Error *error) {
    const Records *records = json->records;
    const char *missing = missing_field(json),
               *field = missing ? missing : records->reading->fields[0];
    if (records->unlabelled && !missing)
        return records_fail_unlabelled(records, json->names, error);
    if (!json->names[0])
        return reading_refuse(records->reading, OMIT_NO_FIELD, error,
                              "%s is JSON, but holds neither strings nor objects with a \"%s\".",
                              records->label, field);
    return reading_refuse(records->reading, OMIT_NO_FIELD, error,
                          "%s has no \"%s\" string in any record. Its fields are: %s. Name the "
                          "text's with --text_field%s.",
                          records->label, field, json->names,
                          missing ? "" : ", and write each record as an object of its own");
}

/* The first set of which the record has the first and the last name. */
static const char *const *fields_of(const cJSON *record, const Reading *reading) {
    const char *const *names;
    for (size_t set = 0; (names = reading_field_set(reading, set)); set++) {
        size_t last = 0;
        while (names[last + 1])
            last++;
        if (find_field(record, names[0]) && find_field(record, names[last]))
            return names;
    }
    return reading->fields;
}

/* Returns the number of turns and items dropped. Of several fields, an empty one gives no line, and
 * a number is text. */
static int64_t append_record(JsonReader *json, const cJSON *record) {
    Buffer *text = &json->records->text;
    const char *const *names = fields_of(record, json->records->reading);
    int64_t dropped = 0;
    for (int i = 0; names[i]; i++) {
        const cJSON *field =
            cJSON_IsString(record) && i == 0 ? record : find_field(record, names[i]);
        json->has_fields |= (unsigned)(field != NULL) << i;
        if (i > 0 && json->records->reading->marks_fields) {
            buffer_truncate(text, text->size - path_has_suffix(buffer_text(text), "\n"));
            buffer_printf(text, "%c", FIELD_MARK);
        }
        if (names[1] && (cJSON_IsNumber(field) || cJSON_IsBool(field))) {
            append_scalar(text, field);
            buffer_append(text, "\n", 1);
        } else if (!names[1] || !cJSON_IsString(field) || *cJSON_GetStringValue(field)) {
            dropped += append_field(text, field);
        }
    }
    return text->size > 0 || json->records->reading->needs_fields ? dropped
                                                                  : append_turn(text, record);
}

static bool is_first(const JsonReader *json) {
    return json->records->taken + json->records->skipped + json->records->unlabelled == 0;
}

static bool take_record(JsonReader *json, const cJSON *record, int64_t mended, Error *error) {
    Records *records = json->records;
    const Reading *reading = records->reading;
    const cJSON *list =
        json->is_alone && reading->keeps_empty ? find_field(record, reading->fields[0]) : NULL;
    if (list && cJSON_GetArraySize(list) > 1 && cJSON_IsString(list->child))
        return reading_refuse(records->reading, OMIT_MALFORMED, error,
                              "%s is one record whose \"%s\" is a list, so its rows are not known. "
                              "Write each text as an object of its own.",
                              records->label, reading->fields[0]);
    int64_t dropped = append_record(json, record);
    if (dropped > 0 && records->text.size > 0) {
        json->first_dropped = json->dropped ? json->first_dropped : records->line;
        json->dropped += dropped;
    }
    if (reading->label_field &&
        !append_label(records, find_field(record, reading->label_field), error))
        return false;
    if (mended > 0 && strstr(buffer_text(&records->text), "\xEF\xBF\xBD")) {
        json->first_replaced = json->replaced ? json->first_replaced : records->line;
        json->replaced += mended;
    }
    if (is_first(json) && cJSON_IsObject(record))
        for (const cJSON *item = record->child; item; item = item->next)
            field_names_add(json->names, item->string, strlen(item->string));
    return records_add(records, records->text.size > 0, error) &&
           (json->has_fields || records->taken > 0 || records->skipped < PATIENCE_RECORDS ||
            fail_no_text(json, error));
}

static bool fail_syntax(const JsonReader *json, int64_t line, int64_t column, const char *remedy,
                        Error *error) {
    return reading_refuse(json->records->reading, OMIT_MALFORMED, error,
                          "%s, line %s, is not valid JSON at column %s. %s", json->records->label,
                          format_count(line).text, format_count(column).text, remedy);
}

/* What a person or a program may have meant as JSON. `at` is at the fault or just past it. */
static const char *remedy_for(const char *value, const char *at) {
    const char *before = at;
    while (before > value && strchr(" \t\n}]", before[-1]))
        before--;
    if (strncmp(at, "\\U", 2) == 0)
        return "A backslash starts an escape in JSON. Write it as \\\\.";
    if (*value == '`')
        return "Remove Markdown's lines of backticks.";
    if (*value == '#' || *value == '/')
        return "JSON has no comments. Remove this one.";
    if (*at == '\'' || (at > value && at[-1] == '\''))
        return "JSON takes only double quotes. In Python, write with json.dumps().";
    if (before > value && before[-1] == ',' && (!*at || *at == '}' || *at == ']'))
        return "The record is cut short, or has a comma before its closing bracket.";
    return "Mend or remove that record.";
}

/* Parses what has been gathered, whole or not. */
static bool end_value(JsonReader *json, Error *error) {
    Records *records = json->records;
    Buffer *value = &json->value;
    if (value->failed)
        return error_out_of_memory(error, records->label);
    int64_t mended = mend_escapes(value->data);
    const char *end;
    cJSON *record = parse(value, &end);
    if (!record && errno != ENOMEM) {
        mend_numbers(value->data);
        record = parse(value, &end);
    }
    if (!record && errno == ENOMEM)
        return error_out_of_memory(error, records->label);
    if (!record) {
        int64_t line = records->line, column = json->start_column;
        for (const char *at = value->data; at < end; at++) {
            line += *at == '\n';
            column = *at == '\n' ? 1 : column + 1;
        }
        return fail_syntax(json, line, column, remedy_for(value->data, end), error);
    }
    if (!json->in_array && is_first(json))
        json->is_by_lines = json->lines + 1 == records->line;
    bool ok = take_record(json, record, mended, error);
    cJSON_Delete(record);
    buffer_truncate(value, 0);
    json->in_value = false;
    return ok;
}

/* Returns how much of the text belongs to the value in hand, and sets *ends if that is the last of
 * it. A line end where none may stand ends it too, so that the fault is named where it is. */
static size_t scan_value(JsonReader *json, const char *text, size_t size, bool *ends) {
    size_t at = 0;
    for (*ends = false; at < size && !*ends; at++, json->column++) {
        char byte = text[at];
        bool is_bare = !json->in_string && json->depth == 0;
        if ((byte == '\n' && (json->in_string || json->is_by_lines || is_bare)) ||
            (is_bare && (byte == ',' || byte == ']') && (at > 0 || json->value.size > 0))) {
            *ends = true;
            break;
        }
        if (json->in_string) {
            json->in_string = byte != '"' || json->after_backslash;
            json->after_backslash = byte == '\\' && !json->after_backslash;
            *ends = !json->in_string && json->depth == 0;
        } else if (byte == '"') {
            json->in_string = true;
        } else if (byte == '{' || byte == '[') {
            json->depth++;
        } else if (byte == '}' || byte == ']') {
            *ends = --json->depth <= 0;
        } else if (byte == '\n') {
            json->lines++;
            json->column = -1;
        }
    }
    return at;
}

/* Passes over a byte between records, or starts a value at it. Files that were joined by cat bring
 * their byte order marks along. */
static bool step_between(JsonReader *json, char byte, Error *error) {
    Records *records = json->records;
    if (byte == '[' && is_first(json) && !json->had_array) {
        json->in_array = json->had_array = true;
    } else if (byte == ']' && json->in_array) {
        json->in_array = false;
    } else if ((unsigned char)byte > ' ' && !strchr(",\xEF\xBB\xBF", byte)) {
        json->in_value = true;
        records->line = json->lines + 1;
        json->start_column = json->column + 1;
        return json->in_array || !json->had_array ||
               fail_syntax(json, records->line, json->start_column,
                           "Nothing may follow an array. Write one array, or an object a line.",
                           error);
    }
    json->lines += byte == '\n';
    json->column = byte == '\n' ? 0 : json->column + 1;
    return true;
}

bool json_take(JsonReader *json, const char *text, size_t size, Error *error) {
    for (size_t at = 0; at < size;) {
        if (!json->in_value) {
            if (!step_between(json, text[at], error))
                return false;
            at += !json->in_value;
            continue;
        }
        bool ends;
        size_t length = scan_value(json, text + at, size - at, &ends);
        if (!records_check_size(json->records, json->value.size + length, error))
            return false;
        buffer_append(&json->value, text + at, length);
        at += length;
        json->is_alone =
            ends && is_first(json) && !json->in_array && !json->records->reading->is_drained;
        for (size_t after = at; json->is_alone && after < size; after++)
            json->is_alone = (unsigned char)text[after] <= ' ';
        if (ends && !end_value(json, error))
            return false;
    }
    return true;
}

bool json_finish(JsonReader *json, Error *error) {
    Records *records = json->records;
    if (json->in_value && !end_value(json, error))
        return false;
    if (json->in_array)
        return fail_syntax(json, json->lines + 1, json->column + 1,
                           "Its array is not closed, so it may be cut short.", error);
    if (json->replaced)
        reading_remark(records->reading, REMARK_STRAYS,
                       "%s: replaced %s stray escape%s with U+FFFD, the first on line %s",
                       records->label, format_count(json->replaced).text,
                       json->replaced == 1 ? "" : "s", format_count(json->first_replaced).text);
    if (json->dropped)
        reading_remark(
            records->reading, REMARK_ITEMS,
            "%s: skipped %s of its turns and list items for having no text, the first in "
            "the record on line %s. A turn needs a \"role\" and a \"content\".",
            records->label, format_count(json->dropped).text,
            format_count(json->first_dropped).text);
    bool lacks_field = records->reading->needs_fields && missing_field(json);
    return (records->taken > 0 && !lacks_field) ||
           (records->reading->keeps_empty && !missing_field(json)) || fail_no_text(json, error);
}
