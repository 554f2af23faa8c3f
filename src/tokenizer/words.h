/* The word tokenizer of WikiText and the Penn Treebank: what lies between white space, an <eos> for
 * each line, and <unk> for the rest. */
#ifndef PARXL_TOKENIZER_WORDS_H
#define PARXL_TOKENIZER_WORDS_H

#include "word_table.h"

/* Appends the scheme's payload: the words after those two, one a line. */
bool words_learn(Buffer *payload, const TrainingText *training, Error *error);

#endif
