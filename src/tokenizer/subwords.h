/* parxl's own SentencePiece models: learning one, and the words that it is made of. */
#ifndef PARXL_TOKENIZER_SUBWORDS_H
#define PARXL_TOKENIZER_SUBWORDS_H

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

#endif
