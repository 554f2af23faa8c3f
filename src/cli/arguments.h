/* The arguments of a command line, one at a time, with the lines of flag files in their place. */
#ifndef PARXL_CLI_ARGUMENTS_H
#define PARXL_CLI_ARGUMENTS_H

#include "parxl/base/buffer.h"
#include "parxl/base/error.h"
#include "parxl/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

enum { FLAG_FILE_DEPTH_LIMIT = 16, FLAG_FILE_COUNT_LIMIT = 256 };

/* What reading arguments needs from outside. */
typedef struct {
    /* Appends a flag or config file as UTF-8 with LF line ends, as text_load() does. */
    bool (*load)(Buffer *content, const char *path, size_t limit, Error *error);
    const Progress *progress; /* takes warnings; may be NULL */
} ArgumentContext;

typedef struct {
    const char *path; /* NULL on the command line */
    int line;
} ArgumentPlace;

typedef struct {
    ArgumentPlace place;
    char *rest; /* of a flag file */
    const char *peeked;
} ArgumentSource;

/* Set the first two fields and zero the rest. What it hands out lives until arguments_free(). */
typedef struct {
    const char *const *command_line; /* ends with NULL; borrowed */
    const ArgumentContext *context;
    ArgumentSource sources[FLAG_FILE_DEPTH_LIMIT + 1];
    char *files[FLAG_FILE_COUNT_LIMIT];
    int depth, file_count;
} Arguments;

/* NULL at the end of the command line. */
const char *arguments_next(Arguments *arguments);
/* What arguments_next() will give, or NULL if that is not in the same file as the last one. */
const char *arguments_peek(Arguments *arguments);
/* Where the argument just handed out stands. */
ArgumentPlace arguments_place(const Arguments *arguments);
/* The file's lines come next. A file that is already being read is skipped, with a warning. */
bool arguments_insert_file(Arguments *arguments, const char *path, Error *error);
void arguments_free(Arguments *arguments);

#endif
