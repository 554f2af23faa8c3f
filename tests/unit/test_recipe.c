#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/config/settings.h"
#include "parxl/data/corpus.h"
#include "src/train/recipe.h"

#include <stdlib.h>

static Settings settings;

static void start_with(PresetKind preset) {
    Error error;
    assert_ok(settings_preset(&settings, preset, &error), error);
    settings.tokenizer = TOKENIZER_BYTE;
    settings.batch_size = 64;
    settings.seq_len = 32;
    settings.warmup_steps = 20;
    settings.arch_freeze_steps = 300;
}

static Corpus *open_text(size_t tokens) {
    char *text = malloc(tokens);
    assert_non_null(text);
    for (size_t i = 0; i < tokens; i++)
        text[i] = "some words\n"[i % 11];
    Error error;
    assert_ok(
        settings_set(&settings, OPTION_text, scratch_file("train", text, tokens).text, &error),
        error);
    assert_ok(
        settings_set(&settings, OPTION_valid_file, scratch_file("valid", text, 99).text, &error),
        error);
    free(text);
    Settings least = settings;
    least.batch_size = recipe_fewest_rows(&settings);
    ScratchPath run = scratch_path("run");
    Corpus *corpus =
        corpus_open(&(CorpusSpec){.settings = &least, .cache_folder = run.text}, NULL, &error);
    assert_ok(corpus, error);
    return corpus;
}

/* Fits the settings to a text of this many tokens, and returns the steps of an epoch. */
static int64_t fit(size_t tokens) {
    Corpus *corpus = open_text(tokens);
    recipe_fit(&settings, corpus_split(corpus, SPLIT_TRAIN));
    int64_t steps = split_epoch_steps(corpus_split(corpus, SPLIT_TRAIN), &settings);
    corpus_free(corpus);
    return steps;
}

static void test_longer_texts_get_fewer_epochs_and_less_regularisation(void **state) {
    (void)state;
    static const struct {
        size_t tokens;
        int epochs, rows;
        double embedding_dropout, dropout_rate, weight_decay;
    } CASES[] = {{30000, 8, 16, 0.11, 0.04, 0.792},
                 {200000, 8, 32, 0.11, 0.04, 0.26},
                 {1000000, 3, 64, 0, 0, 0.131},
                 {7000000, 1, 64, 0, 0, 0.019}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        start_with(PRESET_QUICK);
        fit(CASES[i].tokens);
        assert_int_equal(settings.epochs, CASES[i].epochs);
        assert_int_equal(settings.batch_size, CASES[i].rows);
        assert_true(settings.embedding_dropout == CASES[i].embedding_dropout);
        assert_true(settings.dropout_rate == CASES[i].dropout_rate);
        assert_true(settings.weight_decay == CASES[i].weight_decay);
    }
}

static void test_many_epochs_get_more_dropout_and_words_most(void **state) {
    (void)state;
    start_with(PRESET_QUICK);
    settings.epochs = 48;
    fit(30000);
    assert_true(settings.embedding_dropout == 0.3);
    start_with(PRESET_QUICK);
    settings.epochs = 48;
    settings.tokenizer = TOKENIZER_WORD;
    fit(30000);
    assert_true(settings.embedding_dropout == 0.5);
}

static void test_a_long_text_gets_less_dropout_unless_the_stack_is_large(void **state) {
    (void)state;
    static const struct {
        size_t tokens;
        int d_model;
        double embedding_dropout;
    } CASES[] = {{290000, 128, 0.3}, {680000, 128, 0.2}, {3000000, 128, 0.15}, {680000, 256, 0.3}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        start_with(PRESET_QUICK);
        settings.epochs = 48;
        settings.d_model = CASES[i].d_model;
        fit(CASES[i].tokens);
        assert_true(settings.embedding_dropout == CASES[i].embedding_dropout);
    }
}

static void test_a_short_run_shortens_warm_up_and_freeze(void **state) {
    (void)state;
    start_with(PRESET_QUICK);
    settings.total_steps = 100;
    fit(100000);
    assert_int_equal(settings.warmup_steps, 10);
    assert_int_equal(settings.arch_freeze_steps, 25);
}

static void test_a_short_text_gets_fewer_rows(void **state) {
    (void)state;
    start_with(PRESET_QUICK);
    assert_true(fit(5000) >= 16);
    assert_int_equal(settings.batch_size, 8);

    start_with(PRESET_BASE);
    assert_int_equal(fit(10000), 4);
    start_with(PRESET_BASE);
    assert_int_equal(fit(300), 1);
}

static void test_what_was_given_stays(void **state) {
    (void)state;
    start_with(PRESET_QUICK);
    settings.epochs = 20;
    settings.origins[OPTION_dropout_rate] = settings.origins[OPTION_weight_decay] = ORIGIN_STORED;
    settings.origins[OPTION_batch_size] = ORIGIN_FLAG;
    settings.origins[OPTION_warmup_steps] = settings.origins[OPTION_arch_freeze_steps] =
        ORIGIN_FLAG;
    fit(10000);
    assert_int_equal(settings.epochs, 20);
    assert_true(settings.dropout_rate == 0 && settings.weight_decay == 0);
    assert_int_equal(settings.batch_size, 64);
    assert_int_equal(settings.warmup_steps, 20);
    assert_int_equal(settings.arch_freeze_steps, 300);
}

static void test_time_buys_context_before_width_and_given_flags_win(void **state) {
    (void)state;
    start_with(PRESET_QUICK);
    Corpus *corpus = open_text(1200000);
    const Split *training = corpus_split(corpus, SPLIT_TRAIN);
    Settings sized = settings;
    assert_true(recipe_take_size(&sized, 2, training));
    assert_int_equal(sized.d_model, settings.d_model);
    assert_true(sized.seq_len > settings.seq_len && sized.mem_len > settings.mem_len);
    assert_int_equal(sized.eval_mem_len, sized.mem_len);
    assert_int_equal(sized.batch_size * sized.seq_len, settings.batch_size * settings.seq_len);
    assert_false(recipe_take_size(&sized, 4, training));

    /* A given seq_len leaves the rows alone too. */
    static const OptionId GIVEN[] = {OPTION_batch_size, OPTION_seq_len, OPTION_mem_len};
    for (size_t i = 0; i < sizeof GIVEN / sizeof *GIVEN; i++) {
        sized = settings;
        sized.origins[GIVEN[i]] = ORIGIN_FLAG;
        assert_true(recipe_take_size(&sized, 2, training));
        assert_int_equal(sized.batch_size == settings.batch_size, GIVEN[i] != OPTION_mem_len);
        assert_int_equal(sized.seq_len == settings.seq_len, GIVEN[i] == OPTION_seq_len);
        assert_int_equal(sized.mem_len == settings.mem_len, GIVEN[i] == OPTION_mem_len);
    }
    corpus_free(corpus);
}

static void test_a_search_at_a_low_rate_slows_down_and_leans_to_the_usual_stack(void **state) {
    static const struct {
        OptionId id;
        const char *value;
        double arch_lr, arch_prior;
    } CASES[] = {{OPTION_max_lr, "0.001", 0.0075, 2.08},
                 {OPTION_max_lr, "0.016", 0.06, 0},
                 {OPTION_muon_lr, "0.01", 0.06, 0.69},
                 {OPTION_seed, "1", 0.06, 0}};
    static Settings flags;
    Error error;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        settings_default(&flags);
        assert_ok(settings_set(&flags, CASES[i].id, CASES[i].value, &error), error);
        start_with(PRESET_QUICK);
        recipe_start(&settings, &flags, NULL);
        assert_true(settings.arch_lr == CASES[i].arch_lr);
        assert_true(settings.arch_prior == CASES[i].arch_prior);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_longer_texts_get_fewer_epochs_and_less_regularisation),
        cmocka_unit_test(test_many_epochs_get_more_dropout_and_words_most),
        cmocka_unit_test(test_a_long_text_gets_less_dropout_unless_the_stack_is_large),
        cmocka_unit_test(test_a_short_run_shortens_warm_up_and_freeze),
        cmocka_unit_test(test_a_short_text_gets_fewer_rows),
        cmocka_unit_test(test_what_was_given_stays),
        cmocka_unit_test(test_a_search_at_a_low_rate_slows_down_and_leans_to_the_usual_stack),
        cmocka_unit_test(test_time_buys_context_before_width_and_given_flags_win),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
