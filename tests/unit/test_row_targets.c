/* What an encoder's rows ask it to predict: masks and labels. */
#include "support_rows.h"

#include "parxl/base/memory.h"

static void test_masks_are_drawn_as_bert_draws_them(void **state) {
    (void)state;
    enum { STEPS = 4000, TOKENS = 20, TARGETS = 3 };
    Settings *settings =
        row_settings(scratch_text("one", "abcdefghijklmnopqrs"), OBJECTIVE_MLM, 32);
    set_valid(settings, scratch_text("short", "a\n\nb"));
    Corpus *corpus = open_corpus(settings);
    const Tokenizer *tokenizer = corpus_tokenizer(corpus);
    Batch batch = batch_for(settings), again = batch_for(settings);
    int chosen[TOKENS + ROW_FRAME] = {0}, masked = 0, kept = 0;
    for (int step = 0; step < STEPS; step++) {
        rows_training_batch(corpus_split(corpus, SPLIT_TRAIN), settings, step, &batch);
        int count = 0;
        for (int i = 0; i < TOKENS + ROW_FRAME; i++) {
            bool is_target = batch.targets[i] != BATCH_NO_TARGET;
            count += is_target;
            chosen[i] += is_target;
            masked += batch.inputs[i] == tokenizer_special(tokenizer, SPECIAL_MASK);
            kept += batch.inputs[i] == batch.targets[i];
            assert_true(i == 0 || batch.inputs[i] != tokenizer_special(tokenizer, SPECIAL_CLS));
        }
        assert_int_equal(count, TARGETS);
    }
    /* The bounds are four standard deviations. */
    assert_int_equal(chosen[0] + chosen[TOKENS + 1], 0);
    for (int i = 1; i <= TOKENS; i++)
        assert_in_range(chosen[i], 600 - 90, 600 + 90);
    assert_in_range(masked, 9600 - 175, 9600 + 175);
    assert_in_range(kept, 1205 - 132, 1205 + 132);

    assert_int_equal(rows_evaluation_batch(corpus_split(corpus, SPLIT_VALID), settings, 0, &batch),
                     2);
    rows_evaluation_batch(corpus_split(corpus, SPLIT_TRAIN), settings, 0, &batch);
    settings->seed++;
    rows_evaluation_batch(corpus_split(corpus, SPLIT_TRAIN), settings, 0, &again);
    assert_memory_equal(batch.inputs, again.inputs, (TOKENS + ROW_FRAME) * sizeof(int32_t));
    batch_free(&batch);
    batch_free(&again);
    corpus_free(corpus);
}

static void test_a_classifier_has_tokens_hidden_in_training_alone(void **state) {
    (void)state;
    enum { STEPS = 500, LENGTH = 20 + ROW_FRAME };
    ScratchPath table =
        scratch_text("t.csv", "text,label\nabcdefghijklmnopqrs,a\nsrqponmlkjihgfedcba,b\n");
    Settings *settings = row_settings(table, OBJECTIVE_CLASSIFY, 32);
    set_valid(settings, table);
    settings->batch_size = settings->eval_batch_size = 2;
    settings->token_dropout = 0.25;
    Corpus *corpus = open_corpus(settings);
    const Split *split = corpus_split(corpus, SPLIT_TRAIN);
    const int32_t mask = tokenizer_special(corpus_tokenizer(corpus), SPECIAL_MASK);
    Batch batch = batch_for(settings);
    int masked[LENGTH] = {0};
    for (int step = 0; step < STEPS; step++) {
        rows_training_batch(split, settings, step, &batch);
        for (int i = 0; i < 2 * LENGTH; i++)
            masked[i % LENGTH] += batch.inputs[i] == mask;
    }
    assert_int_equal(masked[0] + masked[LENGTH - 1], 0);
    for (int i = 1; i < LENGTH - 1; i++)
        assert_in_range(masked[i], 200 - 51, 200 + 51); /* four standard deviations */
    rows_evaluation_batch(split, settings, 0, &batch);
    for (int i = 0; i < 2 * LENGTH; i++)
        assert_int_not_equal(batch.inputs[i], mask);
    batch_free(&batch);
    corpus_free(corpus);
}

static void test_faults_of_labels_are_named(void **state) {
    (void)state;
    Settings *settings =
        row_settings(scratch_text("t.csv", "text,label\nx,a\ny,a\n"), OBJECTIVE_CLASSIFY, 8);
    assert_corpus_refused(settings, "has the label \"a\"", "two or more");
    scratch_text("t.csv", "text,label\nx,a\ny,b\nmuch too long,B\n");
    assert_corpus_refused(settings, "too few texts", "--valid_file");
    set_valid(settings, scratch_text("v.csv", "text,label\nx,1\n"));
    assert_corpus_refused(settings, "no label in", "\"1\"");
    scratch_text("v.csv", "label,text\nnew,x\nb,z\n");
    Corpus *corpus = open_corpus(settings);
    assert_contains(heard.notices, "1 of 3 texts are longer than a row of 8");
    assert_contains(heard.notices, "1 of 2 texts have a label that is not in the training data");
    assert_rows(corpus, SPLIT_TRAIN, settings, (const char *[]){"a: x", "b: y", "B: much ", NULL});
    assert_rows(corpus, SPLIT_VALID, settings, (const char *[]){"?: x", "b: z", NULL});

    Error error;
    Tokenizer *stored = tokenizer_import(tokenizer_export(corpus_tokenizer(corpus)), "m", &error);
    assert_ok(stored, error);
    assert_string_equal(tokenizer_label(stored, 2), "b");
    Split *split = split_open(settings->valid_file, settings, stored, NULL, &error);
    assert_ok(split, error);
    Batch batch = batch_for(settings);
    assert_int_equal(rows_evaluation_batch(split, settings, 0, &batch), 1);
    assert_int_equal(MAX(batch.labels[0], batch.labels[1]), 2);
    batch_free(&batch);
    split_free(split);
    tokenizer_free(stored);
    corpus_free(corpus);
}

static void test_what_looks_alike_is_alike(void **state) {
    (void)state;
    const char *table = "text,label\nx\u00A0\u3000y,a b\n\u202Fz,\u00A0a\u00A0b\nv,1\nw,1.0\n";
    Settings *settings = row_settings(scratch_text("t.csv", table), OBJECTIVE_CLASSIFY, 8);
    set_valid(settings, scratch_text("v.csv", "text,label\nx,1\n"));
    Corpus *corpus = open_corpus(settings);
    assert_int_equal(tokenizer_label_count(corpus_tokenizer(corpus)), 2);
    assert_contains(heard.notices, "\"1.0\" is taken as \"1\"");
    assert_rows(corpus, SPLIT_TRAIN, settings,
                (const char *[]){"a b: x y", "a b: z", "1: v", "1: w", NULL});
    corpus_free(corpus);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_masks_are_drawn_as_bert_draws_them),
        cmocka_unit_test(test_a_classifier_has_tokens_hidden_in_training_alone),
        cmocka_unit_test(test_faults_of_labels_are_named),
        cmocka_unit_test(test_what_looks_alike_is_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
