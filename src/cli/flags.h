/* The command line, in absl's syntax, with flag files and --config. docs/flags.md has the rules. */
#ifndef PARXL_CLI_FLAGS_H
#define PARXL_CLI_FLAGS_H

#include "commands.h"

enum { FLAG_FILE_DEPTH_LIMIT = 16, FLAG_FILE_COUNT_LIMIT = 256 };

/* What reading arguments needs from outside. */
typedef struct {
    /* Appends a flag or config file as UTF-8 with LF line ends, as text_load() does. */
    bool (*load)(Buffer *content, const char *path, size_t limit, Error *error);
    const Progress *progress; /* takes warnings; may be NULL */
} ArgumentContext;

typedef enum { ACTION_RUN, ACTION_HELP, ACTION_FULL_HELP, ACTION_VERSION } Action;

typedef struct {
    Action action;
    /* For ACTION_RUN, as a Job has them. After a failure there may be no words. */
    Settings flags;
    const char *const *words;
    int word_count;
    Buffer word_list;
    char *files[FLAG_FILE_COUNT_LIMIT]; /* the flag files, in which words may lie */
    int file_count;
} CommandLine;

/* `arguments` follow the command's name, end with NULL, and are borrowed. Free the line after a
 * failure too. Every failure is ERROR_USAGE. */
bool flags_parse(CommandLine *line, const Command *command, const char *const *arguments,
                 const ArgumentContext *context, Error *error);
void flags_free(CommandLine *line);

#endif
