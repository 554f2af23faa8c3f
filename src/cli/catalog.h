/* What each command is called, takes and does. Parsing, help and the manual all read this. */
#ifndef PARXL_CLI_CATALOG_H
#define PARXL_CLI_CATALOG_H

#include "parxl/config/option.h"

#include <stdbool.h>

#define PARXL_VERSION "2.0.0"

typedef enum {
    COMMAND_TRAIN,
    COMMAND_SWEEP,
    COMMAND_SEARCH,
    COMMAND_WATCH,
    COMMAND_COMPARE,
    COMMAND_EVAL,
    COMMAND_GENERATE,
    COMMAND_CLASSIFY,
    COMMAND_FILL,
    COMMAND_EMBED,
    COMMAND_EXPORT,
    COMMAND_INSPECT,
    COMMAND_DATA,
    COMMAND_BENCH,
    COMMAND_COUNT
} CommandId;

typedef struct {
    const char *name;
    unsigned mask;     /* its bit in Option.commands */
    const char *words; /* as the usage line shows them */
    int min_words, max_words;
    const char *surplus_advice; /* for a word too many, or NULL */
    const char *summary, *details;
    const char *examples[4];     /* ends with NULL */
    const char *chief_flags[10]; /* ends with NULL; if it is empty, all flags fit the short help */
} Command;

extern const Command COMMANDS[COMMAND_COUNT];

/* COMMAND_COUNT if there is none. */
CommandId command_find(const char *name);
bool command_takes(CommandId command, OptionId option);

#endif
