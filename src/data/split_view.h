/* A Split's inside, for the rest of the data layer: one part of a token file, seen through a
 * tokenizer's order of ids. */
#ifndef PARXL_DATA_SPLIT_VIEW_H
#define PARXL_DATA_SPLIT_VIEW_H

#include "parxl/data/split.h"
#include "token_file.h"

/* Both pointers are borrowed. */
struct Split {
    const TokenFile *file;
    Part part;
    const Tokenizer *tokenizer;
};

/* Fails unless there is a target to score. `what` names the text in the message. */
bool split_check_targets(const Split *split, const char *what, Error *error);

/* The model's class for a row's own label, or BATCH_NO_TARGET. */
int32_t split_row_label(const Split *split, int32_t own);

/* As tokenizer_warn_unknown(). */
void split_warn_unknown(const Split *split, const char *what, const Progress *progress);

#endif
