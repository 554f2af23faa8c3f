#include "merge.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <string.h>

static const uint32_t NO_PIECE = UINT32_MAX;

typedef struct {
    uint32_t start;
    uint32_t joined; /* the rank of the piece that it would make with the next symbol */
} Symbol;

static uint32_t rank_between(const Merges *merges, const char *word, const Symbol *from,
                             const Symbol *to) {
    return (uint32_t)word_table_find(&merges->pieces, word + from->start, to->start - from->start);
}

void merge_spell(const Merges *merges, Buffer *ids, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        buffer_append(ids, &merges->byte_ids[(unsigned char)bytes[i]], sizeof(int32_t));
}

/* Joins the neighbours whose piece was learned first, the leftmost of equals, until none is left.
 * Returns the new count. symbols[count] marks the word's end. */
static size_t join_symbols(const Merges *merges, const char *word, Symbol *symbols, size_t count) {
    for (size_t i = 0; i + 1 < count; i++)
        symbols[i].joined = rank_between(merges, word, &symbols[i], &symbols[i + 2]);
    while (count > 1) {
        Symbol *best = symbols;
        for (size_t i = 1; i + 1 < count; i++)
            best = symbols[i].joined < best->joined ? &symbols[i] : best;
        if (best->joined == NO_PIECE)
            break;
        size_t at = (size_t)(best - symbols);
        count--;
        memmove(best + 1, best + 2, (count - at) * sizeof *best);
        for (size_t i = at > 0 ? at - 1 : 0; i <= at && i + 1 < count; i++)
            symbols[i].joined = rank_between(merges, word, &symbols[i], &symbols[i + 2]);
    }
    return count;
}

void merge_word(const Merges *merges, Buffer *ids, const char *word, size_t size) {
    Symbol symbols[MERGE_MAX_WORD + 1];
    size_t count = 0;
    for (size_t at = 0; at < size; count++) {
        uint32_t code;
        int length = utf8_decode(&code, word + at, size - at);
        symbols[count] = (Symbol){(uint32_t)at, NO_PIECE};
        at += (size_t)MAX(length, 1);
    }
    symbols[count] = (Symbol){(uint32_t)size, NO_PIECE};
    count = join_symbols(merges, word, symbols, count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        uint32_t rank = rank_between(merges, word, symbol, symbol + 1);
        if (rank == NO_PIECE)
            merge_spell(merges, ids, word + symbol->start, symbol[1].start - symbol->start);
        else
            buffer_append(ids, &(int32_t){(int32_t)merges->pieces.words[rank].count},
                          sizeof(int32_t));
    }
}
