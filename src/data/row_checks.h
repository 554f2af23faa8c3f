/* What can be wrong with an encoder's data, said to the user. */
#ifndef PARXL_DATA_ROW_CHECKS_H
#define PARXL_DATA_ROW_CHECKS_H

#include "split_view.h"

/* Before a source is read for these settings. The vocabulary is NULL if it is still to be learned.
 */
bool rows_check_source(const Source *source, const Vocabulary *vocabulary, const Settings *settings,
                       Error *error);
/* Warns as labels_warn() does, drops missing labels that are not among `classes`, and fails for a
 * single class. */
bool rows_check_labels(Content *content, const Labels *classes, const char *what, Error *error);
/* Fails unless there is a row to learn from or to score. It warns of texts that were shortened or
 * left out, and of labels that the tokenizer lacks. `what` names the source. */
bool rows_check_split(const Split *split, const char *what, const Progress *progress, Error *error);

#endif
