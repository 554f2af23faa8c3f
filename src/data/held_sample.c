/* A run keeps a sample of its held-out text, by which a later run can tell whether that text has
 * changed sides. The sample is the phrases with the lowest hashes. A phrase is some tokens of one
 * line, or the whole of a shorter line, so most outlast both a shuffle and a new wrapping of lines.
 * The list holds a shift, and then the hashes shifted by so many bits, in rising order. */
#include "split_view.h"

#include "parxl/base/memory.h"

#include <string.h>

enum {
    PHRASE_TOKENS = 10,
    PHRASE_BYTES = 32, /* where tokens are bytes */
    SAMPLE_SIZE = MAX_CUTOFFS - 1,
};

static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15U;

typedef struct {
    const TokenFile *file;
    int64_t at, end, line_end;
    int64_t length, in_line; /* tokens: of a phrase, and so far in the line */
    uint64_t hash, oldest_weight;
} Phrases;

static Phrases phrases_of(const Split *split) {
    const Vocabulary *vocabulary = split->tokenizer->vocabulary;
    int64_t first = split_first_token(split);
    Phrases phrases = {split->file,
                       first,
                       first + split_tokens(split),
                       split_rows(split) ? vocabulary->specials[SPECIAL_SEP] : vocabulary->line_end,
                       vocabulary->id == SCHEME_BYTES ? PHRASE_BYTES : PHRASE_TOKENS,
                       .oldest_weight = 1};
    for (int64_t i = 0; i < phrases.length; i++)
        phrases.oldest_weight *= MULTIPLIER;
    return phrases;
}

static bool next_phrase(uint64_t *hash, Phrases *p) {
    for (bool is_found = false; p->at < p->end;) {
        uint64_t id = token_file_id(p->file, p->at++);
        if ((int64_t)id == p->line_end) {
            is_found = p->in_line > 0 && p->in_line < p->length;
            *hash = p->hash;
            p->hash = 0;
            p->in_line = 0;
        } else {
            uint64_t oldest =
                p->in_line < p->length ? 0 : 1 + token_file_id(p->file, p->at - 1 - p->length);
            *hash = p->hash = (p->hash + 1 + id - oldest * p->oldest_weight) * MULTIPLIER;
            is_found = ++p->in_line >= p->length;
        }
        if (is_found)
            return true;
    }
    return false;
}

IntList held_sample_take(const Split *split) {
    uint64_t lowest[SAMPLE_SIZE], hash;
    int count = 0;
    for (Phrases phrases = phrases_of(split); next_phrase(&hash, &phrases);) {
        int place = count;
        while (place > 0 && lowest[place - 1] > hash)
            place--;
        if (place == SAMPLE_SIZE || (place > 0 && lowest[place - 1] == hash))
            continue;
        count = MIN(count + 1, SAMPLE_SIZE);
        memmove(lowest + place + 1, lowest + place, (size_t)(count - 1 - place) * sizeof hash);
        lowest[place] = hash;
    }
    IntList sample = {.count = count + 1};
    while (count > 0 && lowest[count - 1] >> sample.values[0] > INT32_MAX)
        sample.values[0]++;
    for (int i = 0; i < count; i++)
        sample.values[1 + i] = (int)(lowest[i] >> sample.values[0]);
    return sample;
}

/* A bit for each of the sample's phrases. */
typedef struct {
    unsigned all, of_full_length;
} Found;

static Found find_phrases(const IntList *sample, const Split *split) {
    const int shift = sample->values[0] % 64;
    Found found = {0};
    uint64_t hash;
    for (Phrases phrases = phrases_of(split); next_phrase(&hash, &phrases);)
        for (int i = sample->count - 1; i > 0 && (uint64_t)sample->values[i] >= hash >> shift;
             i--) {
            unsigned bit = (unsigned)((uint64_t)sample->values[i] == hash >> shift) << i;
            found.all |= bit;
            found.of_full_length |= phrases.in_line > 0 ? bit : 0;
        }
    return found;
}

/* One phrase counts only if few others were found, and never a short line, such as a heading. */
bool held_sample_has_moved(const IntList *sample, const Split *train, const Split *valid) {
    unsigned stayed = find_phrases(sample, valid).all;
    Found trained = find_phrases(sample, train);
    int moved = __builtin_popcount(trained.all & ~stayed);
    return moved > 1 || ((trained.of_full_length & ~stayed) && __builtin_popcount(stayed) < 4);
}
