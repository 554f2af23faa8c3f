#include "parxl/tokenizer/row.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/text/reading.h"

#include <limits.h>
#include <string.h>

int32_t tokenizer_special(const Tokenizer *tokenizer, Special special) {
    int32_t own = tokenizer->vocabulary->specials[special];
    return own < 0 ? -1 : tokenizer->model_ids[own];
}

int row_second_start(const int32_t *ids, int count, int32_t separator) {
    int at = 0;
    while (at < count && ids[at] != separator)
        at++;
    return at + 1;
}

void row_shorten_pair(int32_t *ids, size_t count, size_t room, int32_t separator) {
    size_t first = (size_t)row_second_start(ids, (int)MIN(count, INT_MAX - 1), separator) - 1;
    if (count <= room || first >= count)
        return;
    size_t second = count - first, kept = MAX(MIN(first, room / 2), room - MIN(second, room));
    memmove(ids + kept, ids + first, (room - kept) * sizeof *ids);
}

bool row_fail_single(const char *what, Error *error) {
    return error_set(error,
                     "%s has single texts, and this model was trained on pairs. Give a table or "
                     "JSON with the fields that it was trained on, or name each with --text_field.",
                     what);
}

bool row_is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

static bool encode_field(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                         const char *text, size_t size, bool starts_word, Error *error) {
    buffer_truncate(&workspace->spaced, 0);
    char *spaced = buffer_extend(&workspace->spaced, size + 1);
    if (!spaced)
        return error_out_of_memory(error, "a row");
    size_t length = 0;
    bool owes_space = starts_word;
    for (size_t at = 0, blank; at < size; at += MAX(blank, 1)) {
        blank = utf8_space_size(text + at, size - at);
        bool is_space = blank > 0;
        if (!is_space && owes_space && (length > 0 || !vocabulary->scheme->spaces_words))
            spaced[length++] = ' ';
        if (!is_space)
            spaced[length++] = text[at];
        owes_space = is_space;
    }
    return vocabulary_encode(vocabulary, workspace, ids, spaced, length, error);
}

static void append_special(Buffer *ids, const Vocabulary *vocabulary, Special special) {
    buffer_append(ids, &vocabulary->specials[special], sizeof(int32_t));
}

bool row_encode(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids, const char *text,
                size_t size, bool starts_word, Error *error) {
    const char *end = text + size;
    for (const char *mark; (mark = memchr(text, FIELD_MARK, (size_t)(end - text)));
         text = mark + 1) {
        if (!encode_field(vocabulary, workspace, ids, text, (size_t)(mark - text), starts_word,
                          error))
            return false;
        append_special(ids, vocabulary, SPECIAL_SEP);
        starts_word = true;
    }
    return encode_field(vocabulary, workspace, ids, text, (size_t)(end - text), starts_word, error);
}

static size_t find_mask(const char *text, size_t at, size_t size) {
    const char *name = SPECIAL_NAMES[SPECIAL_MASK];
    for (size_t length = strlen(name); at + length <= size; at++)
        if (memcmp(text + at, name, length) == 0)
            return at;
    return size;
}

static bool follows_space(const char *text, size_t at) {
    for (size_t size = 1; size <= MIN(at, 3); size++)
        if (utf8_space_size(text + at - size, size) == size)
            return true;
    return at == 0;
}

/* The token that a mask stands for brings the space before it along, unless it is a byte. */
static bool encode_masked(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                          const char *text, size_t size, bool reads_masks, Error *error) {
    for (size_t at = 0, end; at < size; at = end + strlen(SPECIAL_NAMES[SPECIAL_MASK])) {
        end = reads_masks ? find_mask(text, at, size) : size;
        if (!row_encode(vocabulary, workspace, ids, text + at, end - at, at == 0, error))
            return false;
        if (end < size && vocabulary->id == SCHEME_BYTES && follows_space(text, end))
            buffer_append(ids, &(int32_t){' '}, sizeof(int32_t));
        if (end < size)
            append_special(ids, vocabulary, SPECIAL_MASK);
    }
    return true;
}

bool tokenizer_row(const Tokenizer *tokenizer, TokenList *row, size_t *dropped, const char *text,
                   size_t size, RowSpec spec, Error *error) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    if (!vocabulary_has_specials(vocabulary))
        return error_set(error, "this tokenizer is a language model's, and cannot make a row.");
    Buffer ids = {(char *)row->ids, 0, row->capacity, false};
    Workspace workspace = {0};
    append_special(&ids, vocabulary, SPECIAL_CLS);
    bool ok = encode_masked(vocabulary, &workspace, &ids, text, size, spec.reads_masks, error);
    size_t count = ids.size / sizeof(int32_t), room = (size_t)MAX(spec.length, ROW_FRAME) - 1;
    *dropped = count - MIN(count, room);
    if (!ids.failed && memchr(text, FIELD_MARK, size))
        row_shorten_pair((int32_t *)(void *)ids.data + 1, count - 1, room - 1,
                         vocabulary->specials[SPECIAL_SEP]);
    buffer_truncate(&ids, room * sizeof(int32_t));
    append_special(&ids, vocabulary, SPECIAL_SEP);
    ok = ok && (!ids.failed || error_out_of_memory(error, "a row"));
    *row = (TokenList){(int32_t *)(void *)ids.data, ok ? ids.size / sizeof(int32_t) : 0,
                       ids.capacity, row->unknown + workspace.unknown};
    workspace_free(&workspace);
    for (size_t i = 0; i < row->count; i++)
        row->ids[i] = tokenizer->model_ids[row->ids[i]];
    return ok;
}
