/* Any file is refused, or gives sound UTF-8 without CR or NUL, which a trained tokenizer gives back
 * unchanged. */
#include "tests/unit/support_data.h"

#include "parxl/base/utf8.h"
#include "parxl/text/text.h"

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

static bool check_line(void *context, const char *line, size_t size, Error *error) {
    (void)context;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        int length = utf8_decode(&code, line + at, size - at);
        if (length <= 0 || code == 0 || code == '\r' || code == '\n')
            abort();
        at += (size_t)length;
    }
    TokenList tokens = {0};
    Buffer back = {0};
    if (!tokenizer_encode(lossless_tokenizer(), &tokens, line, size, error))
        abort();
    for (size_t i = 0; i < tokens.count; i++)
        tokenizer_append_text(lossless_tokenizer(), &back, tokens.ids[i], i == 0);
    if (back.size != size || memcmp(buffer_text(&back), line, size) != 0)
        abort();
    free(tokens.ids);
    buffer_free(&back);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    text_read_lines(scratch_file("input", data, size).text, (TextSink){check_line, NULL}, NULL,
                    &error);
    return 0;
}
