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

/* Where its part begins in the file. */
static inline int64_t split_first_token(const Split *split) {
    return split->part == PART_HELD_OUT ? split->file->footer.tokens[PART_KEPT] : 0;
}

/* For an id of the file's, which may be out of range if the file was forged. */
static inline int32_t split_model_id(const Split *split, uint32_t own) {
    return own < (uint32_t)split->tokenizer->vocabulary->size ? split->tokenizer->model_ids[own]
                                                              : 0;
}

/* Fails unless there is a target to score. `what` names the text in the message. */
bool split_check_targets(const Split *split, const char *what, Error *error);

/* The model's class for a row's own label, or BATCH_NO_TARGET. */
int32_t split_row_label(const Split *split, int32_t own);

/* The rows that have two segments. */
int64_t split_count_pairs(const Split *split);

/* As tokenizer_warn_unknown(). */
void split_warn_unknown(const Split *split, const char *what, const Progress *progress);

/* Sets, for each of `count` splits, the share of it that is also training text. `threads` may
 * be 0 for every core. */
bool overlap_measure(double *shares, const Split *splits, int count, const Split *train,
                     int threads, const Progress *progress, Error *error);

/* A fair sample of the split's phrases, by which another run can find them again. Never empty. */
IntList held_sample_take(const Split *split);
/* Whether many of them are in the training text now, and no longer in the validation text. */
bool held_sample_has_moved(const IntList *sample, const Split *train, const Split *valid);

/* What can be wrong with an encoder's data, said to the user. */

/* Before a source is read for these settings. The vocabulary is NULL if it is still to be learned.
 */
bool rows_check_source(const Source *source, const Vocabulary *vocabulary, const Settings *settings,
                       Error *error);
/* Drops missing labels and joins the spellings of one, but for those among `classes`. It warns as
 * labels_warn() does, and fails for a single class. */
bool rows_check_labels(Content *content, const Labels *classes, const char *what, Error *error);
/* Fails unless there is a row to learn from or to score. It warns of texts that were shortened or
 * left out, and of labels that the tokenizer lacks. `what` names the source. */
bool rows_check_split(const Split *split, const char *what, const Progress *progress, Error *error);

#endif
