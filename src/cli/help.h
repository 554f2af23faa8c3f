/* What parxl says about itself, from the tables of commands and options. All of it is appended to a
 * buffer. */
#ifndef PARXL_CLI_HELP_H
#define PARXL_CLI_HELP_H

#include "commands.h"

void help_overview(Buffer *out);
/* With its chief flags, which fit a screen of 80 x 24; or in full, with all of them by group. */
void help_command(Buffer *out, const Command *command, bool is_full);
void help_version(Buffer *out);

/* The man page, the flag reference and the shells' completions: each a template from
 * assets/manual, with the tables of commands and options written in at its mark. Appends
 * the file of that name (man, markdown, bash or zsh); false if there is none. */
bool manual_write(Buffer *out, const char *name);

#endif
