/* CSV and TSV as RFC 4180 has them, and as spreadsheets and scripts bend it. The header shows the
 * delimiter: it is the one that sets the wanted name apart. */
#include "records.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <string.h>
#include <strings.h>

enum {
    HEADER_LINES = 30, /* the header is among these */
    TITLE_REACH = 3,   /* a title that spells the column's name is so near the header */
    SAMPLE_ROWS = 8,
    LONGEST_NAME = 32,
    LARGE_ROW = 1 << 20,
};

static const char DELIMITERS[] = "\t,;|", FASTTEXT_MARK[] = "__label__";

typedef enum { CELL_GOES_ON, CELL_ENDS_ROW, CELL_UNFINISHED, CELL_MISQUOTED } CellEnd;

typedef struct {
    const char *text; /* inside its quotes, if it has any */
    size_t size;
    bool is_quoted;
} Cell;

typedef struct {
    const char *at, *end;
    char delimiter;
    bool is_padded, is_unquoted;
    bool is_last; /* no text follows `end` */
} Cursor;

static CellEnd end_cell(Cursor *cursor, const char *stop) {
    if (stop == cursor->end && !cursor->is_last)
        return CELL_UNFINISHED;
    cursor->at = stop + (stop < cursor->end);
    return stop == cursor->end || *stop == '\n' ? CELL_ENDS_ROW : CELL_GOES_ON;
}

static CellEnd read_quoted(Cursor *cursor, Cell *cell, const char *start) {
    const char *quote = start, *end = cursor->end;
    while ((quote = memchr(quote, '"', (size_t)(end - quote))) && quote + 1 < end &&
           quote[1] == '"')
        quote += 2;
    if (!quote)
        return cursor->is_last ? CELL_MISQUOTED : CELL_UNFINISHED;
    *cell = (Cell){start, (size_t)(quote - start), true};
    const char *stop = quote + 1;
    while (stop < end && *stop == ' ')
        stop++;
    return stop < end && *stop != '\n' && *stop != cursor->delimiter ? CELL_MISQUOTED
                                                                     : end_cell(cursor, stop);
}

static CellEnd read_cell(Cursor *cursor, Cell *cell) {
    const char *start = cursor->at, *end = cursor->end;
    while (cursor->is_padded && start < end && *start == ' ')
        start++;
    if (start < end && *start == '"' && !cursor->is_unquoted)
        return read_quoted(cursor, cell, start + 1);
    const char *stop = start;
    while (stop < end && *stop != '\n' && *stop != cursor->delimiter)
        stop++;
    *cell = (Cell){start, (size_t)(stop - start), false};
    return end_cell(cursor, stop);
}

static Cell trimmed(Cell cell) {
    while (cell.size > 0 && cell.text[0] == ' ')
        cell.text++, cell.size--;
    while (cell.size > 0 && cell.text[cell.size - 1] == ' ')
        cell.size--;
    return cell;
}

typedef struct {
    size_t cells, filled;
    size_t reach; /* the cells up to the last that is filled */
    size_t longest;
    Cell *wanted;
    CellEnd end;
} Row;

/* With a table, `wanted` gets the cells of its fields, and then that of its label. */
static Row read_row(Cursor *cursor, const TableReader *table, Cell *wanted) {
    Row row = {.wanted = wanted};
    for (int i = 0; table && i <= table->fields; i++)
        wanted[i] = (Cell){0};
    for (Cell cell = {0}; row.end == CELL_GOES_ON; row.cells++) {
        row.end = read_cell(cursor, &cell);
        for (int i = 0; table && i <= table->fields; i++)
            if (row.cells == table->places[i])
                row.wanted[i] = cell;
        if (trimmed(cell).size > 0) {
            row.filled++;
            row.reach = row.cells + 1;
        }
        row.longest = MAX(row.longest, cell.size);
    }
    return row;
}

static const char *next_line(const char *line, const char *end) {
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return newline ? newline + 1 : end;
}

static Cursor header_cursor(const char *line, const char *end, char delimiter) {
    return (Cursor){line, end, delimiter, .is_padded = true, .is_last = true};
}

typedef struct {
    const char *line, *body;
    char delimiter;
    size_t column, columns, filled, twins;
} Header;

/* Has no `line` unless a cell is the name: as it is spelled, else in any letter case. */
static Header match_header(const char *line, const char *end, char delimiter, const char *name) {
    Header header = {.delimiter = delimiter};
    Cursor cursor = header_cursor(line, end, delimiter);
    int best = 0;
    for (CellEnd stop = CELL_GOES_ON; stop == CELL_GOES_ON; header.columns++) {
        Cell cell;
        stop = read_cell(&cursor, &cell);
        if (stop == CELL_MISQUOTED)
            return (Header){0};
        cell = trimmed(cell);
        header.filled += cell.size > 0;
        int likeness = cell.size != strlen(name) ? 0
                                                 : (strncasecmp(cell.text, name, cell.size) == 0) +
                                                       (memcmp(cell.text, name, cell.size) == 0);
        header.twins = likeness > best ? 1 : header.twins + (likeness == best);
        header.column = likeness > best ? header.columns : header.column;
        best = MAX(best, likeness);
    }
    header.line = line;
    header.body = cursor.at;
    return best > 0 ? header : (Header){0};
}

static bool has_padding(const Header *header) {
    for (const char *at = header->line; at + 1 < header->body; at++)
        if (at[0] == header->delimiter && at[1] != ' ')
            return false;
    return header->columns > 1;
}

/* Whether the lines above the header may be the table itself, and not a title: then a row of data
 * happens to hold the name. */
static bool has_rows_above(const Header *header, const char *text, const char *name) {
    for (const char *line = text; line < header->line; line = next_line(line, header->line)) {
        Cursor cursor = header_cursor(line, next_line(line, header->line), header->delimiter);
        if (read_row(&cursor, NULL, NULL).filled >= MIN(header->filled, 2) ||
            match_header(line, cursor.end, header->delimiter, name).line)
            return true;
    }
    return false;
}

/* The number of names in the line, if the rows after it are as wide; else 0. */
static size_t count_columns(const char *line, const char *end, char delimiter, bool is_named) {
    Cursor cursor = header_cursor(line, end, delimiter);
    Row header = read_row(&cursor, NULL, NULL);
    if (header.filled < 2 || header.end != CELL_ENDS_ROW)
        return 0;
    int rows = 0;
    for (; rows < SAMPLE_ROWS && cursor.at < end; rows++) {
        Row row = read_row(&cursor, NULL, NULL);
        if (row.end != CELL_ENDS_ROW || (row.cells != header.cells && (row.filled || !is_named)))
            return is_named && rows > 0 ? header.filled : 0;
    }
    return is_named || rows >= SAMPLE_ROWS / 2 ? header.filled : 0;
}

static Header find_header(const char *text, const char *end, const char *name) {
    const char *line = text;
    Header best = {0};
    for (int left = HEADER_LINES; left > 0 && line < end && best.filled < 2; left--) {
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            Header header = match_header(line, end, *delimiter, name);
            if (header.filled > best.filled || (line == best.line && header.columns > best.columns))
                best = header;
        }
        left = line == best.line ? TITLE_REACH + 1 : left;
        line = next_line(line, end);
    }
    return best;
}

bool table_find_fasttext(TableReader *table, const char *text) {
    table->is_fasttext =
        strncmp(text + strspn(text, " \n"), FASTTEXT_MARK, strlen(FASTTEXT_MARK)) == 0;
    if (table->is_fasttext) {
        *table = (TableReader){table->records, .is_unquoted = true, .is_fasttext = true,
                               .columns = 1, .fields = 1};
        table->names = table->records->reading->fields;
        table->records->line = 1;
    }
    return table->is_fasttext;
}

/* A usual set of names counts only on the first line, and only whole. */
bool table_find_header(TableReader *table, const char *text, size_t size, bool is_expected,
                       size_t *body) {
    Records *records = table->records;
    const char *end = text + size, *const *names = records->reading->fields;
    Header best = find_header(text, end, names[0]);
    for (size_t set = 1; !best.line && (names = reading_field_set(records->reading, set)); set++) {
        best = find_header(text, next_line(text, end), names[0]);
        for (const char *const *name = names; best.line && *name; name++)
            best.line = match_header(text, end, best.delimiter, *name).line;
    }
    if (!best.line || !(is_expected || (best.line == text && !has_padding(&best)) ||
                        count_columns(best.line, end, best.delimiter, false)))
        return false;
    const char *name = names[0];
    table->names = names;
    table->delimiter = (char)(best.columns > 1 ? best.delimiter : '\0');
    table->is_padded = has_padding(&best);
    table->columns = best.columns;
    buffer_append(&table->header, best.line, (size_t)(best.body - best.line));
    *body = (size_t)(best.body - text);
    records->line = 1 + utf8_count(text, *body, '\n');
    if (has_rows_above(&best, text, name))
        reading_remark(records->reading, REMARK_HEADER,
                       "%s: took line %s as the header, for it has \"%s\", and left out the lines "
                       "above it. If it is a row of data, name a column of the real header.",
                       records->label,
                       format_count(1 + utf8_count(text, best.line - text, '\n')).text, name);
    else if (!is_expected && best.columns == 1 && records->reading->keeps_empty)
        reading_remark(
            records->reading, REMARK_HEADER,
            "%s: took its first line, \"%s\", as a header, which gets no answer. If it is "
            "a text, put a header above it.",
            records->label, name);
    return true;
}

static void append_cell(Buffer *text, Cell cell) {
    for (const char *quote; cell.is_quoted && (quote = memchr(cell.text, '"', cell.size));) {
        size_t length = (size_t)(quote - cell.text) + 1;
        buffer_append(text, cell.text, length);
        cell.text += length + 1;
        cell.size -= length + 1;
    }
    buffer_append(text, cell.text, cell.size);
}

/* Files that were joined by cat repeat the header, perhaps after a byte order mark. */
static bool is_header(const TableReader *table, const char *start, const char *end) {
    size_t size = (size_t)(end - start), own = table->header.size;
    return (size == own || (size == own + 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0)) &&
           table->columns > 1 && memcmp(end - own, buffer_text(&table->header), own) == 0;
}

/* Two stray quotes in a TSV without quoting would make one row of all the lines between them. */
typedef enum { JOINS_NOTHING, JOINS_PERHAPS, JOINS_ROWS } Joining;

static Joining joining_of(const TableReader *table, const Row *row, const char *start,
                          const char *end) {
    if (table->delimiter != '\t' || table->is_unquoted || table->has_escapes ||
        next_line(start, end) == end || utf8_count(start, end - start, '\t') < (int64_t)row->cells)
        return JOINS_NOTHING;
    for (const char *line = start; line < end; line = next_line(line, end))
        if (*line == '\t' ||
            (*line != '\n' &&
             utf8_count(line, next_line(line, end) - line, '\t') + 1 != (int64_t)table->columns))
            return JOINS_PERHAPS;
    return JOINS_ROWS;
}

/* Takes them off the text. Several are joined by #, which a warning will then ask about. */
static void take_fasttext_labels(Records *records, Cell *cell) {
    size_t mark = strlen(FASTTEXT_MARK);
    for (*cell = trimmed(*cell);
         cell->size > mark && strncmp(cell->text, FASTTEXT_MARK, mark) == 0;) {
        size_t size = mark;
        while (size < cell->size && cell->text[size] != ' ' && cell->text[size] != '\t')
            size++;
        if (records->reading->label_field)
            buffer_printf(&records->label_text, "%s%.*s", records->label_text.size ? "#" : "",
                          (int)(size - mark), cell->text + mark);
        size += size < cell->size;
        *cell = trimmed((Cell){cell->text + size, cell->size - size, false});
    }
}

static bool take_row(TableReader *table, Row *row, Error *error) {
    Records *records = table->records;
    if (row->end == CELL_MISQUOTED)
        return reading_refuse(records->reading, OMIT_MALFORMED, error,
                              "%s, line %s, has a quoted field that does not end at its closing "
                              "quote. Write a quote inside a field as \"\", and close the field.",
                              records->label, format_count(records->line).text);
    if (row->reach > table->columns)
        return reading_refuse(
            records->reading, OMIT_MALFORMED, error,
            "%s, line %s, has %zu fields, and the header has %zu. Put a text that "
            "holds the delimiter in double quotes.",
            records->label, format_count(records->line).text, row->cells, table->columns);
    /* Where every row gets an answer, only a blank line between rows of several cells is none. */
    if (row->filled == 0 &&
        !(records->reading->keeps_empty && row->cells >= MIN(table->columns, 2)))
        return true;
    if (table->is_fasttext)
        take_fasttext_labels(records, row->wanted);
    for (int i = 0; i < table->fields; i++) {
        if (records->reading->marks_fields ? i > 0
                                           : row->wanted[i].size > 0 && records->text.size > 0)
            buffer_printf(&records->text, "%c", records->reading->marks_fields ? FIELD_MARK : '\n');
        if (row->wanted[i].size > 0)
            append_cell(&records->text, row->wanted[i]);
    }
    if (row->cells < table->columns && records->text.size > 0 && table->short_rows++ == 0)
        table->first_short = records->line;
    if (records->reading->label_field && !table->is_fasttext && row->wanted[table->fields].size > 0)
        append_cell(&records->label_text, row->wanted[table->fields]);
    return records_add(records, records->text.size > 0, error);
}

static void list_names(char names[FIELD_NAMES_SIZE], Cursor header) {
    for (CellEnd stop = CELL_GOES_ON; stop == CELL_GOES_ON;) {
        Cell cell = {.text = ""};
        stop = read_cell(&header, &cell);
        field_names_add(names, trimmed(cell).text, trimmed(cell).size);
    }
}

/* `name` is NULL for the label's. */
static bool fail_no_column(const TableReader *table, const char *name, Error *error) {
    char names[FIELD_NAMES_SIZE] = "";
    const char *header = buffer_text(&table->header);
    list_names(names, header_cursor(header, header + table->header.size, table->delimiter));
    return name ? records_fail_no_column(table->records, name, names, error)
                : records_fail_unlabelled(table->records, names, error);
}

static bool find_columns(TableReader *table, Error *error) {
    Reading *reading = table->records->reading;
    const char *line = buffer_text(&table->header);
    for (int i = 0;; i++) {
        const char *name = table->names[i] ? table->names[i] : reading->label_field;
        Header header = name ? match_header(line, line + table->header.size, table->delimiter, name)
                             : (Header){0};
        table->places[table->fields = i] = header.column;
        if (name && (!header.line || (i > 0 && header.column == table->places[0])))
            return fail_no_column(table, table->names[i], error);
        if (header.twins > 1)
            return reading_refuse(reading, OMIT_MALFORMED, error,
                                  "%s has %zu columns named \"%s\". Rename all but one.",
                                  table->records->label, header.twins, name);
        if (!table->names[i])
            return true;
    }
}

static bool take_rows(TableReader *table, bool is_last, Error *error) {
    Records *records = table->records;
    Buffer *pending = &table->pending;
    if (pending->failed || table->header.failed)
        return error_out_of_memory(error, records->label);
    if (!table->fields && !find_columns(table, error))
        return false;
    const char *start = buffer_text(pending), *end = start + pending->size;
    while (start < end) {
        Cursor cursor = {start,  end, table->delimiter, table->is_padded, table->is_unquoted,
                         is_last};
        Cell wanted[MAX_FIELDS + 1];
        Row row = read_row(&cursor, table, wanted);
        if (row.end == CELL_UNFINISHED)
            break;
        /* Where the delimiter cannot be in a text, many writers quote nothing. */
        bool is_misquoted = row.end == CELL_MISQUOTED;
        Joining joining = is_misquoted ? JOINS_NOTHING : joining_of(table, &row, start, cursor.at);
        if (joining == JOINS_ROWS ||
            (is_misquoted && (table->delimiter == '\t' || table->columns == 1))) {
            table->is_unquoted = true;
            continue;
        }
        for (int i = 0; i < table->fields; i++)
            table->has_escapes |=
                row.wanted[i].is_quoted && memchr(row.wanted[i].text, '"', row.wanted[i].size);
        if (joining == JOINS_PERHAPS && table->joined_rows++ == 0)
            table->first_joined = records->line;
        /* Where every row gets an answer, so does the header of a table that was joined on. */
        bool skips = !records->reading->keeps_empty && is_header(table, start, cursor.at);
        if (!records_check_size(records, (size_t)(cursor.at - start), error) ||
            (!skips && !take_row(table, &row, error)))
            return false;
        records->line += utf8_count(start, cursor.at - start, '\n');
        start = cursor.at;
    }
    size_t left = (size_t)(end - start);
    if (left > 0)
        memmove(pending->data, start, left);
    buffer_truncate(pending, left);
    /* An unfinished row is read again from its start, so a large one waits until it has doubled. */
    table->retry_size = left > LARGE_ROW ? MIN(2 * left, RECORD_MAX_SIZE + 1) : 0;
    return records_check_size(records, left, error);
}

bool table_take(TableReader *table, const char *text, size_t size, Error *error) {
    buffer_append(&table->pending, text, size);
    return (table->pending.size < table->retry_size && !table->pending.failed) ||
           take_rows(table, false, error);
}

bool table_finish(TableReader *table, Error *error) {
    Records *records = table->records;
    if (!take_rows(table, true, error))
        return false;
    if (table->short_rows)
        reading_remark(
            records->reading, REMARK_SHORT_ROWS,
            "%s: took text from %s row%s with fewer fields than the header, the first on "
            "line %s. A text that holds a line break needs double quotes.",
            records->label, format_count(table->short_rows).text, table->short_rows == 1 ? "" : "s",
            format_count(table->first_short).text);
    if (table->joined_rows && !table->has_escapes)
        reading_remark(
            records->reading, REMARK_JOINED,
            "%s: quotes enclose tabs and line breaks in %s of its rows, the first on line "
            "%s. If they are text, and join rows, write the table with quoting.",
            records->label, format_count(table->joined_rows).text,
            format_count(table->first_joined).text);
    if (records->taken == 0 && records->unlabelled > 0)
        return fail_no_column(table, NULL, error);
    return records->taken > 0 || records->reading->keeps_empty ||
           reading_refuse(records->reading, OMIT_NO_FIELD, error,
                          "%s has no text in its column \"%s\". Name another with --text_field.",
                          records->label, table->names[0]);
}

bool table_list_columns(char names[FIELD_NAMES_SIZE], const char *text, size_t size,
                        bool is_named) {
    const char *end = text + size, *line = text;
    Cursor best = header_cursor(text, end, '\0');
    size_t most = 0;
    for (int i = 0; i < (is_named ? HEADER_LINES : 1) && line < end && most == 0; i++) {
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            Cursor header = header_cursor(line, end, *delimiter);
            bool has_names = is_named || read_row(&header, NULL, NULL).longest <= LONGEST_NAME;
            size_t count = has_names ? count_columns(line, end, *delimiter, is_named) : 0;
            best = count > most ? header_cursor(line, end, *delimiter) : best;
            most = MAX(most, count);
        }
        line = next_line(line, end);
    }
    names[0] = '\0';
    if (most > 0 || is_named)
        list_names(names, best);
    return most > 0 || is_named;
}
