/* Any file is refused, or gives sound UTF-8 without CR or NUL, which a trained tokenizer gives back
 * unchanged but for its normal form. */
#include "tests/unit/support_data.h"

#include "parxl/base/memory.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"
#include "parxl/data/corpus.h"
#include "parxl/text/text.h"
#include "parxl/tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

static const Tokenizer *lossless_tokenizer(void) {
    static Corpus *corpus;
    if (!corpus) {
        Settings *settings = data_settings(prose_file("prose", 4000, 1).text);
        settings->tokenizer = TOKENIZER_SENTENCEPIECE;
        corpus = open_corpus(settings);
    }
    return corpus_tokenizer(corpus);
}

static bool check_line(void *context, const TextItem *item, Error *error) {
    (void)context;
    const char *line = item->text;
    size_t size = item->size;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        int length = utf8_decode(&code, line + at, size - at);
        if (length <= 0 || code == 0 || code == '\r' || code == '\n')
            abort();
        at += (size_t)length;
    }
    TokenList tokens = {0};
    Buffer back = {0}, composed = {0};
    if (!tokenizer_encode(lossless_tokenizer(), &tokens, line, size, error) ||
        (lossless_tokenizer()->vocabulary->composes &&
         !unicode_compose(&composed, &line, &size, error)))
        abort();
    for (size_t i = 0; i < tokens.count; i++)
        tokenizer_append_text(lossless_tokenizer(), &back, tokens.ids[i], i == 0);
    if (back.size != size || memcmp(buffer_text(&back), line, size) != 0)
        abort();
    free(tokens.ids);
    buffer_free(&back);
    buffer_free(&composed);
    return true;
}

static bool check_piece(void *context, const char *text, size_t size, Error *error) {
    (void)context, (void)error;
    if (size == 0 || memchr(text, '\0', size))
        abort();
    return true;
}

/* This brings in the usual fields, fastText's lines, labels, and the rule that holds text out. */
static void read_as_training(const char *path, bool has_labels) {
    static Settings settings;
    static Reading reading;
    Error error;
    settings.objective = has_labels ? OBJECTIVE_CLASSIFY : OBJECTIVE_LM;
    snprintf(settings.text, sizeof settings.text, "%s", path);
    if (reading_start(&reading, &settings, NULL, &error))
        corpus_read_split(&settings, SPLIT_TRAIN, &reading, (TextSink){check_piece, NULL}, &error);
}

/* The name and the flags bring in the parsers that the content alone would not. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const ways[][3] = {{"input", "", ""},
                                          {"input.json", "", ""},
                                          {"input.csv", "text", ""},
                                          {"input", "", "SJIS"}};
    static Settings flags;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        Error error;
        snprintf(flags.text_field, sizeof flags.text_field, "%s", ways[i][1]);
        snprintf(flags.encoding, sizeof flags.encoding, "%s", ways[i][2]);
        flags.origins[OPTION_text_field] = ORIGIN_FLAG;
        text_read_items(scratch_file(ways[i][0], data, size).text, &flags, TEXT_LINES,
                        (ItemSink){.take = check_line}, NULL, &error);
    }
    read_as_training(scratch_file("input", data, size).text, size % 2);
    return 0;
}
