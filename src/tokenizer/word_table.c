#include "word_table.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/tokenizer/vocabulary.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TABLE_WORDS = 1 << 22, MAX_TABLE_BYTES = 1 << 27 };

enum { FIRST_CAPACITY = 256 };

/* FNV-1a, folded so that the low bits depend on every byte's high bits too. */
uint64_t word_hash(const char *word, size_t size) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)word[i]) * 0x100000001B3U;
    return hash ^ hash >> 32;
}

const char *word_table_text(const WordTable *table, const Word *word) {
    return table->text.data + word->offset;
}

/* The slot that holds the word, or the empty one where it belongs. */
static uint32_t *find_slot(const WordTable *table, const char *text, size_t size) {
    size_t mask = 2 * table->capacity - 1;
    for (size_t at = (size_t)word_hash(text, size) & mask;; at = (at + 1) & mask) {
        if (table->slots[at] == 0)
            return &table->slots[at];
        const Word *word = &table->words[table->slots[at] - 1];
        if (word->size == size && memcmp(word_table_text(table, word), text, size) == 0)
            return &table->slots[at];
    }
}

static bool grow(WordTable *table) {
    size_t capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
    Word *words = memory_array(capacity, sizeof *words);
    uint32_t *slots = memory_array(2 * capacity, sizeof *slots);
    if (!words || !slots) {
        free(words);
        free(slots);
        return false;
    }
    if (table->count > 0)
        memcpy(words, table->words, table->count * sizeof *words);
    free(table->words);
    free(table->slots);
    table->words = words;
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < table->count; i++)
        *find_slot(table, word_table_text(table, &words[i]), words[i].size) = (uint32_t)i + 1;
    return true;
}

bool word_table_add(WordTable *table, const char *word, size_t size, uint64_t count) {
    if (table->count == table->capacity && !grow(table))
        return false;
    uint32_t *slot = find_slot(table, word, size);
    if (*slot == 0) {
        table->words[table->count] = (Word){0, (uint32_t)table->text.size, (uint32_t)size};
        buffer_append(&table->text, word, size);
        if (table->text.failed)
            return false;
        *slot = (uint32_t)++table->count;
    }
    table->words[*slot - 1].count += count;
    return true;
}

int32_t word_table_find(const WordTable *table, const char *word, size_t size) {
    return table->count == 0 ? -1 : (int32_t)*find_slot(table, word, size) - 1;
}

static int compare_ranks(const void *left, const void *right) {
    const Word *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    uint64_t lot_a = random_at(0, a->offset), lot_b = random_at(0, b->offset);
    return (lot_a > lot_b) - (lot_a < lot_b);
}

bool word_table_rank(WordTable *table, size_t limit) {
    if (table->count > 0)
        qsort(table->words, table->count, sizeof(Word), compare_ranks);
    WordTable ranked = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < MIN(table->count, limit); i++) {
        const Word *word = &table->words[i];
        ok = word_table_add(&ranked, word_table_text(table, word), word->size, word->count);
    }
    word_table_free(table);
    *table = ranked;
    return ok;
}

void word_table_free(WordTable *table) {
    buffer_free(&table->text);
    free(table->words);
    free(table->slots);
    *table = (WordTable){0};
}

static bool count_chunk(WordTable *table, const char *text, size_t size, WordCutter cut) {
    for (size_t at = 0; at < size;) {
        bool counts;
        size_t length = cut(text + at, size - at, &counts);
        if (counts && !word_table_add(table, text + at, length, 1))
            return false;
        at += length;
    }
    bool is_full =
        table->count > MAX_TABLE_WORDS - VOCABULARY_CHUNK || table->text.size > MAX_TABLE_BYTES;
    return !is_full || word_table_rank(table, table->count / 2);
}

bool word_table_count(WordTable *table, const TrainingText *training, WordCutter cut, size_t budget,
                      Error *error) {
    double share = MIN((double)budget / (double)training->size, 1);
    Workspace workspace = {0};
    bool ok = true;
    for (size_t at = 0, counted = 0; ok && at < training->size;) {
        const char *chunk = training->text + at;
        size_t size = vocabulary_chunk(chunk, training->size - at);
        bool is_due = (double)counted <= share * (double)at;
        at += size;
        if (!is_due)
            continue;
        counted += size;
        ok = progress_advance(training->progress, PHASE_TOKENIZER,
                              (double)at / (double)training->size, error) &&
             workspace_fold(&workspace, true, training->lowercase, &chunk, &size, error) &&
             (count_chunk(table, chunk, size, cut) || error_out_of_memory(error, "the words"));
    }
    workspace_free(&workspace);
    return ok;
}
