/* Training a lossless SentencePiece model. The trainer's time goes with the distinct words that it
 * is shown, so it gets the commonest of a sample, each once, with their counts. */
#include "learned.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"

#include <math.h>

#ifdef PARXL_SENTENCEPIECE

enum {
    SAMPLE_BYTES = 32 * 1000 * 1000,
    SHOWN_BYTES = 400 * 1000,
    SHOWN_BYTES_A_PIECE = 20,       /* more, for a vocabulary that needs it */
    FIXED_PIECES = BYTE_VALUES + 2, /* the bytes, the unknown piece and the space */
    MIN_SIZE = FIXED_PIECES + 2,
    MAX_AUTOMATIC_MERGES = 16000,
    SIZE_STEP = 64,
    MIN_LETTER_COUNT = 2,
};
static const double MERGES_A_ROOT_BYTE = 2.3;

/* Keeps the commonest words up to `budget` bytes, and counts their characters but the space. */
static bool choose_words(WordTable *words, WordTable *letters, size_t budget) {
    if (!word_table_rank(words, budget))
        return false;
    size_t kept = 0;
    for (; kept < words->count && words->words[kept].offset < budget; kept++) {
        const Word *word = &words->words[kept];
        const char *text = word_table_text(words, word);
        for (size_t at = 0, length; at < word->size; at += length) {
            length = utf8_character_size(text + at, word->size - at);
            if (text[at] != ' ' && !word_table_add(letters, text + at, length, word->count))
                return false;
        }
    }
    return word_table_rank(words, kept);
}

/* Returns the vocabulary's size, or 0 if memory is short. The letters that get no piece, because
 * they are rare or there is no room, are dropped from the table: they will be spelled in bytes. */
static int choose_letters(WordTable *letters, const TrainingText *training) {
    size_t common = 0;
    for (size_t i = 0; i < letters->count; i++)
        common += letters->words[i].count >= MIN_LETTER_COUNT;
    double merges = MIN(MERGES_A_ROOT_BYTE * sqrt((double)training->size), MAX_AUTOMATIC_MERGES);
    int size = training->vocab_size ? training->vocab_size - training->reserved
                                    : ROUND_UP(MIN_SIZE + (int)common + (int)merges, SIZE_STEP);
    size_t room = (size_t)(size - FIXED_PIECES) * 7 / 8;
    return word_table_rank(letters, MIN(common, room)) ? size : 0;
}

/* A dropped letter cuts its word in two. */
static void write_word(Buffer *lines, const WordTable *words, const Word *word,
                       const WordTable *letters) {
    const char *text = word_table_text(words, word);
    for (size_t at = 0, start = 0, length; at <= word->size; at += length) {
        length = utf8_character_size(text + at, word->size - at);
        if (at < word->size &&
            (text[at] == ' ' || word_table_find(letters, text + at, length) >= 0))
            continue;
        if (at > start)
            buffer_printf(lines, "%.*s\t%llu\n", (int)(at - start), text + start,
                          (unsigned long long)word->count);
        start = at + length;
    }
}

static bool train(Buffer *payload, WordTable *words, const TrainingText *training, Error *error) {
    WordTable letters = {0};
    size_t budget = MAX(SHOWN_BYTES, (size_t)training->vocab_size * SHOWN_BYTES_A_PIECE);
    int size = choose_words(words, &letters, budget) ? choose_letters(&letters, training) : 0;
    Buffer lines = {0};
    buffer_printf(&lines, " \t1\n"); /* the space needs a piece even if the sample has none */
    for (size_t i = 0; size && i < words->count; i++)
        write_word(&lines, words, &words->words[i], &letters);
    word_table_free(&letters);
    bool ok = (size && !lines.failed) || error_out_of_memory(error, "the tokenizer");
    if (ok && !sentencepiece_train(payload, lines.data, size, error))
        ok = error_set(error, "cannot train the tokenizer: %s. Try --tokenizer=byte.",
                       error->message);
    buffer_free(&lines);
    return ok;
}

bool subwords_learn(Buffer *payload, const TrainingText *training, Error *error) {
    if (training->vocab_size && training->vocab_size < MIN_SIZE + training->reserved)
        return error_usage(error,
                           "--vocab_size=%d is too small: the bytes alone take %d tokens. Use %d "
                           "or more, or --tokenizer=byte.",
                           training->vocab_size, BYTE_VALUES, MIN_SIZE + training->reserved);
    WordTable words = {0};
    bool ok = word_table_count(&words, training, subwords_cut, SAMPLE_BYTES, error) &&
              progress_advance(training->progress, PHASE_TOKENIZER, NAN, error) &&
              train(payload, &words, training, error);
    word_table_free(&words);
    return ok;
}

#endif
