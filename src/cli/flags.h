/* The command line, in absl's syntax, with flag files and --config. docs/flags.md has the rules. */
#ifndef PARXL_CLI_FLAGS_H
#define PARXL_CLI_FLAGS_H

#include "arguments.h"
#include "catalog.h"
#include "commands.h"
#include "parxl/base/buffer.h"
#include "parxl/base/error.h"

#include <stdbool.h>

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
