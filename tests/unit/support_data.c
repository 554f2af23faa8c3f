#include "support_data.h"

#include "parxl/base/checksum.h"
#include "parxl/base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

Heard heard;

static bool hear_advance(void *context, Phase phase, double fraction) {
    (void)context;
    assert_true(isnan(fraction) || (fraction >= 0 && fraction <= 1));
    heard.phases[phase] = true;
    return phase != heard.stop_in;
}

static void hear_notice(void *context, NoticeLevel level, const char *message) {
    (void)context, (void)level;
    size_t used = strlen(heard.notices);
    snprintf(heard.notices + used, sizeof heard.notices - used, "%s\n", message);
}

const Progress *heard_progress(void) {
    static const Progress progress = {hear_advance, hear_notice, NULL};
    heard = (Heard){.stop_in = PHASE_COUNT};
    return &progress;
}

void append_prose(Buffer *text, size_t size, uint64_t seed) {
    static const char *const syllables[] = {"ka", "lo", "mi", "ne", "su", "tra", "vy", "or"};
    for (uint64_t draw = 0; text->size < size;) {
        for (uint64_t words = 3 + random_at(seed, draw++) % 9; words > 0; words--) {
            for (int rank = (int)pow(2000, random_uniform(seed, draw++)); rank > 0; rank /= 8)
                buffer_printf(text, "%s", syllables[rank % 8]);
            buffer_printf(text, words > 1 ? " " : ".\n");
        }
    }
}

ScratchPath prose_file(const char *name, size_t size, uint64_t seed) {
    Buffer text = {0};
    append_prose(&text, size, seed);
    ScratchPath path = scratch_text(name, text.data);
    buffer_free(&text);
    return path;
}

static void append_checked(Buffer *file, const void *bytes, size_t size) {
    uint32_t crc = crc32c_masked(bytes, size);
    buffer_append(file, bytes, size);
    buffer_append(file, &crc, sizeof crc);
}

void append_framed(Buffer *file, const void *payload, size_t size) {
    append_checked(file, &(uint64_t){size}, sizeof(uint64_t));
    append_checked(file, payload, size);
}

static void append_varint(Buffer *message, size_t value) {
    for (; value >= 0x80; value >>= 7)
        buffer_append(message, &(unsigned char){(unsigned char)(value | 0x80)}, 1);
    buffer_append(message, &(unsigned char){(unsigned char)value}, 1);
}

/* Appends `inner` as a field, and frees it. */
static void append_field(Buffer *message, size_t number, Buffer *inner) {
    append_varint(message, number * 8 + 2);
    append_varint(message, inner->size);
    buffer_append(message, inner->data, inner->size);
    buffer_free(inner);
}

void append_record(Buffer *file, int rows, int width, int32_t first) {
    Buffer a = {0}, b = {0}, tensor = {0};
    for (int axis = 0; axis < 2; axis++) {
        append_varint(&a, 8);
        append_varint(&a, (size_t)(axis ? width : rows));
        append_field(&b, 2, &a);
    }
    buffer_append(&tensor, "\x08\x03", 2);
    append_field(&tensor, 2, &b);
    for (int i = 0; i < rows * width; i++)
        buffer_append(&a, &(int32_t){first + i}, sizeof(int32_t));
    append_field(&tensor, 4, &a);
    append_field(&a, 1, &tensor); /* BytesList */
    append_field(&b, 1, &a);      /* Feature */
    buffer_printf(&a, "\n\5batch");
    append_field(&a, 2, &b); /* the map's entry */
    append_field(&b, 1, &a); /* Features */
    append_field(&a, 1, &b); /* Example */
    append_framed(file, a.data, a.size);
    buffer_free(&a);
}

void append_example(Buffer *file, const char *features) {
    Buffer entries = {0}, a = {0}, b = {0};
    for (const char *at = features; *at; at += *at == ' ') {
        size_t name = strcspn(at, "=");
        bool are_floats = memchr(at, '.', strcspn(at, " ")) != NULL;
        Buffer entry = {0};
        buffer_append(&a, at, name);
        append_field(&entry, 1, &a);
        for (at += name; *at == '=' || *at == ',';) {
            char *end;
            float value = strtof(at + 1, &end);
            if (are_floats)
                buffer_append(&a, &value, sizeof value);
            else
                append_varint(&a, (size_t)(int64_t)value);
            at = end;
        }
        append_field(&b, 1, &a);                  /* the list */
        append_field(&a, are_floats ? 2 : 3, &b); /* Feature */
        append_field(&entry, 2, &a);
        append_field(&entries, 1, &entry);
    }
    append_field(&a, 1, &entries);
    append_framed(file, a.data, a.size);
    buffer_free(&a);
}

Settings *data_settings(const char *text) {
    static Settings settings;
    settings_default(&settings);
    snprintf(settings.text, sizeof settings.text, "%s", text);
    settings.origins[OPTION_text] = ORIGIN_FLAG;
    settings.tokenizer = TOKENIZER_BYTE;
    settings.batch_size = 2;
    settings.seq_len = 4;
    return &settings;
}

Corpus *try_corpus(const Settings *settings, Error *error) {
    ScratchPath folder = scratch_path("run");
    return corpus_open(&(CorpusSpec){.settings = settings, .cache_folder = folder.text},
                       heard_progress(), error);
}

Corpus *open_corpus(Settings *settings) {
    Error error;
    Corpus *corpus = try_corpus(settings, &error);
    assert_ok(corpus, error);
    corpus_fit_settings(corpus, settings);
    return corpus;
}

void assert_corpus_refused(const Settings *settings, const char *part, const char *other_part) {
    Error error;
    assert_null(try_corpus(settings, &error));
    assert_contains(error.message, part);
    assert_contains(error.message, other_part);
}

void append_split_text(Buffer *text, const Split *split, const Tokenizer *tokenizer) {
    enum { LENGTH = 64 };
    static const Settings one_row = {.eval_batch_size = 1, .seq_len = LENGTH};
    int32_t inputs[LENGTH], targets[LENGTH];
    Batch batch = {.inputs = inputs, .targets = targets};
    for (int64_t step = 0; step < split_evaluation_steps(split, &one_row); step++) {
        split_evaluation_batch(split, &one_row, step, &batch);
        for (int i = step == 0 ? -1 : 0; i < batch.length; i++)
            tokenizer_append_text(tokenizer, text, i < 0 ? inputs[0] : targets[i],
                                  text->size == 0 || text->data[text->size - 1] == '\n');
    }
}

void assert_split_text(const Corpus *corpus, SplitRole role, const char *expected) {
    Buffer text = {0};
    assert_non_null(corpus_split(corpus, role));
    append_split_text(&text, corpus_split(corpus, role), corpus_tokenizer(corpus));
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
}
