#include "parxl/infer/score_notes.h"

#include "parxl/config/option_table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ScoreNote score_note_of_metrics(const Metrics *metrics) {
    ScoreNote note = {""};
    for (int i = 0, used = 0; i < metrics->count; i++)
        used += snprintf(note.text + used, sizeof note.text - (size_t)used, "%s%s %.17g",
                         i ? " " : "", metrics->items[i].name, metrics->items[i].value);
    return note;
}

ScoreNote score_note_of_confusions(const Confusions *confusions) {
    ScoreNote note = {""};
    for (int i = 0, used = 0; i < confusions->count; i++) {
        const struct Confusion *at = &confusions->items[i];
        used += snprintf(note.text + used, sizeof note.text - (size_t)used, "%s%d %d %lld",
                         i ? " " : "", at->label, at->taken_for, (long long)at->rows);
    }
    return note;
}

Metrics score_note_metrics(const char *text) {
    Metrics metrics = {0};
    for (char *end = NULL; text; text = end + strspn(end, " ")) {
        char name[sizeof metrics.items[0].name];
        size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
        double value = strtod(text + length, &end);
        if (length == 0 || end == text + length)
            break;
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        metrics_set(&metrics, name, value);
    }
    return metrics;
}

/* -1 unless the next word is a count below the limit. */
static int64_t next_count(const char **text, int64_t limit) {
    char *end;
    long long count = strtoll(*text, &end, 10);
    bool is_sound = end != *text && count >= 0 && count < limit;
    *text = end;
    return is_sound ? count : -1;
}

Confusions score_note_confusions(const char *text) {
    Confusions confusions = {0};
    for (; text && confusions.count < MAX_CONFUSIONS; confusions.count++) {
        struct Confusion *at = &confusions.items[confusions.count];
        at->label = (int)next_count(&text, MAX_LABELS);
        at->taken_for = (int)next_count(&text, MAX_LABELS);
        at->rows = next_count(&text, INT64_MAX);
        if (at->label < 0 || at->taken_for < 0 || at->rows < 0)
            break;
    }
    return confusions;
}

Score score_note_of_weights(const ModelFile *file, const ModelFile *notes, const char *split) {
    enum { STEP, TOKENS, LOSS, BITS, NUMBERS };
    char score_key[32], loss_key[32], metrics_key[32];
    snprintf(score_key, sizeof score_key, "%s_score", split);
    snprintf(loss_key, sizeof loss_key, "%s_loss", split);
    snprintf(metrics_key, sizeof metrics_key, "%s_metrics", split);
    double numbers[NUMBERS];
    Error absent;
    bool is_noted = model_file_numbers(notes, score_key, numbers, NUMBERS, &absent) &&
                    numbers[STEP] == (double)file->step;
    if (!is_noted && !model_file_numbers(file, loss_key, &numbers[LOSS], 1, &absent))
        return (Score){.loss = NAN};
    const char *metrics = safetensors_metadata(&(is_noted ? notes : file)->file, metrics_key);
    Score score = {.loss = numbers[LOSS], .metrics = score_note_metrics(metrics)};
    if (is_noted && !objective_is_encoder(file->settings.objective))
        metrics_set(&score.metrics, BITS_PER_BYTE, numbers[BITS]);
    return score;
}
