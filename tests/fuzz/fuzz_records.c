/* JSON and tables give the same records, or are refused, however their text is cut into pieces. */
#include "src/text/records.h"

#include "parxl/base/memory.h"

#include <stdlib.h>
#include <string.h>

static bool collect(void *context, const char *text, size_t size, Error *error) {
    (void)error;
    if (size == 0 || text[size - 1] != '\n')
        abort();
    buffer_append(context, text, size + 1);
    return true;
}

static bool read_in_pieces(Buffer *out, bool is_table, const char *text, size_t size,
                           size_t piece) {
    Reading reading = {.fields = {"text"},
                       .needs_fields = is_table,
                       .composes_labels = true,
                       .label_field = size % 4 < 2 ? "label" : NULL};
    Records records = {.label = "input", .reading = &reading, .sink = {collect, out}};
    JsonReader json = {.records = &records};
    TableReader table = {.records = &records};
    Error error;
    size_t at = 0;
    bool ok = !is_table || table_find_header(&table, text, size, true, &at);
    for (; ok && at < size; at += piece)
        ok = is_table ? table_take(&table, text + at, MIN(piece, size - at), &error)
                      : json_take(&json, text + at, MIN(piece, size - at), &error);
    ok = ok && (is_table ? table_finish(&table, &error) : json_finish(&json, &error));
    buffer_free(&records.text);
    buffer_free(&records.label_text);
    buffer_free(&records.composed);
    buffer_free(&json.value);
    buffer_free(&table.header);
    buffer_free(&table.pending);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    if (size == 0 || memchr(text, '\0', size))
        return 0; /* decoding leaves no NUL */
    char names[FIELD_NAMES_SIZE];
    table_list_columns(names, text, size, size % 2);
    for (int is_table = 0; is_table < 2; is_table++) {
        Buffer whole = {0}, cut = {0};
        if (read_in_pieces(&whole, is_table, text, size, size) !=
                read_in_pieces(&cut, is_table, text, size, 1 + size % 3) ||
            whole.size != cut.size || memcmp(buffer_text(&whole), buffer_text(&cut), cut.size) != 0)
            abort();
        buffer_free(&whole);
        buffer_free(&cut);
    }
    return 0;
}
