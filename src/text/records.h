/* The text that one unpacked file stands for: its own, or some fields of each of its records. JSON
 * and tables hold records. Each of their readers takes decoded text in pieces of any size, and
 * holds one record at a time. */
#ifndef PARXL_TEXT_RECORDS_H
#define PARXL_TEXT_RECORDS_H

#include "parxl/text/input.h"
#include "parxl/text/text.h"

enum { RECORD_MAX_SIZE = 200 * 1000 * 1000, FIELD_NAMES_SIZE = 240 };

/* The file is judged in blocks of this many bytes, so a pipe and a file give the same text. */
enum { DECODE_BLOCK = 1 << 20 };

/* Hands the sink whole characters as UTF-8 with LF line ends and no NUL, a block at a time, each
 * followed by a NUL. A binary file fails before the first. The encoding is that of a byte order
 * mark, else the reading's, else UTF-8; *encoding becomes its name, or NULL for UTF-8. Stray bytes
 * are an error unless it was marked or named. */
bool decode_input(Input *input, TextSink sink, const char **encoding, Error *error);

/* Turns CRLF and CR into LF, in place, and returns the new size. `after_return` says whether the
 * text before ended in CR, and is updated. */
size_t decode_line_ends(char *text, size_t size, bool *after_return);

/* As decode_input(). Sets the report's format, records and skipped. A file that `has_company` is
 * one of a folder or an archive, and so not necessarily meant. `folder` is the name of the
 * subfolder that it lies in, or empty: for a classifier, a plain text there is one record with that
 * label. */
bool document_read(Input *input, bool has_company, const char *folder, TextSink sink,
                   FileReport *report, Error *error);

/* Set the first three, and zero the rest. */
typedef struct {
    const char *label;
    Reading *reading;
    TextSink sink; /* gets each record's text in one piece, which ends in a newline */
    int64_t line;  /* on which the record in hand starts */
    int64_t taken, skipped, first_skipped; /* the last is a line */
    int64_t unlabelled, first_unlabelled;  /* those with text, but without a label that is needed */
    bool has_label_lists;                  /* some of those had several */
    Buffer text, label_text, composed;     /* of the record in hand */
} Records;

/* Counts a record. If it has text, and a label where one is needed, hands over records->text. It
 * empties both. */
bool records_add(Records *records, bool has_text, Error *error);
/* Fails for a file whose records with text all lack the label. `names` are its fields. */
bool records_fail_unlabelled(const Records *records, const char *names, Error *error);
bool records_fail_no_column(const Records *records, const char *name, const char *names,
                            Error *error);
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
    unsigned has_fields; /* a bit for each of the reading's that some record had, if only as null */
    bool is_alone;       /* nothing follows the record in hand */
    int64_t replaced, first_replaced;
    int64_t dropped, first_dropped; /* turns and items without text, in records with some */
    char names[FIELD_NAMES_SIZE];   /* the first record's */
} JsonReader;

bool json_take(JsonReader *json, const char *text, size_t size, Error *error);
/* At the end of the text. */
bool json_finish(JsonReader *json, Error *error);

/* CSV and TSV. */
typedef struct {
    Records *records;         /* set it, and zero the rest */
    char delimiter;           /* NUL in a table of one column */
    bool is_padded;           /* a space follows each delimiter */
    bool is_unquoted;         /* it has shown that its quotes are text */
    bool has_escapes;         /* it has shown a doubled quote */
    bool is_fasttext;         /* it has no header, and each line starts with its labels */
    const char *const *names; /* of the fields that it has */
    size_t columns;
    size_t places[MAX_FIELDS + 1]; /* the columns of the reading's fields, and then of its label */
    int fields;                    /* 0 until they are found */
    int64_t short_rows, first_short, joined_rows, first_joined;
    Buffer header, pending; /* the header's line, and text that is not yet a whole row */
    size_t retry_size;
} TableReader;

/* Looks in the first lines for a header with the reading's first field. If there is one, the table
 * is ready for the text from *body on. Unless `is_expected`, it must be the first line, or have
 * rows like it. */
bool table_find_header(TableReader *table, const char *text, size_t size, bool is_expected,
                       size_t *body);
/* The same for fastText's lines, which have no header. */
bool table_find_fasttext(TableReader *table, const char *text);
bool table_take(TableReader *table, const char *text, size_t size, Error *error);
bool table_finish(TableReader *table, Error *error);
/* Whether the text looks like a table, for which a name such as x.csv lowers the bar. */
bool table_list_columns(char names[FIELD_NAMES_SIZE], const char *text, size_t size, bool is_named);

#endif
