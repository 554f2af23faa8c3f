/* The command line, in absl's syntax, with flag files and --config. docs/flags.md has the rules. */
#ifndef PARXL_CLI_FLAGS_H
#define PARXL_CLI_FLAGS_H

#include "catalog.h"
#include "commands.h"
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

/* The arguments one at a time, with the lines of flag files in their place. */
typedef struct {
    const char *const *command_line; /* ends with NULL; borrowed */
    const ArgumentContext *context;
    ArgumentSource sources[FLAG_FILE_DEPTH_LIMIT + 1];
    char *files[FLAG_FILE_COUNT_LIMIT];
    int depth, file_count;
} Arguments;

typedef enum { ACTION_RUN, ACTION_HELP, ACTION_FULL_HELP, ACTION_VERSION } Action;

typedef struct {
    Action action;
    Invocation invocation; /* for ACTION_RUN; after a failure it may have no words */
    Arguments arguments;   /* owns the words that came from flag files */
    Buffer words;          /* the list of words */
} CommandLine;

/* `arguments` follow the command's name, end with NULL, and are borrowed. Free the line after a
 * failure too. Every failure is ERROR_USAGE. */
bool flags_parse(CommandLine *line, CommandId command, const char *const *arguments,
                 const ArgumentContext *context, Error *error);
void flags_free(CommandLine *line);

#endif
