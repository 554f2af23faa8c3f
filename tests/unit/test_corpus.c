/* Splits, and the token cache across resumes. */
#include "support_data.h"

#include "parxl/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static ScratchPath train_cache(void) {
    return scratch_path("run/tokens-train.cache");
}

static Corpus *saved(Corpus *corpus, Error *error) {
    assert_ok(corpus, *error);
    assert_ok(folder_create(scratch_path("run").text, error) && corpus_save(corpus, error), *error);
    return corpus;
}

static Corpus *resume(const Settings *settings, const Corpus *first, Error *error) {
    ScratchPath folder = scratch_path("run");
    CorpusSpec spec = {settings, folder.text, corpus_tokenizer(first), corpus_fingerprint(first),
                       .stored = settings};
    return corpus_open(&spec, heard_progress(), error);
}

static void assert_resumes(const Settings *settings, const Corpus *first, bool reads,
                           bool encodes) {
    Error error;
    corpus_free(saved(resume(settings, first, &error), &error));
    assert_int_equal(heard.phases[PHASE_READING], reads);
    assert_int_equal(heard.phases[PHASE_ENCODING], encodes);
}

static Buffer read_cache(void) {
    Buffer bytes = {0};
    Error error;
    assert_ok(file_read(&bytes, train_cache().text, 1 << 24, &error), error);
    return bytes;
}

static void assert_cache_is(const Buffer *expected) {
    Buffer bytes = read_cache();
    assert_int_equal(bytes.size, expected->size);
    assert_memory_equal(bytes.data, expected->data, bytes.size);
    buffer_free(&bytes);
}

static void test_bad_input_leaves_no_folder(void **state) {
    (void)state;
    Error error;
    assert_corpus_refused(data_settings(scratch_path("missing").text), "missing", "No such file");
    assert_corpus_refused(data_settings(scratch_text("nothing", "").text), "nothing", "is empty");
    assert_corpus_refused(data_settings(scratch_text("paper", "%PDF-1").text), "paper", "PDF");
    assert_corpus_refused(data_settings(scratch_text("tiny", "12345678\n").text), "8 tokens",
                          "2 x 4 needs 9");
    assert_corpus_refused(data_settings(scratch_text("small", "123456789\n").text), "5%",
                          "too short");
    ScratchPath path = prose_file("prose", 1000, 1), folder = scratch_path("run");
    Settings *settings = data_settings(path.text);
    settings->tokenizer = TOKENIZER_WORD;
    for (Phase phase = PHASE_READING; phase <= PHASE_ENCODING; phase++) {
        const Progress *progress = heard_progress();
        heard.stop_in = phase;
        assert_null(
            corpus_open(&(CorpusSpec){settings, .cache_folder = folder.text}, progress, &error));
        assert_int_equal(error.kind, ERROR_INTERRUPTED);
    }
    assert_false(path_exists(folder.text));
}

static void test_a_tiny_text_holds_out_its_end(void **state) {
    (void)state;
    Buffer text = {0};
    buffer_printf(&text, "%472s\n%026d\n", "train", 7);
    Settings *settings = data_settings(scratch_text("lines", text.data).text);
    Corpus *corpus = open_corpus(settings);
    assert_split_text(corpus, SPLIT_VALID, text.data + 473);
    assert_int_equal(split_text_bytes(corpus_split(corpus, SPLIT_TRAIN)), 473);
    assert_true(fabs(split_bits_per_byte(corpus_split(corpus, SPLIT_VALID), log(8)) - 3) < 1e-12);
    assert_null(corpus_split(corpus, SPLIT_TEST));
    corpus_free(corpus);
    buffer_truncate(&text, 0);
    while (text.size < 150)
        buffer_printf(&text, "漢");
    corpus = open_corpus(data_settings(scratch_text("one line", text.data).text));
    assert_split_text(corpus, SPLIT_VALID, "漢漢漢");
    corpus_free(corpus);
    buffer_free(&text);
}

static void test_split_folders(void **state) {
    (void)state;
    static const char *const layouts[][SPLIT_COUNT + 1] = {
        {"a/train.txt", "a/valid.txt", "a/test.txt", "a/README.txt"},
        {"b/ptb.train.txt", "b/ptb.valid.txt", "b/ptb.test.txt", "b/ptb.char.train.txt"},
        {"c/wiki.train.tokens", "c/wiki.valid.tokens", "c/wiki.test.tokens", "c/train.py"},
        {"d/x_train.txt", "d/x_dev.txt", "d/x_test.txt", "d/.train"},
        {"e/train/1", "e/validation/1", "e/test/1", "e/notes"}};
    static const char *const texts[] = {"the training text\n", "valid\n", "test\n", "other\n"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        for (int role = 0; role <= SPLIT_COUNT; role++)
            scratch_text(layouts[i][role], texts[role]);
        ScratchPath folder = scratch_path((char[]){layouts[i][0][0], '\0'});
        Corpus *corpus = open_corpus(data_settings(folder.text));
        for (int role = 0; role < SPLIT_COUNT; role++)
            assert_split_text(corpus, role, texts[role]);
        Error error;
        Split *scored =
            split_open(folder.text, data_settings(""), corpus_tokenizer(corpus), NULL, &error);
        assert_ok(scored, error);
        assert_int_equal(split_tokens(scored), strlen(texts[SPLIT_VALID]));
        split_free(scored);
        corpus_free(corpus);
    }
}

static void test_names(void **state) {
    (void)state;
    scratch_text("wikitext-2.v1/train.txt", "");
    static const char *const cases[][2] = {{"novel.txt.gz", "novel"},
                                           {"wikitext-2.v1/", "wikitext-2.v1"},
                                           {"wikitext-2.v1/.", "wikitext-2.v1"},
                                           {"..a\033b.txt", "a_b"}};
    char name[256];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        corpus_name(name, sizeof name, data_settings(scratch_path(cases[i][0]).text));
        assert_string_equal(name, cases[i][1]);
    }
    corpus_name(name, sizeof name, data_settings("-"));
    assert_string_equal(name, "stdin");
}

static void test_threads_do_not_change_the_tokens(void **state) {
    (void)state;
    Buffer text = {0};
    append_prose(&text, 300000, 2);
    for (size_t size = text.size; text.size < 900000;)
        buffer_printf(&text, "w%zu ", text.size % size % 500); /* one line, longer than a chunk */
    Settings *settings = data_settings(scratch_text("large", text.data).text);
    settings->tokenizer = TOKENIZER_SENTENCEPIECE;
    settings->vocab_size = 400;
    snprintf(settings->valid_file, PATH_SIZE, "%s", prose_file("valid", 100, 3).text);
    settings->threads = 1;
    Error error;
    Corpus *first = saved(open_corpus(settings), &error);
    Buffer expected = read_cache(), back = {0};
    append_split_text(&back, corpus_split(first, SPLIT_TRAIN), corpus_tokenizer(first));
    assert_true(strcmp(back.data, text.data) == 0);
    assert_int_equal(unlink(train_cache().text), 0);
    settings->threads = 3;
    assert_resumes(settings, first, true, true);
    assert_cache_is(&expected);
    corpus_free(first);
    buffer_free(&expected);
    buffer_free(&back);
    buffer_free(&text);
}

static void test_torn_cache_is_rebuilt(void **state) {
    (void)state;
    prose_file("torn/prose", 3000, 1);
    Settings *settings = data_settings(scratch_path("torn").text);
    Error error;
    Corpus *first = open_corpus(settings);
    corpus_free(saved(open_corpus(settings), &error));
    Buffer good = read_cache();
    assert_resumes(settings, first, false, false);
    const size_t places[] = {0, 2990, 4000, good.size - 96, good.size - 50, good.size - 1};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        size_t place = places[i / 2];
        good.data[place] ^= 4;
        scratch_file("run/tokens-train.cache", good.data, i % 2 ? place : good.size);
        good.data[place] ^= 4;
        assert_resumes(settings, first, true, true);
        assert_contains(heard.notices, "damaged");
        assert_cache_is(&good);
    }
    corpus_free(first);
    buffer_free(&good);
}

static void test_moved_changed_and_gone_sources(void **state) {
    (void)state;
    prose_file("data/train.txt", 3000, 1);
    scratch_text("data/valid.txt", "valid\n");
    scratch_text("data/test.txt", "test\n");
    Settings *settings = data_settings(scratch_path("data").text);
    Error error;
    Corpus *first = saved(open_corpus(settings), &error);
    assert_int_equal(
        rename(scratch_path("data/train.txt").text, scratch_path("data/my.train.txt").text), 0);
    assert_resumes(settings, first, true, false);
    assert_resumes(settings, first, false, false);
    scratch_text("data/valid.txt", "a new valid\n");
    uint32_t before = corpus_cached_validation_id(scratch_path("run").text);
    assert_resumes(settings, first, true, false);
    assert_contains(heard.notices, "valid.txt has changed");
    assert_true(before && before == corpus_cached_validation_id(scratch_path("run").text));

    prose_file("data/my.train.txt", 3100, 2);
    assert_null(resume(settings, first, &error));
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_contains(error.message, "training data has changed");

    assert_int_equal(rename(settings->text, scratch_path("elsewhere").text), 0);
    Corpus *again = saved(resume(settings, first, &error), &error);
    assert_contains(heard.notices, "token cache");
    assert_memory_equal(corpus_token_counts(again), corpus_token_counts(first),
                        256 * sizeof(uint64_t));
    assert_split_text(again, SPLIT_VALID, "valid\n");
    assert_split_text(again, SPLIT_TEST, "test\n");
    assert_int_equal(unlink(train_cache().text), 0);
    assert_null(resume(settings, first, &error));
    assert_contains(error.message, "Put the text back");
    corpus_free(again);
    corpus_free(first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bad_input_leaves_no_folder),
        cmocka_unit_test(test_a_tiny_text_holds_out_its_end),
        cmocka_unit_test(test_split_folders),
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_threads_do_not_change_the_tokens),
        cmocka_unit_test(test_torn_cache_is_rebuilt),
        cmocka_unit_test(test_moved_changed_and_gone_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
