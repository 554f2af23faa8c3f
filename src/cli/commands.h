/* The commands. main() parses the command line, calls one of them and exits with what it returns.
 * By then SIGPIPE and SIGXFSZ are ignored, LC_CTYPE is set and the BLAS is prepared. */
#ifndef PARXL_CLI_COMMANDS_H
#define PARXL_CLI_COMMANDS_H

#include "parxl/config/settings.h"

typedef struct {
    /* The table's defaults under --config and the command line, whose options are marked given. No
     * preset is applied, and nothing is resolved: see settings_overlay(). */
    Settings flags;
    /* The positional words, after the command's name; their number is already checked. */
    const char *const *words;
    int word_count;
} Invocation;

enum { EXIT_BY_SIGNAL = 128 }; /* plus the signal's number */

int command_train(const Invocation *invocation);    /* [TEXT], which is also in flags.text */
int command_sweep(const Invocation *invocation);    /* the same */
int command_search(const Invocation *invocation);   /* the same */
int command_watch(const Invocation *invocation);    /* RUN... */
int command_compare(const Invocation *invocation);  /* RUN... */
int command_eval(const Invocation *invocation);     /* MODEL TEXT */
int command_generate(const Invocation *invocation); /* MODEL */
int command_classify(const Invocation *invocation); /* MODEL TEXT */
int command_fill(const Invocation *invocation);     /* MODEL and the text itself */
int command_embed(const Invocation *invocation);    /* MODEL TEXT */
int command_export(const Invocation *invocation);   /* MODEL DIR */
int command_inspect(const Invocation *invocation);  /* MODEL */
int command_data(const Invocation *invocation);     /* TEXT */
int command_bench(const Invocation *invocation);    /* no words */

#endif
