/* The two vocabularies that parxl learns from a text: subwords, as a SentencePiece model, and
 * words. */
#ifndef PARXL_TOKENIZER_LEARNED_H
#define PARXL_TOKENIZER_LEARNED_H

#include "parxl/tokenizer/vocabulary.h"
#include "sentencepiece.h"
#include "word_table.h"

/* A WordCutter. A word is a run of spaces and what follows it up to the next space, in at most 256
 * bytes. What SentencePiece would lose or refuse (controls, U+2581, U+2585) stands alone, does not
 * count, and is encoded as bytes. Stored models depend on this rule. */
size_t subwords_cut(const char *text, size_t size, bool *counts);
/* Of a vocabulary of any scheme that has one, given or parxl's own. */
const SentencePiece *subwords_model(const Vocabulary *vocabulary);
/* Appends the scheme's payload. */
bool subwords_learn(Buffer *payload, const TrainingText *training, Error *error);

/* The words of WikiText and the Penn Treebank: what lies between white space, an <eos> for each
 * line, and <unk> for the rest. It appends the scheme's payload: the words after those two, one a
 * line. */
bool words_learn(Buffer *payload, const TrainingText *training, Error *error);
bool words_is_space(char byte);

#endif
