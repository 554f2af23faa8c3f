#include "parxl/infer/model_file.h"

#include "parxl/base/memory.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The numbers of a note SPLIT_score. */
enum { STEP, TOKENS, LOSS, BITS, ARGMAX, SCORE_NUMBERS };

typedef struct {
    char text[32];
} Key;

static Key key_of(const char *split, const char *what) {
    Key key;
    snprintf(key.text, sizeof key.text, "%s_%s", split, what);
    return key;
}

void notes_add_text(Notes *notes, const char *key, const char *text) {
    assert(notes->count < MAX_NOTES);
    struct Note *note = &notes->own[notes->count];
    snprintf(note->key, sizeof note->key, "%s", key);
    notes->entries[notes->count++] = (MetadataEntry){note->key, text};
}

static struct Note *start_note(Notes *notes, const char *key) {
    struct Note *note = &notes->own[notes->count];
    notes_add_text(notes, key, note->text);
    return note;
}

/* `name` may be empty. */
static void append(struct Note *note, const char *name, double number) {
    size_t used = strlen(note->text);
    snprintf(note->text + used, sizeof note->text - used, "%s%s%s%.17g", used ? " " : "", name,
             name[0] ? " " : "", number);
}

void notes_add_numbers(Notes *notes, const char *key, const double *numbers, int count) {
    struct Note *note = start_note(notes, key);
    for (int i = 0; i < count; i++)
        append(note, "", numbers[i]);
}

void notes_add_number(Notes *notes, const char *key, double number) {
    notes_add_numbers(notes, key, &number, 1);
}

void notes_add_score(Notes *notes, const char *split, const StepScore *score) {
    const Metrics *metrics = &score->score.metrics;
    if (score->step == NO_STEP)
        return;
    double numbers[SCORE_NUMBERS] = {(double)score->step, (double)score->score.tokens,
                                     score->score.loss, metrics_get(metrics, BITS_PER_BYTE),
                                     metrics_get(metrics, ARGMAX_PERPLEXITY)};
    notes_add_numbers(notes, key_of(split, "score").text, numbers, SCORE_NUMBERS);
    struct Note *note = start_note(notes, key_of(split, "metrics").text);
    for (int i = 0; i < metrics->count; i++)
        append(note, metrics->items[i].name, metrics->items[i].value);
    if (strcmp(split, "valid") != 0)
        return;
    notes_add_numbers(notes, "valid_parts", score->parts, score->part_count);
    note = score->confusions.count ? start_note(notes, "confusions") : NULL;
    for (int i = 0; i < score->confusions.count; i++) {
        const struct Confusion *at = &score->confusions.items[i];
        append(note, "", at->label);
        append(note, "", at->taken_for);
        append(note, "", (double)at->rows);
    }
}

int64_t notes_as_count(double number) {
    return (int64_t)fmax(-1, fmin(number, MAX_SEED));
}

int notes_numbers(double *numbers, int most, const ModelFile *file, const char *key) {
    const char *text = safetensors_metadata(&file->file, key);
    int count = 0;
    for (char *end; text && count < most; text = end, count++) {
        numbers[count] = strtod(text, &end);
        if (end == text)
            break;
    }
    return count;
}

int64_t notes_count(const ModelFile *file, const char *key, int64_t fallback) {
    double number;
    return notes_numbers(&number, 1, file, key) ? notes_as_count(number) : fallback;
}

static void read_metrics(Metrics *metrics, const char *text) {
    for (char *end = NULL; text; text = end + strspn(end, " ")) {
        char name[sizeof metrics->items[0].name];
        size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
        double value = strtod(text + length, &end);
        if (length == 0 || end == text + length)
            break;
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        metrics_set(metrics, name, value);
    }
}

static void read_confusions(Confusions *confusions, const ModelFile *file) {
    double numbers[3 * MAX_CONFUSIONS], labels = tokenizer_label_count(file->tokenizer);
    int count = notes_numbers(numbers, COUNT_OF(numbers), file, "confusions");
    for (const double *at = numbers; at + 3 <= numbers + count; at += 3)
        if (at[0] >= 0 && at[0] < labels && at[1] >= 0 && at[1] < labels)
            confusions->items[confusions->count++] =
                (struct Confusion){(int)at[0], (int)at[1], notes_as_count(at[2])};
}

/* Before format 3, a model had only SPLIT_loss, and only an encoder had SPLIT_metrics. */
StepScore notes_score(const ModelFile *file, const char *split) {
    double numbers[SCORE_NUMBERS] = {(double)file->step, 0, NAN, NAN, NAN};
    if (!notes_numbers(numbers, SCORE_NUMBERS, file, key_of(split, "score").text))
        notes_numbers(&numbers[LOSS], 1, file, key_of(split, "loss").text);
    if (!(numbers[STEP] >= 0) || !isfinite(numbers[LOSS]))
        return (StepScore){NO_STEP, .score.loss = NAN};
    StepScore out = {notes_as_count(numbers[STEP]),
                     .score = {.loss = numbers[LOSS], .tokens = notes_as_count(numbers[TOKENS])}};
    Metrics *metrics = &out.score.metrics;
    read_metrics(metrics, safetensors_metadata(&file->file, key_of(split, "metrics").text));
    if (!isnan(numbers[BITS]))
        metrics_set(metrics, BITS_PER_BYTE, numbers[BITS]);
    if (!isnan(numbers[ARGMAX]))
        metrics_set(metrics, ARGMAX_PERPLEXITY, numbers[ARGMAX]);
    if (strcmp(split, "valid") == 0) {
        out.part_count = notes_numbers(out.parts, SCORE_PARTS, file, "valid_parts");
        read_confusions(&out.confusions, file);
    }
    return out;
}
