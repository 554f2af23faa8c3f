/* Encoding with SentencePiece models. The payload of both schemes is the model file. */
#include "learned.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <stdlib.h>
#include <string.h>

#ifdef PARXL_SENTENCEPIECE

#define UNKNOWN_TEXT "<unk>"
#define UNKNOWN_MARK "\xE2\x96\x85"

enum { MARK_SIZE = 3, MERGE_MAX_WORD = 256, MEMO_SETS = 1 << 16, MEMO_WAYS = 2 };

typedef struct {
    WordTable pieces; /* their texts, in the order they were learned; each one's count is its id */
    int32_t byte_ids[BYTE_VALUES];
} Merges;

typedef struct {
    SentencePiece *model;
    int32_t unknown;
    int64_t unknown_in_mark; /* how many unknown tokens the text "<unk>" becomes */
    Merges merges;           /* only for a model that parxl trained */
} Subwords;

/* A word and its ids, in one cache line. Most of a text is a few thousand words. */
typedef struct {
    unsigned char size, count;
    char word[26];
    int32_t ids[9];
} Memo;

static bool starts_with_mark(const char *text, size_t size) {
    return *text == *SPACE_MARK && size >= MARK_SIZE &&
           (memcmp(text, SPACE_MARK, MARK_SIZE) == 0 || memcmp(text, UNKNOWN_MARK, MARK_SIZE) == 0);
}

size_t subwords_cut(const char *text, size_t size, bool *counts) {
    size_t limit = size <= MERGE_MAX_WORD ? size : MERGE_MAX_WORD, length = 0;
    while (length < limit && text[length] == ' ')
        length++;
    while (length < limit && (unsigned char)text[length] > ' ' &&
           !starts_with_mark(text + length, size - length))
        length++;
    *counts = length > 0;
    if (length == 0)
        return starts_with_mark(text, size) ? MARK_SIZE : 1;
    return length == MERGE_MAX_WORD && length < size ? boundary_of_character(text, length) : length;
}

const SentencePiece *subwords_model(const Vocabulary *vocabulary) {
    return ((const Subwords *)vocabulary->state)->model;
}

static void append_piece(Vocabulary *vocabulary, Piece piece) {
    Subwords *subwords = vocabulary->state;
    Buffer *texts = &vocabulary->texts;
    if (piece.kind == PIECE_BYTE) {
        const char *digits = strchr(piece.name, 'x');
        unsigned char value = digits ? (unsigned char)strtoul(digits + 1, NULL, 16) : 0;
        subwords->merges.byte_ids[value] = vocabulary->size;
        buffer_append(texts, &value, 1);
    } else if (piece.kind == PIECE_UNKNOWN) {
        subwords->unknown = vocabulary->size;
        buffer_printf(texts, UNKNOWN_TEXT);
    }
    if (vocabulary->size == vocabulary->line_end && piece.kind == PIECE_TEXT)
        piece.name = "\n";
    for (const char *at = piece.name; piece.kind == PIECE_TEXT && *at;) {
        bool is_space = strncmp(at, SPACE_MARK, MARK_SIZE) == 0;
        buffer_append(texts, is_space ? " " : at, 1);
        at += is_space ? MARK_SIZE : 1;
    }
    vocabulary_end_text(vocabulary);
}

/* A newline's own token; else that of a lone space, which the model would not put there itself. */
static int32_t find_line_end(const SentencePiece *model) {
    int32_t space = -1;
    for (int id = 0; id < sentencepiece_size(model); id++) {
        Piece piece = sentencepiece_piece(model, id);
        if (strcmp(piece.name, piece.kind == PIECE_BYTE ? "<0x0A>" : "\n") == 0)
            return id;
        space = strcmp(piece.name, SPACE_MARK) == 0 ? id : space;
    }
    return space;
}

static bool load_model(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    Subwords *subwords = memory_array(1, sizeof *subwords);
    vocabulary->state = subwords;
    if (!subwords)
        return error_set(error, "memory is short");
    memset(subwords->merges.byte_ids, -1, sizeof subwords->merges.byte_ids);
    subwords->model = sentencepiece_load(payload, size, error);
    if (!subwords->model)
        return error_set_kind(error, ERROR_DAMAGED,
                              "SentencePiece cannot read its %zu bytes as a model", size);
    if (vocabulary->id == SCHEME_GIVEN_LINES)
        vocabulary->line_end = find_line_end(subwords->model);
    for (int id = 0; id < sentencepiece_size(subwords->model); id++)
        append_piece(vocabulary, sentencepiece_piece(subwords->model, id));
    return true;
}

static int64_t count_id(const Buffer *ids, size_t start, int32_t id) {
    int64_t count = 0;
    for (size_t at = start; at < ids->size; at += sizeof id)
        count += memcmp(ids->data + at, &id, sizeof id) == 0;
    return count;
}

static bool load_given(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    if (!load_model(vocabulary, payload, size, error))
        return false;
    Subwords *subwords = vocabulary->state;
    Buffer ids = {0};
    bool ok =
        sentencepiece_encode(subwords->model, &ids, UNKNOWN_TEXT, strlen(UNKNOWN_TEXT), error) &&
        (!ids.failed || error_set(error, "memory is short"));
    subwords->unknown_in_mark = count_id(&ids, 0, subwords->unknown);
    vocabulary->has_unknown = true;
    buffer_free(&ids);
    return ok;
}

static bool load_own(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    if (!load_model(vocabulary, payload, size, error))
        return false;
    Subwords *subwords = vocabulary->state;
    if (vocabulary->texts.failed || vocabulary->text_ends.failed)
        return error_set(error, "memory is short");
    WordTable *pieces = &subwords->merges.pieces;
    for (int id = 0; id < vocabulary->size; id++) {
        size_t length;
        const char *text = vocabulary_text(vocabulary, id, &length);
        if (sentencepiece_piece(subwords->model, id).kind != PIECE_TEXT)
            continue;
        if (word_table_find(pieces, text, length) >= 0)
            return error_set_kind(error, ERROR_DAMAGED, "piece %d is a repeat", id);
        if (!word_table_add(pieces, text, length, (uint64_t)id))
            return error_set(error, "memory is short");
    }
    for (int value = 0; value < BYTE_VALUES; value++)
        if (subwords->merges.byte_ids[value] < 0)
            return error_set_kind(error, ERROR_DAMAGED, "it has no token for the byte %d", value);
    vocabulary->line_end = subwords->merges.byte_ids['\n'];
    return true;
}

static int64_t count_marks(const char *text, size_t size) {
    int64_t count = 0;
    for (size_t at = 0; at + strlen(UNKNOWN_TEXT) <= size; at++)
        count += text[at] == '<' && memcmp(text + at, UNKNOWN_TEXT, strlen(UNKNOWN_TEXT)) == 0;
    return count;
}

/* Appends a line's ids. One unknown token stands for a whole run of unknown letters. */
static bool encode_line(const Subwords *subwords, Workspace *workspace, Buffer *ids,
                        const char *text, size_t size, Error *error) {
    size_t start = ids->size;
    if (!sentencepiece_encode(subwords->model, ids, text, size, error))
        return false;
    int64_t in_marks = subwords->unknown_in_mark * count_marks(text, size);
    int64_t unknown = count_id(ids, start, subwords->unknown) - in_marks;
    if (unknown <= 0)
        return true;
    Buffer sizes = {0};
    bool ok = sentencepiece_measure(subwords->model, &sizes, text, size, error);
    const int32_t *own = (const void *)(ids->data + start);
    size_t count = MIN(sizes.size / sizeof(size_t), (ids->size - start) / sizeof *own);
    for (size_t i = 0; i < count; i++)
        if (own[i] == subwords->unknown)
            workspace->unknown_bytes += (int64_t)((const size_t *)(const void *)sizes.data)[i];
    workspace->unknown += unknown;
    workspace->unknown_bytes -= in_marks;
    ids->failed |= sizes.failed;
    buffer_free(&sizes);
    return ok;
}

static bool encode_given(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                         const char *text, size_t size, Error *error) {
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *newline = memchr(text + at, '\n', size - at);
        length = newline ? (size_t)(newline - text) - at : size - at;
        if (length > 0 && !encode_line(vocabulary->state, workspace, ids, text + at, length, error))
            return error_set(error, "SentencePiece cannot encode the text: %s. Check the model.",
                             error->message);
        if (newline && vocabulary->line_end >= 0)
            buffer_append(ids, &vocabulary->line_end, sizeof(int32_t));
    }
    return true;
}

static const uint32_t NO_PIECE = UINT32_MAX;

typedef struct {
    uint32_t start;
    uint32_t joined; /* the rank of the piece that it would make with the next symbol */
} Symbol;

static uint32_t rank_between(const Merges *merges, const char *word, const Symbol *from,
                             const Symbol *to) {
    return (uint32_t)word_table_find(&merges->pieces, word + from->start, to->start - from->start);
}

/* Appends an id for each byte. */
static void merge_spell(const Merges *merges, Buffer *ids, const char *bytes, size_t size) {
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

/* Byte-pair encoding of a word of 1 to MERGE_MAX_WORD bytes, with the ids that SentencePiece gives
 * for a model that parxl trained. A call into the library costs several times as much. */
static void merge_word(const Merges *merges, Buffer *ids, const char *word, size_t size) {
    Symbol symbols[MERGE_MAX_WORD + 1];
    size_t count = 0;
    for (size_t at = 0; at < size; count++) {
        symbols[count] = (Symbol){(uint32_t)at, NO_PIECE};
        at += utf8_character_size(word + at, size - at);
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

/* A new word enters at a set's last way and moves up when it is met again, so that the many rare
 * words push out each other and not the common ones. */
static void encode_remembered(const Merges *merges, Memo *memo, Buffer *ids, const char *word,
                              size_t size) {
    Memo *set = memo + word_hash(word, size) % MEMO_SETS * MEMO_WAYS;
    for (int way = 0; way < MEMO_WAYS; way++) {
        if (set[way].size != size || memcmp(set[way].word, word, size) != 0)
            continue;
        buffer_append(ids, set[way].ids, set[way].count * sizeof(int32_t));
        if (way > 0) {
            Memo found = set[way];
            set[way] = set[0];
            set[0] = found;
        }
        return;
    }
    size_t before = ids->size;
    merge_word(merges, ids, word, size);
    size_t added = ids->size - before;
    if (added > 0 && added <= sizeof set->ids) {
        Memo *last = &set[MEMO_WAYS - 1];
        last->size = (unsigned char)size;
        last->count = (unsigned char)(added / sizeof(int32_t));
        memcpy(last->word, word, size);
        memcpy(last->ids, ids->data + before, added);
    }
}

static bool encode_own(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                       const char *text, size_t size, Error *error) {
    (void)error;
    const Merges *merges = &((const Subwords *)vocabulary->state)->merges;
    if (workspace->remembers && !workspace->memo)
        workspace->memo = memory_array((size_t)MEMO_SETS * MEMO_WAYS, sizeof(Memo));
    Memo *memo = workspace->memo; /* without memory for it, encoding is only slower */
    for (size_t at = 0, length; at < size; at += length) {
        bool is_word;
        length = subwords_cut(text + at, size - at, &is_word);
        if (!is_word)
            merge_spell(merges, ids, text + at, length);
        else if (memo && length <= sizeof memo->word)
            encode_remembered(merges, memo, ids, text + at, length);
        else
            merge_word(merges, ids, text + at, length);
    }
    return true;
}

static void unload(void *state) {
    Subwords *subwords = state;
    sentencepiece_free(subwords->model);
    word_table_free(&subwords->merges.pieces);
    free(state);
}

const Scheme SUBWORDS_SCHEME = {TOKENIZER_SENTENCEPIECE, false, load_own, encode_own, unload};
const Scheme GIVEN_SCHEME = {TOKENIZER_SENTENCEPIECE, true, load_given, encode_given, unload};
const Scheme GIVEN_LINES_SCHEME = {TOKENIZER_SENTENCEPIECE, false, load_given, encode_given,
                                   unload};

#endif
