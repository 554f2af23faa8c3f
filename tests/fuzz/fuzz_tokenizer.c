/* The input is a checkpoint's tokenizer blob. One that loads must encode and decode. */
#include "parxl/tokenizer/row.h"
#include "parxl/tokenizer/token_text.h"

#include <stdlib.h>
#include <string.h>

static void use(const Tokenizer *tokenizer) {
    static const char text[] = "The  cat[MASK] <unk> \xE2\x96\x81\xC3\x89\n\tsat.\xFF";
    TokenList tokens = {0};
    Buffer back = {0};
    Error error;
    tokenizer_encode(tokenizer, &tokens, text, sizeof text - 1, &error);
    for (size_t i = 0; i < tokens.count; i++)
        tokenizer_append_text(tokenizer, &back, tokens.ids[i], i == 0);
    Buffer spans = {0};
    Endings endings = {0};
    if (tokenizer_knows_text(tokenizer)) {
        token_spans(&spans, tokenizer, tokens.ids, tokens.count, text, sizeof text - 1, &error);
        endings_find(&endings, tokenizer, &tokens, text, sizeof text - 1, &error);
    }
    buffer_free(&spans);
    endings_free(&endings);
    size_t dropped;
    if (tokenizer_row(tokenizer, &tokens, &dropped, text, sizeof text - 1, (RowSpec){9, true},
                      &error))
        for (size_t i = 0; i < tokens.count; i++)
            token_append_name(&back, tokenizer, tokens.ids[i]);
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++)
        buffer_printf(&back, "%s", tokenizer_label(tokenizer, label));
    tokenizer_append_text(tokenizer, &back, tokenizer_start_id(tokenizer), true);
    tokenizer_append_text(tokenizer, &back, tokenizer_size(tokenizer) - 1, false);
    free(tokens.ids);
    buffer_free(&back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MAX_SIZE = 4096 };
    static int32_t order[MAX_SIZE];
    Error error;
    size_t start = 0; /* of the vocabulary, which labels may precede */
    while (start + sizeof "parxltk" <= size &&
           memcmp(data + start, "parxltk", sizeof "parxltk") != 0)
        start++;
    Vocabulary *vocabulary = vocabulary_load(data + start, size - start, "input", &error);
    int count = vocabulary ? vocabulary->size : 0;
    vocabulary_free(vocabulary);
    if (count == 0 || count > MAX_SIZE)
        return 0;
    for (int id = 0; id < count; id++)
        order[id] = count - 1 - id;
    Tokenizer *tokenizer =
        tokenizer_import((TokenizerPieces){order, (size_t)count, data, size}, "input", &error);
    if (!tokenizer && start == 0)
        abort();
    if (tokenizer)
        use(tokenizer);
    tokenizer_free(tokenizer);
    return 0;
}
