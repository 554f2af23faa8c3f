#include "parxl/tokenizer/token_text.h"

#include "learned.h"
#include "parxl/base/memory.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"

static void add_span(Buffer *spans, size_t start, size_t end) {
    buffer_append(spans, &(TokenSpan){start, end}, sizeof(TokenSpan));
}

/* For the schemes whose tokens spell the text exactly. */
static void locate_by_size(Buffer *spans, const Tokenizer *tokenizer, const int32_t *ids,
                           size_t count) {
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        vocabulary_text(tokenizer->vocabulary, tokenizer->order[ids[i]], &size);
        add_span(spans, at, at + size);
    }
}

static void locate_words(Buffer *spans, const char *line, size_t size) {
    for (size_t at = 0, end; at < size; at = MAX(end, at + 1)) {
        for (end = at; end < size && !words_is_space(line[end]);)
            end++;
        if (end > at)
            add_span(spans, at, end);
    }
}

#ifdef PARXL_SENTENCEPIECE
/* What is left of a text once the model has normalised it: bytes, spaces aside. */
static int64_t normal_size(const SentencePiece *model, const char *text, size_t size) {
    Buffer sizes = {0};
    int64_t sum = 0;
    sentencepiece_measure(model, &sizes, text, size, &(Error){0});
    for (size_t i = 0; i < sizes.size / sizeof(size_t); i++)
        sum += (int64_t)((const size_t *)(const void *)sizes.data)[i];
    buffer_free(&sizes);
    return sum;
}

/* What the character at `at` adds to that. It may join the one before it. */
static int64_t added_size(const SentencePiece *model, const char *text, size_t at, size_t length) {
    if (text[at] >= ' ' && text[at] <= '~')
        return text[at] != ' ';
    size_t from = at > 0 ? boundary_of_character(text, at - 1) : 0;
    return normal_size(model, text + from, at + length - from) -
           normal_size(model, text + from, at - from);
}

/* A piece takes the characters that it completes. Spaces go with the piece after them, unless one
 * is there for them alone. */
static bool locate_pieces(Buffer *spans, const SentencePiece *model, const char *line, size_t at,
                          size_t end, Error *error) {
    Buffer sizes = {0};
    bool ok = sentencepiece_measure(model, &sizes, line + at, end - at, error);
    int64_t owed = 0, added = 0;
    size_t measured = SIZE_MAX; /* where the character that adds so much begins */
    while (at < end && line[at] == ' ')
        at++;
    for (size_t i = 0, start = at; i < sizes.size / sizeof(size_t); i++, start = at) {
        size_t size = ((const size_t *)(const void *)sizes.data)[i];
        for (owed += (int64_t)size; at < end;) {
            size_t length = utf8_character_size(line + at, end - at);
            if (measured != at)
                added = added_size(model, line, at, length);
            measured = at;
            if (added > owed || (owed == 0 && size > 0 && utf8_space_size(line + at, length)))
                break;
            owed -= added;
            at += length;
        }
        add_span(spans, start, at);
    }
    spans->failed |= sizes.failed;
    buffer_free(&sizes);
    return ok;
}
#endif

/* Lower case keeps the number of characters, but not always their sizes. */
static void undo_lowercase(TokenSpan *spans, size_t count, const Buffer *lowered, const char *line,
                           size_t size) {
    size_t low = 0, own = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        size_t *offset = i % 2 ? &spans[i / 2].end : &spans[i / 2].start;
        while (low < *offset && own < size) {
            low += utf8_character_size(lowered->data + low, lowered->size - low);
            own += utf8_character_size(line + own, size - own);
        }
        *offset = own;
    }
}

bool token_spans(Buffer *spans, const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                 const char *line, size_t size, Error *error) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    size_t before = spans->size, read_size = size, wanted = before + count * sizeof(TokenSpan);
    const char *read = line;
    Buffer lowered = {0};
    if (vocabulary->id == SCHEME_WORDPIECE)
        return error_set(error, "WordPiece does not keep its tokens' places in the text. Leave out "
                                "--per_token.");
    bool ok = !vocabulary->lowercase || unicode_lowercase(&lowered, &read, &read_size, error);
    if (vocabulary->id == SCHEME_BYTES || vocabulary->id == SCHEME_SUBWORDS)
        locate_by_size(spans, tokenizer, ids, count);
    else if (vocabulary->id == SCHEME_WORDS)
        locate_words(spans, read, read_size);
#ifdef PARXL_SENTENCEPIECE
    else
        for (size_t at = 0, end; ok && at < read_size; at = end) {
            end = at + vocabulary_chunk(read + at, read_size - at);
            ok = locate_pieces(spans, subwords_model(vocabulary), read, at,
                               end - (read[end - 1] == '\n'), error);
        }
#endif
    /* What is left is the end of the line. */
    while (spans->size < wanted && !spans->failed)
        add_span(spans, read_size - 1, read_size);
    buffer_truncate(spans, wanted);
    ok = ok && (!spans->failed || error_out_of_memory(error, "the tokens' places"));
    if (ok && count && vocabulary->lowercase)
        undo_lowercase((void *)(spans->data + before), count, &lowered, line, size);
    buffer_free(&lowered);
    return ok;
}

void token_append_name(Buffer *name, const Tokenizer *tokenizer, int32_t id) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    int32_t own = tokenizer->order[id];
    size_t size = 0;
    const char *text = vocabulary->id == SCHEME_IDS ? "" : vocabulary_text(vocabulary, own, &size);
    if (own == vocabulary->line_end)
        buffer_printf(name, "\n");
    else if (vocabulary_is_special(vocabulary, own))
        buffer_append(name, text + 1, size - 1);
    else if (vocabulary->id == SCHEME_WORDPIECE)
        buffer_printf(name, "%s%.*s", *text == ' ' ? "" : "##", (int)size - (*text == ' '),
                      text + (*text == ' '));
    else if (vocabulary->id == SCHEME_BYTES)
        buffer_printf(name, "<0x%02X>", (unsigned)own);
    else if (vocabulary->id == SCHEME_WORDS || vocabulary->id == SCHEME_IDS)
        tokenizer_append_text(tokenizer, name, id, true);
#ifdef PARXL_SENTENCEPIECE
    else
        buffer_printf(name, "%s", sentencepiece_piece(subwords_model(vocabulary), own).name);
#endif
}
