/* Making a vocabulary from the settings and the training text. */
#ifndef PARXL_TOKENIZER_LEARN_H
#define PARXL_TOKENIZER_LEARN_H

#include "parxl/tokenizer/vocabulary.h"

/* The model of --sp_model_prefix. With `parts_lines`, one that would glue the end of a line to the
 * next gets a token between them. */
Vocabulary *learn_given(const Settings *settings, bool parts_lines, const Progress *progress,
                        Error *error);
/* The vocabulary of --vocab_file. Unless --lowercase is given, one without capitals is uncased. */
Vocabulary *learn_wordpiece(const Settings *settings, const Progress *progress, Error *error);
/* Refuses an --sp_model_prefix or a --vocab_file that names another model than an inherited one. It
 * may be gone. */
bool learn_check_given(const Vocabulary *inherited, const Settings *settings,
                       const Progress *progress, Error *error);
/* The kind that --tokenizer names. `text` is the training split, and nothing of the others.
 * For an encoder it leaves room within --vocab_size for the special tokens. */
Vocabulary *learn_from_text(const Settings *settings, const char *text, size_t size,
                            const Progress *progress, Error *error);

#endif
