#include "learned.h"

#include "parxl/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { ID_END_OF_LINE, ID_UNKNOWN, RESERVED_IDS };
enum { MAX_WORD_SIZE = 1024, AUTOMATIC_SIZE = 500000 };

static const char *const RESERVED[RESERVED_IDS] = {"<eos>", "<unk>"};

bool words_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static size_t cut_word(const char *text, size_t size, bool *counts) {
    size_t length = 0;
    while (length < size && !words_is_space(text[length]))
        length++;
    *counts = length > 0 && length <= MAX_WORD_SIZE;
    return MAX(length, 1);
}

static bool is_reserved(const char *word, size_t size) {
    for (int id = 0; id < RESERVED_IDS; id++)
        if (size == strlen(RESERVED[id]) && memcmp(word, RESERVED[id], size) == 0)
            return true;
    return false;
}

bool words_learn(Buffer *payload, const TrainingText *training, Error *error) {
    int size = training->vocab_size ? training->vocab_size : AUTOMATIC_SIZE;
    int ids = RESERVED_IDS + training->reserved;
    if (size <= ids)
        return error_usage(error,
                           "--vocab_size=%d leaves no room for a word beside <eos> and <unk>. "
                           "Raise it, or leave it out.",
                           size);
    WordTable table = {0};
    bool ok = word_table_count(&table, training, cut_word, training->size, error) &&
              (word_table_rank(&table, (size_t)size) || error_out_of_memory(error, "the words"));
    for (size_t i = 0; ok && i < table.count && ids < size; i++) {
        const char *word = word_table_text(&table, &table.words[i]);
        if (is_reserved(word, table.words[i].size))
            continue;
        buffer_append(payload, word, table.words[i].size);
        buffer_append(payload, "\n", 1);
        ids++;
    }
    word_table_free(&table);
    return ok;
}

static bool add_word(Vocabulary *vocabulary, const char *word, size_t size, Error *error) {
    WordTable *table = vocabulary->state;
    if (!word_table_add(table, word, size, 1))
        return error_set(error, "memory is short");
    if (table->count != (size_t)vocabulary->size + 1)
        return error_set_kind(error, ERROR_DAMAGED, "word %d is a repeat", vocabulary->size);
    bool ends_line = vocabulary->size == ID_END_OF_LINE;
    buffer_append(&vocabulary->texts, ends_line ? "\n" : " ", 1);
    buffer_append(&vocabulary->texts, word, ends_line ? 0 : size);
    vocabulary_end_text(vocabulary);
    return true;
}

static bool load_words(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    vocabulary->state = memory_array(1, sizeof(WordTable));
    vocabulary->line_end = ID_END_OF_LINE;
    vocabulary->has_unknown = true;
    if (!vocabulary->state)
        return error_set(error, "memory is short");
    for (int id = 0; id < RESERVED_IDS; id++)
        if (!add_word(vocabulary, RESERVED[id], strlen(RESERVED[id]), error))
            return false;
    for (size_t at = 0; at < size;) {
        bool is_word;
        size_t length = cut_word(payload + at, size - at, &is_word);
        if (!is_word || at + length == size || payload[at + length] != '\n' || at > INT32_MAX ||
            vocabulary->size == MAX_VOCABULARY)
            return error_set_kind(error, ERROR_DAMAGED, "word %d is malformed", vocabulary->size);
        if (!add_word(vocabulary, payload + at, length, error))
            return false;
        at += length + 1;
    }
    return true;
}

static bool encode_words(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                         const char *text, size_t size, Error *error) {
    (void)error;
    for (size_t at = 0, length; at < size; at += length) {
        bool may_be_known;
        length = cut_word(text + at, size - at, &may_be_known);
        if (words_is_space(text[at]) && text[at] != '\n')
            continue;
        int32_t id = may_be_known ? word_table_find(vocabulary->state, text + at, length) : -1;
        if (id < 0 && text[at] != '\n') {
            workspace->unknown++;
            workspace->unknown_bytes += (int64_t)length;
        }
        if (id < 0)
            id = text[at] == '\n' ? ID_END_OF_LINE : ID_UNKNOWN;
        buffer_append(ids, &id, sizeof id);
    }
    return true;
}

static void unload_words(void *state) {
    word_table_free(state);
    free(state);
}

const Scheme WORDS_SCHEME = {TOKENIZER_WORD, true, load_words, encode_words, unload_words};
