/* What parxl says about itself, from the tables of commands and options. All of it is appended to a
 * buffer. */
#ifndef PARXL_CLI_HELP_H
#define PARXL_CLI_HELP_H

#include "catalog.h"
#include "parxl/base/buffer.h"

#include <stdbool.h>

/* These two fit a screen of 80 x 24. */
void help_overview(Buffer *out);
void help_command(Buffer *out, CommandId command);
/* Every flag of the command, with its values under the presets. */
void help_flags(Buffer *out, CommandId command);
void help_version(Buffer *out);

/* A flag as it is typed: --d_model=N, --norm=pre|post, --no-ui. */
void help_flag_form(Buffer *out, OptionId id);
/* Its help, its choices where the form leaves them out, and its values under the presets. */
void help_flag_details(Buffer *out, OptionId id);

#endif
