/* Text as people save it, turned into UTF-8 with LF line ends and no NUL: from any line ends and
 * encoding, from JSON and tables, from compressed files and archives, from a pipe, or from standard
 * input as "-". Binary files are refused. */
#ifndef PARXL_TEXT_TEXT_H
#define PARXL_TEXT_TEXT_H

#include "parxl/base/buffer.h"
#include "parxl/base/progress.h"
#include "parxl/config/settings.h"

/* Takes the next piece of a text. Returning false, with the error set, ends the reading. */
typedef struct {
    bool (*take)(void *context, const char *text, size_t size, Error *error);
    void *context;
} TextSink;

/* Appends one small file, such as a config or flag file, to `content`. It refuses a file of more
 * than `limit` bytes once decoded, and leaves JSON as it is. */
bool text_load(Buffer *content, const char *path, size_t limit, Error *error);

/* A line, or a whole record of JSON or of a table. Both numbers run on from file to file. */
typedef struct {
    const char *text; /* without its last newline; no NUL follows it */
    size_t size;
    int64_t line;     /* of its first line in the text that parxl sees, from 1 */
    int64_t record;   /* from 1, counting those without text too; 0 in plain text */
    const char *file; /* the path of the file that is the whole item, or NULL */
} TextItem;

typedef struct {
    bool (*take)(void *context, const TextItem *item, Error *error);
    /* Or NULL. A pipe has no more for now: it is the time to finish what has been taken. */
    bool (*pause)(void *context, Error *error);
    void *context;
} ItemSink;

/* With TEXT_RECORDS every row of a table and every record is an item, also an empty one. Plain text
 * still gives lines, but to a classifier each plain file of a folder is one record. */
typedef enum { TEXT_LINES, TEXT_RECORDS } TextUnit;

/* Hands the sink each item of the text that `parxl eval` scores for `path` (see split_open), as
 * soon as it has arrived. Of `flags` it reads text_field, encoding, include and exclude; a
 * text_field that is not given is used only where the text has it. The heap holds one item. */
bool text_read_items(const char *path, const Settings *flags, TextUnit unit, ItemSink sink,
                     const Progress *progress, Error *error);

#endif
