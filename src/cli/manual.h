/* The man page, the flag reference and the shells' completions: each a template from
 * assets/manual, with the tables of commands and options written in at its mark. */
#ifndef PARXL_CLI_MANUAL_H
#define PARXL_CLI_MANUAL_H

#include "parxl/base/buffer.h"

#include <stdbool.h>

/* Appends the file of that name (man, markdown, bash or zsh); false if there is none. */
bool manual_write(Buffer *out, const char *name);

#endif
