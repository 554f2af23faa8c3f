/* The two kinds of file that hold records, of which one field is the text: JSON and tables. Each
 * reader takes decoded text in pieces of any size, and holds one record at a time. */
#ifndef PARXL_TEXT_RECORDS_H
#define PARXL_TEXT_RECORDS_H

#include "parxl/text/reading.h"
#include "parxl/text/text.h"

enum { RECORD_MAX_SIZE = 200 * 1000 * 1000, FIELD_NAMES_SIZE = 240 };

/* Set the first three, and zero the rest. */
typedef struct {
    const char *label;
    Reading *reading;
    TextSink sink; /* gets each record's text in one piece, which ends in a newline */
    int64_t line;  /* on which the record in hand starts */
    int64_t taken, skipped, first_skipped; /* the last is a line */
    int64_t unlabelled, first_unlabelled;  /* those with text, but without a label that is needed */
    Buffer text, label_text;               /* of the record in hand */
} Records;

/* Counts a record. If it has text, and a label where one is needed, hands over records->text. It
 * empties both. */
bool records_add(Records *records, bool has_text, Error *error);
/* Fails for a file whose records with text all lack the label. `names` are its fields. */
bool records_fail_unlabelled(const Records *records, const char *names, Error *error);
/* Fails for a record past RECORD_MAX_SIZE. */
bool records_check_size(const Records *records, size_t size, Error *error);
/* Adds a name to a list for a message, if there is room. */
void field_names_add(char names[FIELD_NAMES_SIZE], const char *name, size_t size);

/* JSON Lines, objects one after another however they are indented, or one array. */
typedef struct {
    Records *records; /* set it, and zero the rest */
    Buffer value;     /* the record so far */
    int64_t lines, column, start_column;
    int64_t depth;
    bool in_value, in_string, after_backslash;
    bool in_array, had_array, is_by_lines;
    bool has_field; /* some record had it, if only as null */
    int64_t replaced, first_replaced;
    int64_t dropped, first_dropped; /* turns and items without text, in records with some */
    char names[FIELD_NAMES_SIZE];   /* the first record's */
} JsonReader;

bool json_take(JsonReader *json, const char *text, size_t size, Error *error);
/* At the end of the text. */
bool json_finish(JsonReader *json, Error *error);
/* Whether the line is a JSON value, and whether that has a "text" string. */
bool json_sniff_line(const char *line, size_t size, bool *has_text);

/* CSV and TSV. */
typedef struct {
    Records *records;                 /* set it, and zero the rest */
    char delimiter;                   /* NUL in a table of one column */
    bool is_padded;                   /* a space follows each delimiter */
    bool is_unquoted;                 /* it has shown that its quotes are text */
    size_t column, columns, twins;    /* twins: the columns that have the name */
    size_t label_column, label_twins; /* the latter is 0 if there is none */
    int64_t short_rows, first_short, joined_rows, first_joined;
    Buffer header, pending; /* the header's line, and text that is not yet a whole row */
    size_t retry_size;
} TableReader;

/* Looks in the first lines for a header with the reading's text_field, or "text". If there is one,
 * the table is ready for the text from *body on. */
bool table_find_header(TableReader *table, const char *text, size_t size, size_t *body);
bool table_take(TableReader *table, const char *text, size_t size, Error *error);
bool table_finish(TableReader *table, Error *error);
/* Whether the text looks like a table, for which a name such as x.csv lowers the bar. */
bool table_list_columns(char names[FIELD_NAMES_SIZE], const char *text, size_t size, bool is_named);

#endif
