/* Warnings that a score flatters: its text is also training text, or the tokenizer lacks its words.
 */
#ifndef PARXL_DATA_FLATTERY_H
#define PARXL_DATA_FLATTERY_H

#include "split_view.h"

/* Gives each warning to `progress`, and appends it to `warnings` as a line. What it measures goes
 * into the notes of the splits' files. */
bool flattery_warn(Buffer *warnings, const Split splits[SPLIT_COUNT], TokenFile files[SPLIT_COUNT],
                   const Progress *progress, Error *error);

#endif
