/* Tells plain text, JSON and tables apart by their first block. */
#include "records.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <stdio.h>
#include <string.h>

enum { SNIFFED_LINES = 4, TITLE_LINES = 30 };

typedef enum { FORM_UNKNOWN, FORM_PLAIN, FORM_JSON, FORM_TABLE, FORM_ONE_RECORD } Form;

typedef struct {
    Input *input;
    bool has_company;
    const char *folder;
    Form form;
    Buffer head;       /* what has come while the form was unknown */
    size_t retry_size; /* of the head, at which it is looked at again */
    bool has_ended;
    Records records;
    JsonReader json;
    TableReader table;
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

static bool is_named(const Document *document, const char *extension, const char *other) {
    const char *name = path_name(document->input->label);
    return strstr(name, extension) || strstr(name, other);
}

static bool take_nothing(void *context, const char *text, size_t size, Error *error) {
    (void)context, (void)text, (void)size, (void)error;
    return true;
}

typedef enum { TRIAL_FAILS, TRIAL_IS_OPEN, TRIAL_FINDS_PROSE, TRIAL_FINDS_TEXT } Trial;

/* Reads the text as JSON, in silence. Prose may well open with a list of strings and go on. */
static Trial try_json(const Document *document, const char *text, size_t size) {
    const char *end = text + size;
    if (!opens_with(text, end, "{") && !opens_with(text, end, "["))
        return TRIAL_FAILS;
    const Reading *own = document->input->reading;
    Reading reading = {.needs_fields = own->needs_fields, .takes_usual = own->takes_usual};
    memcpy((void *)reading.fields, (const void *)own->fields, sizeof reading.fields);
    Records records = {.label = "", .reading = &reading, .sink = {take_nothing, NULL}};
    JsonReader json = {.records = &records};
    Error ignored;
    bool ok = json_take(&json, text, size, &ignored);
    bool goes_on = !ok && !json.in_array && !json.is_by_lines &&
                   (json.had_array || buffer_text(&json.value)[0] != '{');
    buffer_free(&json.value);
    buffer_free(&records.text);
    if (records.taken > 0 && goes_on)
        return TRIAL_FINDS_PROSE;
    if (records.taken > 0 && (ok || !opens_with(text, end, "[\"")))
        return TRIAL_FINDS_TEXT;
    return ok && records.skipped == 0 && (json.in_value || json.in_array) ? TRIAL_IS_OPEN
                                                                          : TRIAL_FAILS;
}

/* JSON has a record with text near its start. The name and --text_field only settle what something
 * that falls short of this is: a mistake, or a plain text. */
static void recognise_json(Document *document, const char *text, size_t size, bool may_wait) {
    Reading *reading = document->input->reading;
    const char *end = text + size, *label = document->input->label, *line = text;
    bool has_name = is_named(document, ".json", ".ndjson"),
         opens_object = opens_with(text, end, "{\"");
    bool resembles = opens_with(text, end, "[{\""), is_json = false;
    /* The first of JSON Lines may be the faulty one. */
    for (int i = 0; i < SNIFFED_LINES && !is_json && (line = skip_blanks(line, end)) < end; i++) {
        size_t length = strcspn(line, "\n");
        resembles |= opens_with(line, end, "{\"");
        is_json =
            opens_object && *line == '{' && try_json(document, line, length) == TRIAL_FINDS_TEXT;
        line += length;
    }
    is_json |= (has_name || reading->needs_fields) && resembles;
    is_json |=
        has_name && (*text == '"' || opens_with(text, end, "{") || opens_with(text, end, "["));
    Trial trial = is_json ? TRIAL_FINDS_TEXT : try_json(document, text, size);
    is_json = trial == TRIAL_FINDS_TEXT;
    /* A long first record, or a notebook, is known only at its end. */
    if (!is_json && trial == TRIAL_IS_OPEN && !document->has_ended) {
        document->retry_size = may_wait ? 0 : 2 * size;
        return;
    }
    document->form = is_json ? FORM_JSON : FORM_PLAIN;
    if (!is_json && trial == TRIAL_FINDS_PROSE)
        reading_remark(reading, REMARK_PLAIN,
                       "%s opens with JSON, but goes on with other text; read it all as plain text",
                       label);
    else if (!is_json && (resembles || trial == TRIAL_IS_OPEN))
        reading_remark(reading, REMARK_PLAIN,
                       "%s has JSON in it, but no \"text\" field; read it as plain text. "
                       "--text_field names another.",
                       label);
}

/* For a text that is not JSON. Sets *body past a table's header. */
static bool recognise_table(Document *document, const char *text, size_t size, bool may_wait,
                            size_t *body, Error *error) {
    Reading *reading = document->input->reading;
    const char *field = reading->fields[0], *label = document->input->label;
    bool has_name = is_named(document, ".csv", ".tsv") || is_named(document, ".CSV", ".TSV");
    bool is_one_record =
        (reading->takes_files || (reading->label_field && document->folder[0])) && !has_name;
    bool is_expected = has_name || (reading->needs_fields && !is_one_record);
    if ((reading->marks_fields && table_find_fasttext(&document->table, text)) ||
        ((reading->needs_fields || reading->takes_tables) &&
         table_find_header(&document->table, text, size, is_expected, body))) {
        document->form = FORM_TABLE;
        return true;
    }
    if (is_one_record) {
        document->form = FORM_ONE_RECORD;
        document->records.line = 1;
        reading->whole_file = label;
        buffer_printf(&document->records.label_text, "%s", document->folder);
        return true;
    }
    if (reading->needs_fields && may_wait && utf8_count(text, size, '\n') < TITLE_LINES) {
        document->form = FORM_UNKNOWN;
        return true;
    }
    char names[FIELD_NAMES_SIZE];
    bool is_table = table_list_columns(names, text, size, has_name);
    if (reading->needs_fields ? is_table : has_name && reading->keeps_empty)
        return records_fail_no_column(&document->records, field, names, error);
    if (reading->label_field)
        return reading_refuse(
            reading, OMIT_NO_FIELD, error,
            "%s is neither JSON nor a table with a column \"%s\". A classifier "
            "needs records with a text and a label: name their fields with --text_field and "
            "--label_field. It also reads __label__ lines, and a folder of files for each class.",
            label, field);
    if (reading->needs_fields && document->has_company)
        return reading_refuse(reading, OMIT_NO_FIELD, error,
                              "%s is neither JSON nor a table with a column \"%s\".", label, field);
    if (reading->needs_fields)
        reading_remark(reading, REMARK_PLAIN,
                       "%s is neither JSON nor a table with a column \"%s\"; read it as plain text",
                       label, field);
    else if (is_table)
        reading_remark(reading, REMARK_TABLE,
                       "%s looks like a table, and is read as plain text. --text_field takes one "
                       "of its columns: %s",
                       label, names);
    return true;
}

static bool take_known(Document *document, const char *text, size_t size, Error *error) {
    TextSink sink = document->records.sink;
    if (document->form == FORM_JSON)
        return json_take(&document->json, text, size, error);
    if (document->form == FORM_TABLE)
        return table_take(&document->table, text, size, error);
    if (document->form == FORM_PLAIN)
        return sink.take(sink.context, text, size, error);
    buffer_append(&document->records.text, text, size);
    return records_check_size(&document->records, document->records.text.size, error);
}

/* The first block decides, but a pipe that is read as it comes may have to bring more. */
static bool recognise(Document *document, bool may_wait, Error *error) {
    const char *text = document->head.data;
    size_t size = document->head.size, body = 0;
    recognise_json(document, text, size, may_wait);
    if (document->form == FORM_PLAIN &&
        !recognise_table(document, text, size, may_wait, &body, error))
        return false;
    return document->form == FORM_UNKNOWN || take_known(document, text + body, size - body, error);
}

static bool take_block(void *context, const char *text, size_t size, Error *error) {
    Document *document = context;
    if (document->form != FORM_UNKNOWN)
        return take_known(document, text, size, error);
    buffer_append(&document->head, text, size);
    if (document->head.failed)
        return error_out_of_memory(error, document->input->label);
    bool may_wait = document->input->reading->is_drained && document->head.size < INPUT_PIECE;
    return document->head.size < document->retry_size || recognise(document, may_wait, error);
}

static bool finish(Document *document, Error *error) {
    const Records *records = &document->records;
    document->has_ended = true;
    if ((document->form == FORM_UNKNOWN && document->head.size > 0 &&
         !recognise(document, false, error)) ||
        (document->form == FORM_ONE_RECORD && !records_add(&document->records, true, error)) ||
        (document->form == FORM_JSON && !json_finish(&document->json, error)) ||
        (document->form == FORM_TABLE && !table_finish(&document->table, error)))
        return false;
    int64_t all = records->taken + records->skipped + records->unlabelled;
    if (records->unlabelled)
        reading_remark(records->reading, REMARK_UNLABELLED,
                       "%s: skipped %s of %s records for having no label%s, the first on line %s",
                       records->label, format_count(records->unlabelled).text,
                       format_count(all).text, records->has_label_lists ? " or several" : "",
                       format_count(records->first_unlabelled).text);
    if (records->skipped && !records->reading->keeps_empty)
        reading_remark(records->reading, REMARK_SKIPPED,
                       "%s: skipped %s of %s records for having no text, the first on line %s",
                       records->label, format_count(records->skipped).text, format_count(all).text,
                       format_count(records->first_skipped).text);
    return true;
}

static const char *form_name(const Document *document) {
    if (document->form == FORM_JSON)
        return document->json.is_by_lines ? "JSON Lines" : "JSON";
    if (document->table.is_fasttext)
        return "fastText";
    if (document->form == FORM_TABLE)
        return document->table.delimiter == '\t' ? "TSV" : "CSV";
    return "text";
}

bool document_read(Input *input, bool has_company, const char *folder, TextSink sink,
                   FileReport *report, Error *error) {
    Document document = {.input = input, .has_company = has_company, .folder = folder};
    document.records = (Records){.label = input->label, .reading = input->reading, .sink = sink};
    document.json.records = document.table.records = &document.records;
    const char *encoding = NULL;
    bool ok = decode_input(input, (TextSink){take_block, &document}, &encoding, error) &&
              finish(&document, error);
    input->reading->whole_file = NULL;
    snprintf(report->format, sizeof report->format, "%s%s%.30s", form_name(&document),
             encoding ? ", " : "", encoding ? encoding : "");
    report->records = document.records.taken;
    report->skipped = document.records.skipped + document.records.unlabelled;
    Buffer *buffers[] = {&document.head,
                         &document.records.text,
                         &document.records.label_text,
                         &document.records.composed,
                         &document.json.value,
                         &document.table.header,
                         &document.table.pending};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    return ok;
}
