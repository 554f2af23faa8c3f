#include "records.h"

#include "parxl/base/format.h"
#include "parxl/text/boundary.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME_SIZE = 40 };

bool records_add(Records *records, bool has_text, Error *error) {
    Reading *reading = records->reading;
    Buffer *text = &records->text;
    reading->records++;
    if (has_text && (text->size == 0 || text->data[text->size - 1] != '\n'))
        buffer_append(text, "\n", 1);
    if (text->failed)
        return error_out_of_memory(error, records->label);
    if (!has_text && records->skipped++ == 0)
        records->first_skipped = records->line;
    records->taken += has_text;
    reading->record = reading->records;
    bool ok = !has_text || records->sink.take(records->sink.context, text->data, text->size, error);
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
