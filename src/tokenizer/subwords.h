/* What training and encoding with parxl's own SentencePiece models must agree on. */
#ifndef PARXL_TOKENIZER_SUBWORDS_H
#define PARXL_TOKENIZER_SUBWORDS_H

#include <stdbool.h>
#include <stddef.h>

/* A WordCutter. A word is a run of spaces and what follows it up to the next space, in at most 256
 * bytes. What SentencePiece would lose or refuse (controls, U+2581, U+2585) stands alone, does not
 * count, and is encoded as bytes. Stored models depend on this rule. */
size_t subwords_cut(const char *text, size_t size, bool *counts);

#endif
