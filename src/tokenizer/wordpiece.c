/* BERT's WordPiece, as BertTokenizer in transformers has it. The payload is the vocabulary file: a
 * piece on each line. */
#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/tokenizer/vocabulary.h"
#include "word_table.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_WORD_CHARACTERS = 100, MARK_SIZE = 2, MAX_DECOMPOSITION = 8 };
enum { DOTTED_I = 0x130 /* the one capital whose lower case is two characters */ };

static const char MARK[] = "##", UNKNOWN[] = "[UNK]";

typedef struct {
    WordTable pieces; /* each one's count is its id */
    size_t longest;   /* bytes */
    int32_t unknown;
} Pieces;

static int32_t find_piece(const Pieces *pieces, const char *text, size_t size) {
    int32_t found = word_table_find(&pieces->pieces, text, size);
    return found < 0 ? -1 : (int32_t)pieces->pieces.words[found].count;
}

/* Of two equal pieces the later counts. An empty line only takes an id. */
static bool add_piece(Vocabulary *vocabulary, const char *text, size_t size) {
    Pieces *pieces = vocabulary->state;
    WordTable *table = &pieces->pieces;
    if (size > 0 && !word_table_add(table, text, size, 0))
        return false;
    if (size > 0)
        table->words[word_table_find(table, text, size)].count = (uint64_t)vocabulary->size;
    pieces->longest = MAX(pieces->longest, size);
    size_t marked = size > MARK_SIZE && memcmp(text, MARK, MARK_SIZE) == 0 ? MARK_SIZE : 0;
    buffer_append(&vocabulary->texts, " ", marked ? 0 : 1);
    buffer_append(&vocabulary->texts, text + marked, size - marked);
    vocabulary_end_text(vocabulary);
    return true;
}

static bool fail_lacking(const char *name, Error *error) {
    return error_set(error,
                     "it has no line %s. A WordPiece vocabulary has a piece on each line, "
                     "as BERT's vocab.txt does",
                     name);
}

static bool load_pieces(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    Pieces *pieces = vocabulary->state = memory_array(1, sizeof *pieces);
    if (!pieces)
        return error_set(error, "memory is short");
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *newline = memchr(payload + at, '\n', size - at);
        length = newline ? (size_t)(newline - payload) - at : size - at;
        size_t kept = length;
        while (kept > 0 && (payload[at + kept - 1] == ' ' || payload[at + kept - 1] == '\t'))
            kept--;
        if (vocabulary->size == MAX_VOCABULARY || at + length > INT32_MAX)
            return error_set(error, "it has too many pieces");
        if (!add_piece(vocabulary, payload + at, kept))
            return error_set(error, "memory is short");
    }
    vocabulary->has_unknown = true;
    pieces->unknown = find_piece(pieces, UNKNOWN, strlen(UNKNOWN));
    for (Special special = 0; special < SPECIAL_COUNT; special++) {
        const char *name = SPECIAL_NAMES[special];
        vocabulary->specials[special] = find_piece(pieces, name, strlen(name));
        if (vocabulary->specials[special] < 0 && special != SPECIAL_PAD)
            return fail_lacking(name, error);
    }
    return pieces->unknown >= 0 || fail_lacking(UNKNOWN, error);
}

typedef struct {
    const Pieces *pieces;
    Workspace *workspace;
    Buffer *ids;
    size_t size, characters; /* of the word so far; past the limit only the latter grows */
    char room[MARK_SIZE + 4 * MAX_WORD_CHARACTERS]; /* the word starts after the mark's room */
} Cutter;

/* Takes the longest piece that fits, again and again. It writes marks over what it has used. */
static bool spell_word(Cutter *cutter) {
    for (size_t at = 0; at < cutter->size;) {
        size_t marked = at > 0 ? MARK_SIZE : 0;
        char *start = cutter->room + MARK_SIZE + at - marked;
        memcpy(start, MARK, marked);
        size_t size = MIN(marked + cutter->size - at, cutter->pieces->longest);
        int32_t id = -1;
        while (size > marked && (id = find_piece(cutter->pieces, start, size)) < 0)
            size--;
        if (id < 0)
            return false;
        buffer_append(cutter->ids, &id, sizeof id);
        at += size - marked;
    }
    return true;
}

static void end_word(Cutter *cutter) {
    size_t before = cutter->ids->size;
    if (cutter->characters > MAX_WORD_CHARACTERS || !spell_word(cutter)) {
        buffer_truncate(cutter->ids, before);
        buffer_append(cutter->ids, &cutter->pieces->unknown, sizeof(int32_t));
        cutter->workspace->unknown++;
        cutter->workspace->unknown_bytes += (int64_t)MAX(cutter->size, cutter->characters);
    }
    cutter->size = cutter->characters = 0;
}

static bool is_punctuation(int32_t code) {
    if (code < 0x80)
        return code < '0' || (code > '9' && code < 'A') || (code > 'Z' && code < 'a') || code > 'z';
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

/* BertTokenizer leaves out 2B820 to 2B91F, which Google's list has. */
static bool is_ideograph(int32_t code) {
    static const int32_t ranges[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                        {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                        {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return false;
}

static void add_character(Cutter *cutter, int32_t code, bool stands_alone) {
    if (stands_alone)
        end_word(cutter);
    if (cutter->characters++ < MAX_WORD_CHARACTERS)
        cutter->size +=
            (size_t)utf8_encode(cutter->room + MARK_SIZE + cutter->size, (uint32_t)code);
    if (stands_alone)
        end_word(cutter);
}

bool wordpiece_has_accents(const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        uint32_t code = 0;
        int length = utf8_decode(&code, text + at, size - at);
        if (utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_MN ||
            utf8proc_decompose_char((int32_t)code, NULL, 0, UTF8PROC_DECOMPOSE, NULL) > 1)
            return true;
        at += (size_t)MAX(length, 1);
    }
    return false;
}

static void take_character(Cutter *cutter, int32_t code, const Vocabulary *vocabulary) {
    utf8proc_category_t category = utf8proc_category(code);
    if (code == '\t' || code == '\n' || code == '\r' ||
        (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
        end_word(cutter);
        return;
    }
    if (code == UTF8_REPLACEMENT || category >= UTF8PROC_CATEGORY_CC)
        return;
    int32_t parts[MAX_DECOMPOSITION] = {code};
    utf8proc_ssize_t count = 1;
    if (vocabulary->strips_accents ? code >= 0x80 : vocabulary->lowercase && code == DOTTED_I)
        count = utf8proc_decompose_char(code, parts, MAX_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    for (int i = 0; i < MIN(count, MAX_DECOMPOSITION); i++)
        if (!vocabulary->strips_accents || utf8proc_category(parts[i]) != UTF8PROC_CATEGORY_MN)
            add_character(cutter, vocabulary->lowercase ? utf8proc_tolower(parts[i]) : parts[i],
                          is_punctuation(parts[i]) || is_ideograph(code));
}

/* The id of the special token whose name the text starts with, or -1. */
static int32_t find_name(const Vocabulary *vocabulary, const char *text, size_t size,
                         size_t *length) {
    for (Special special = 0; special <= SPECIAL_COUNT; special++) {
        const char *name = special < SPECIAL_COUNT ? SPECIAL_NAMES[special] : UNKNOWN;
        *length = strlen(name);
        if (*length <= size && memcmp(text, name, *length) == 0)
            return find_piece(vocabulary->state, name, *length);
    }
    return -1;
}

static bool encode_pieces(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                          const char *text, size_t size, Error *error) {
    (void)error;
    Cutter cutter = {.pieces = vocabulary->state, .workspace = workspace, .ids = ids};
    for (size_t at = 0, length = 0; at < size; at += length) {
        int32_t named = text[at] == '[' ? find_name(vocabulary, text + at, size - at, &length) : -1;
        if (named >= 0) {
            end_word(&cutter);
            buffer_append(ids, &named, sizeof named);
            continue;
        }
        uint32_t code;
        int decoded = utf8_decode(&code, text + at, size - at);
        if (decoded > 0)
            take_character(&cutter, (int32_t)code, vocabulary);
        length = (size_t)MAX(decoded, 1);
    }
    end_word(&cutter);
    return true;
}

static void unload_pieces(void *state) {
    word_table_free(&((Pieces *)state)->pieces);
    free(state);
}

const Scheme WORDPIECE_SCHEME = {TOKENIZER_WORDPIECE, true, load_pieces, encode_pieces,
                                 unload_pieces};
