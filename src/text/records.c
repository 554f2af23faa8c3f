#include "records.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME_SIZE = 40 };

static const char BLANKS[] = " \t\n\r";

/* A no-break space would make another class of a label that looks the same. */
static void make_spaces_plain(Buffer *text) {
    size_t size = 0;
    for (size_t at = 0, blank; at < text->size; at += MAX(blank, 1)) {
        blank = utf8_space_size(text->data + at, text->size - at);
        text->data[size++] = (char)(blank ? ' ' : text->data[at]);
    }
    buffer_truncate(text, size);
}

/* Moves the label to the reading, without the blanks around it. */
static bool take_label(Records *records, Error *error) {
    Reading *reading = records->reading;
    make_spaces_plain(&records->label_text);
    const char *label = buffer_text(&records->label_text);
    label += strspn(label, BLANKS);
    size_t size = strlen(label);
    while (size > 0 && strchr(BLANKS, label[size - 1]))
        size--;
    if (reading->composes_labels && !unicode_compose(&records->composed, &label, &size, error))
        return false;
    if (size >= LABEL_SIZE)
        return reading_refuse(reading, OMIT_MALFORMED, error,
                              "%s, line %s, has a label that is longer than the limit of %d bytes. "
                              "Is --label_field=%s the right one?",
                              records->label, format_count(records->line).text, LABEL_SIZE - 1,
                              reading->label_field);
    snprintf(reading->label, LABEL_SIZE, "%.*s", (int)size, label);
    utf8_make_safe(reading->label, UTF8_ONE_LINE);
    buffer_truncate(&records->label_text, 0);
    return !records->label_text.failed || error_out_of_memory(error, records->label);
}

bool records_fail_unlabelled(const Records *records, const char *names, Error *error) {
    return reading_refuse(records->reading, OMIT_NO_LABELS, error,
                          "%s has no labels in \"%s\". Its fields are: %s. Name the one with a "
                          "single label for each text with --label_field.",
                          records->label, records->reading->label_field, names);
}

bool records_fail_no_column(const Records *records, const char *name, const char *names,
                            Error *error) {
    return reading_refuse(records->reading, OMIT_NO_FIELD, error,
                          "%s has no column \"%s\". Its columns are: %s. Name one of them with "
                          "--text_field, or add a header.",
                          records->label, name, names);
}

bool records_add(Records *records, bool has_text, Error *error) {
    Reading *reading = records->reading;
    Buffer *text = &records->text;
    reading->records++;
    if (reading->marks_fields && memchr(buffer_text(text), FIELD_MARK, text->size) &&
        strspn(text->data, (char[]){FIELD_MARK, ' ', '\t', '\n', '\0'}) == text->size) {
        buffer_truncate(text, 0);
        has_text = false;
    }
    if (reading->label_field) {
        if (!take_label(records, error))
            return false;
        has_text = strspn(buffer_text(text), BLANKS) < text->size;
    }
    if (has_text && reading->label_field && !reading->label[0]) {
        if (records->unlabelled++ == 0)
            records->first_unlabelled = records->line;
        buffer_truncate(text, 0);
        return true;
    }
    bool is_handed_on = has_text || reading->keeps_empty;
    if (is_handed_on && (text->size == 0 || text->data[text->size - 1] != '\n'))
        buffer_append(text, "\n", 1);
    if (text->failed)
        return error_out_of_memory(error, records->label);
    if (!has_text && records->skipped++ == 0)
        records->first_skipped = records->line;
    records->taken += has_text;
    reading->record = reading->records;
    bool ok =
        !is_handed_on || records->sink.take(records->sink.context, text->data, text->size, error);
    reading->record = 0;
    buffer_truncate(text, 0);
    return ok;
}

bool records_check_size(const Records *records, size_t size, Error *error) {
    return size <= RECORD_MAX_SIZE ||
           reading_refuse(records->reading, OMIT_MALFORMED, error,
                          "%s, line %s, starts a record that is longer than the limit of %s. Split "
                          "it, or close its quote or bracket.",
                          records->label, format_count(records->line).text,
                          format_bytes(RECORD_MAX_SIZE).text);
}

void field_names_add(char names[FIELD_NAMES_SIZE], const char *name, size_t size) {
    size_t used = strlen(names), room = FIELD_NAMES_SIZE - used;
    size = size > MAX_NAME_SIZE ? boundary_of_character(name, MAX_NAME_SIZE) : size;
    if (size == 0 || path_has_suffix(names, ", ..."))
        return;
    if (size + sizeof ", , ..." > room)
        snprintf(names + used, room, ", ...");
    else
        snprintf(names + used, room, "%s%.*s", used ? ", " : "", (int)size, name);
}
