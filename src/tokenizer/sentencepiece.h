/* The SentencePiece library from C; only in a build with PARXL_SENTENCEPIECE. Errors hold the
 * library's words alone. */
#ifndef PARXL_TOKENIZER_SENTENCEPIECE_H
#define PARXL_TOKENIZER_SENTENCEPIECE_H

#include "parxl/base/buffer.h"

#define SPACE_MARK "\xE2\x96\x81" /* U+2581, the library's stand-in for a space */

typedef struct SentencePiece SentencePiece;

typedef enum { PIECE_TEXT, PIECE_BYTE, PIECE_UNKNOWN, PIECE_CONTROL } PieceKind;

typedef struct {
    PieceKind kind;
    const char *name; /* borrowed; "<0x0A>" for a byte */
} Piece;

/* Trains a lossless BPE model of at most `size` pieces on lines of "word<TAB>count". */
bool sentencepiece_train(Buffer *model, const char *counted_words, int size, Error *error);
SentencePiece *sentencepiece_load(const char *model, size_t size, Error *error);
void sentencepiece_free(SentencePiece *model);

int sentencepiece_size(const SentencePiece *model);
/* `id` must be below the size. */
Piece sentencepiece_piece(const SentencePiece *model, int id);
/* Appends int32_t ids. Threads may share the model. */
bool sentencepiece_encode(const SentencePiece *model, Buffer *ids, const char *text, size_t size,
                          Error *error);
/* Appends a size_t for each of those ids: its bytes in the normalised text, spaces aside. */
bool sentencepiece_measure(const SentencePiece *model, Buffer *sizes, const char *text, size_t size,
                           Error *error);

#endif
