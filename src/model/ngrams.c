/* Stored classifiers depend on every rule and number of the hashing. */
#include "parxl/model/ngrams.h"

#include "parxl/kernels/kernels.h"
#include "parxl/model/layout.h"

#include <math.h>

enum { LONGEST_GROUP = 5, FIELD_END = 0x1F, FIRST_IDEOGRAPH_LEAD = 0xE3 };
enum { WORDS, GROUPS, KINDS };

static const uint32_t HASH_START = 2166136261U, HASH_STEP = 16777619, SPREAD = 2654435761U;

void ngrams_lay_out(Ngrams *ngrams, Arena *arena, const Model *model, int length) {
    size_t bytes = (size_t)length * NGRAM_SPELLING + 3, buckets = model->shape.ngram_buckets;
    ngrams->buckets = arena_take(arena, buckets + 1, sizeof(int32_t));
    ngrams->values = arena_take(arena, buckets + 1, sizeof(float));
    ngrams->tallies = arena_take(arena, buckets, sizeof(float));
    ngrams->text = arena_take(arena, bytes, 1);
}

/* With a space before and after. */
static void spell(unsigned char *text, const Model *model, const int32_t *tokens, int length) {
    *text++ = ' ';
    for (int i = 0; i < length; i++) {
        const float *bytes =
            model->weights + model->layout->ngrams.spelling + (size_t)tokens[i] * NGRAM_SPELLING;
        for (int at = 0; at < NGRAM_SPELLING && bytes[at] >= 1 && bytes[at] < 256; at++)
            *text++ = (unsigned char)bytes[at];
    }
    *text++ = ' ';
    *text = '\0';
}

/* Each kind has half of the buckets. */
static void tally(Ngrams *ngrams, const Model *model, int kind, uint32_t hash) {
    uint32_t half = (uint32_t)model->shape.ngram_buckets / KINDS;
    int32_t bucket =
        (int32_t)(kind * half + ((uint64_t)((hash ^ hash >> 15) * SPREAD) * half >> 32));
    if (ngrams->tallies[bucket]++ == 0)
        ngrams->buckets[ngrams->count++] = bucket;
}

/* Takes one character into the hash, and returns where the next begins. */
static const unsigned char *take(uint32_t *hash, const unsigned char *at) {
    do
        *hash = (*hash ^ *at++) * HASH_STEP;
    while ((*at & 0xC0) == 0x80);
    return at;
}

static bool is_gap(unsigned char byte) {
    return byte <= ' ';
}

/* Any other character is a word of its own: a mark, an emoji, or a sign of Chinese, Japanese or
 * Korean. */
static bool is_letter(unsigned char byte) {
    return (byte >= '0' && byte <= '9') || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z') ||
           (byte >= 0x80 && byte < FIRST_IDEOGRAPH_LEAD - 1);
}

/* The groups of a stretch between gaps, which has a space before and after it. */
static void tally_groups(Ngrams *ngrams, const Model *model, uint32_t start, unsigned char *first,
                         unsigned char *end) {
    const unsigned char gap = *end;
    first[-1] = *end = ' ';
    for (const unsigned char *at = first - 1, *next; at < end; at = next) {
        uint32_t group = start;
        const unsigned char *last = next = take(&group, at);
        for (int size = 2; size <= LONGEST_GROUP && last <= end; size++) {
            last = take(&group, last);
            tally(ngrams, model, GROUPS, group);
        }
    }
    *end = gap;
}

/* A field's first word makes a pair with its start. Words and groups differ from field to field. */
static void tally_text(Ngrams *ngrams, const Model *model) {
    uint32_t start = HASH_START, before = start;
    for (unsigned char *first = ngrams->text, *end; *first; first = end) {
        if (*first == FIELD_END)
            before = ++start;
        for (end = ++first; !is_gap(*end);)
            end++;
        for (const unsigned char *at = first; at < end;) {
            uint32_t word = start;
            bool goes_on = is_letter(*at);
            do
                at = take(&word, at);
            while (goes_on && is_letter(*at));
            tally(ngrams, model, WORDS, word);
            tally(ngrams, model, WORDS, before * SPREAD + word);
            before = word;
        }
        if (first < end)
            tally_groups(ngrams, model, start, first, end);
    }
}

void ngrams_count(Ngrams *ngrams, const Model *model, const int32_t *tokens, int length) {
    const float *rarity = model->weights + model->layout->ngrams.rarity;
    const int half = model->shape.ngram_buckets / KINDS;
    float squares[KINDS] = {0};
    ngrams->count = 0;
    spell(ngrams->text, model, tokens, length);
    tally_text(ngrams, model);
    for (int i = 0; i < ngrams->count; i++) {
        int32_t bucket = ngrams->buckets[i];
        float times = ngrams->tallies[bucket];
        ngrams->values[i] = (times > 1 ? 1 + logf(times) : 1) * rarity[bucket];
        squares[bucket >= half] += ngrams->values[i] * ngrams->values[i];
        ngrams->tallies[bucket] = 0;
    }
    for (int kind = 0; kind < KINDS; kind++)
        squares[kind] = squares[kind] > 0 ? 1 / sqrtf(squares[kind]) : 0;
    for (int i = 0; i < ngrams->count; i++)
        ngrams->values[i] *= squares[ngrams->buckets[i] >= half];
    ngrams->buckets[ngrams->count] = model->shape.ngram_buckets;
    ngrams->values[ngrams->count++] = 1;
}

void ngrams_score(float *logits, const Ngrams *ngrams, const Model *model, float scale) {
    const size_t labels = model->shape.num_labels;
    const float *weights = model->weights + model->layout->ngrams.weight;
    for (int i = 0; i < ngrams->count; i++)
        kernels->combine(logits, 1, logits, scale * ngrams->values[i],
                         weights + ngrams->buckets[i] * labels, labels);
}
