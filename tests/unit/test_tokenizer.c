#include "support_data.h"

#include "parxl/base/utf8.h"
#include "parxl/tokenizer/tokenizer.h"
#include "parxl/tokenizer/vocabulary.h"
#include "src/tokenizer/sentencepiece.h"

#include <stdio.h>
#include <stdlib.h>

static Settings *settings_for(TokenizerKind kind, const char *train, const char *valid) {
    Settings *settings = data_settings(scratch_text("train", train).text);
    snprintf(settings->valid_file, PATH_SIZE, "%s", scratch_text("valid", valid).text);
    settings->tokenizer = kind;
    return settings;
}

/* Returns the number of tokens. */
static size_t assert_decodes(const Tokenizer *tokenizer, const char *text, const char *expected) {
    TokenList tokens = {0};
    Buffer back = {0};
    Error error;
    assert_ok(tokenizer_encode(tokenizer, &tokens, text, strlen(text), &error), error);
    for (size_t i = 0; i < tokens.count; i++)
        tokenizer_append_text(tokenizer, &back, tokens.ids[i], i == 0);
    assert_string_equal(buffer_text(&back), expected);
    free(tokens.ids);
    buffer_free(&back);
    return tokens.count;
}

static void test_bytes_go_by_frequency(void **state) {
    (void)state;
    Corpus *corpus = open_corpus(settings_for(TOKENIZER_BYTE, "ccccbbbaaa\n", "zzzzzzzz"));
    const Tokenizer *tokenizer = corpus_tokenizer(corpus);
    const int32_t order[] = {'c', 'a', 'b', '\n', 0};
    const uint64_t counts[] = {4, 3, 3, 1, 0};
    assert_int_equal(tokenizer_size(tokenizer), 256);
    assert_memory_equal(tokenizer_export(tokenizer).order, order, sizeof order);
    assert_memory_equal(corpus_token_counts(corpus), counts, sizeof counts);
    assert_int_equal(tokenizer_start_id(tokenizer), 3);
    corpus_free(corpus);
}

static void test_words(void **state) {
    (void)state;
    Settings *settings =
        settings_for(TOKENIZER_WORD, " The cat\tsat \n\nthe <unk> ÉTÉ cat", "a cat\n");
    Corpus *corpus = open_corpus(settings);
    assert_int_equal(settings->vocab_size, 5 + 2);
    assert_int_equal(split_tokens(corpus_split(corpus, SPLIT_TRAIN)), 7 + 3);
    assert_split_text(corpus, SPLIT_TRAIN, "The cat sat\n\nthe <unk> ÉTÉ cat\n");
    assert_split_text(corpus, SPLIT_VALID, "<unk> cat\n");
    assert_int_equal(assert_decodes(corpus_tokenizer(corpus), "the  cat", "the cat"), 2);
    corpus_free(corpus);
    settings->lowercase = true;
    corpus = open_corpus(settings);
    assert_split_text(corpus, SPLIT_TRAIN, "the cat sat\n\nthe <unk> été cat\n");
    corpus_free(corpus);
    settings->vocab_size = 4;
    corpus = open_corpus(settings);
    assert_decodes(corpus_tokenizer(corpus), "THE cat sat", "the cat <unk>");
    corpus_free(corpus);
    settings->vocab_size = 2;
    assert_corpus_refused(settings, "--vocab_size=2", "Raise");
}

static void assert_import_fails(TokenizerPieces pieces, ErrorKind kind) {
    Error error;
    assert_null(tokenizer_import(pieces, "model.safetensors", &error));
    assert_int_equal(error.kind, kind);
    assert_contains(error.message, "model.safetensors");
}

/* These bytes are version 1 of the format, which every later release must read. */
static void test_import(void **state) {
    (void)state;
    unsigned char blob[] = "parxltk\0\1\0\0\0\1\0\0\0\1\0\0\0\4\0\0\0cat\nsat\n";
    int32_t order[] = {3, 0, 2, 1};
    TokenizerPieces pieces = {order, 4, blob, sizeof blob - 1};
    Error error;
    Tokenizer *tokenizer = tokenizer_import(pieces, "model", &error);
    assert_ok(tokenizer, error);
    assert_int_equal(tokenizer_start_id(tokenizer), 1);
    assert_decodes(tokenizer, "Cat sat on", "cat sat <unk>");
    assert_memory_equal(tokenizer_export(tokenizer).blob, blob, pieces.blob_size);
    tokenizer_free(tokenizer);
    for (size_t size = 0; size < pieces.blob_size; size++)
        assert_import_fails((TokenizerPieces){order, 4, blob, size}, ERROR_DAMAGED);
    assert_import_fails((TokenizerPieces){order, 3, blob, pieces.blob_size}, ERROR_DAMAGED);
    for (order[0] = -1; order[0] <= 4; order[0]++)
        if (order[0] != 3)
            assert_import_fails(pieces, ERROR_DAMAGED);
    blob[8] = 3;
    assert_import_fails(pieces, ERROR_TOO_NEW);
}

#ifdef PARXL_SENTENCEPIECE

static void test_trained_subwords_are_lossless_and_repeat(void **state) {
    (void)state;
    static const char odd[] = "  Two  spaces\t\n\n漢字 हिन्दी 😀 ▁a ▅ <unk> <0x41> ﬁ\x1B end ";
    Buffer text = {0};
    buffer_printf(&text, "%s%s%300s", odd, odd, "far");
    append_prose(&text, 20000, 1);
    Settings *settings = settings_for(TOKENIZER_SENTENCEPIECE, text.data, "Ωmega ☃\n");
    Corpus *corpus = open_corpus(settings);
    assert_in_range(settings->vocab_size, 400, 1000);
    assert_split_text(corpus, SPLIT_TRAIN, text.data);
    assert_split_text(corpus, SPLIT_VALID, "Ωmega ☃\n");
    size_t tokens = assert_decodes(corpus_tokenizer(corpus), text.data, text.data);
    assert_int_equal(tokens, split_tokens(corpus_split(corpus, SPLIT_TRAIN)));
    assert_true(tokens < text.size / 3);
    Corpus *again = open_corpus(settings_for(TOKENIZER_SENTENCEPIECE, text.data, "other text\n"));
    assert_true(tokenizer_equal(corpus_tokenizer(corpus), corpus_tokenizer(again)));
    corpus_free(corpus);
    corpus_free(again);
    buffer_free(&text);
}

static void test_merges_equal_the_librarys(void **state) {
    (void)state;
    Buffer text = {0}, expected = {0};
    buffer_printf(&text, "aaaaaaa aaaa    漢字漢字漢 é☃ it's 2024, aaaaa   \n");
    append_prose(&text, 30000, 3);
    Corpus *corpus = open_corpus(settings_for(TOKENIZER_SENTENCEPIECE, text.data, "ab"));
    const Tokenizer *tokenizer = corpus_tokenizer(corpus);
    append_prose(&text, 60000, 4);
    size_t size;
    const char *payload = vocabulary_payload(tokenizer->vocabulary, &size);
    Error error;
    SentencePiece *model = sentencepiece_load(payload, size, &error);
    TokenList tokens = {0};
    assert_ok(model && sentencepiece_encode(model, &expected, text.data, text.size, &error) &&
                  tokenizer_encode(tokenizer, &tokens, text.data, text.size, &error),
              error);
    for (size_t i = 0; i < tokens.count; i++)
        tokens.ids[i] = tokenizer->order[tokens.ids[i]];
    assert_int_equal(tokens.count * sizeof(int32_t), expected.size);
    assert_memory_equal(tokens.ids, expected.data, expected.size);
    free(tokens.ids);
    sentencepiece_free(model);
    corpus_free(corpus);
    buffer_free(&expected);
    buffer_free(&text);
}

static void test_more_letters_than_pieces_and_none(void **state) {
    (void)state;
    Buffer text = {0};
    for (uint32_t i = 0; i < 3000; i++)
        utf8_encode(buffer_extend(&text, 3), 0x4E00 + i % 1000);
    Settings *settings = settings_for(TOKENIZER_SENTENCEPIECE, text.data, "ab");
    for (int size = 260; size <= 300; size += 40) {
        settings->vocab_size = size;
        Corpus *corpus = open_corpus(settings);
        assert_in_range(settings->vocab_size, 258, size);
        assert_split_text(corpus, SPLIT_TRAIN, text.data);
        corpus_free(corpus);
    }
    settings->vocab_size = 259;
    assert_corpus_refused(settings, "--vocab_size=259", "--tokenizer=byte");
    buffer_free(&text);
    Corpus *corpus =
        open_corpus(settings_for(TOKENIZER_SENTENCEPIECE, "\n\n\n\n\n\n\n\n\n", "a b"));
    assert_split_text(corpus, SPLIT_VALID, "a b");
    corpus_free(corpus);
}

static void test_given_model_goes_line_by_line(void **state) {
    (void)state;
    Buffer model = {0};
    Error error;
    assert_ok(sentencepiece_train(&model, " the\t9\n cat\t5\n.\t3\n", 300, &error), error);
    scratch_file("given.model", model.data, model.size);
    Settings *settings = settings_for(TOKENIZER_SENTENCEPIECE,
                                      " the cat.\n\n the cat.\n the cat.\n the", " cat\n cat\n");
    snprintf(settings->sp_model_prefix, PATH_SIZE, "%s", scratch_path("given").text);
    /* This model puts no space before a line, so a newline must part them; stored runs have none.
     */
    Corpus *corpus = open_corpus(settings);
    assert_split_text(corpus, SPLIT_TRAIN, " the cat.\n\n the cat.\n the cat.\n the");
    corpus_free(corpus);
    static const uint64_t counts[300];
    Tokenizer *stored =
        tokenizer_by_frequency(learn_given(settings, false, NULL, &error), counts, &error);
    corpus = corpus_open(&(CorpusSpec){settings, "none", .tokenizer = stored}, NULL, &error);
    tokenizer_free(stored);
    const Tokenizer *tokenizer = corpus_tokenizer(corpus);
    assert_split_text(corpus, SPLIT_TRAIN, "the cat. the cat. the cat. the");
    assert_int_equal(split_tokens(corpus_split(corpus, SPLIT_TRAIN)), 10);
    Buffer start = {0};
    tokenizer_append_text(tokenizer, &start, tokenizer_start_id(tokenizer), true);
    assert_string_equal(start.data, ".");
    scratch_file("given.model", model.data, model.size / 2);
    assert_corpus_refused(settings, "given.model", "damaged");
    assert_null(corpus_open(&(CorpusSpec){settings, "none", .tokenizer = tokenizer}, NULL, &error));
    assert_contains(error.message, "is not the tokenizer");
    corpus_free(corpus);
    buffer_free(&start);
    buffer_free(&model);
}

#else

static void test_bytes_stand_in_for_sentencepiece(void **state) {
    (void)state;
    Settings *settings = settings_for(TOKENIZER_SENTENCEPIECE, "some training text", "ab");
    corpus_free(open_corpus(settings));
    assert_int_equal(settings->tokenizer, TOKENIZER_BYTE);
    assert_contains(heard.notices, "without SentencePiece");
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bytes_go_by_frequency),
        cmocka_unit_test(test_words),
        cmocka_unit_test(test_import),
#ifdef PARXL_SENTENCEPIECE
        cmocka_unit_test(test_trained_subwords_are_lossless_and_repeat),
        cmocka_unit_test(test_merges_equal_the_librarys),
        cmocka_unit_test(test_more_letters_than_pieces_and_none),
        cmocka_unit_test(test_given_model_goes_line_by_line),
#else
        cmocka_unit_test(test_bytes_stand_in_for_sentencepiece),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
