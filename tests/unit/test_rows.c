/* How a text becomes an encoder's rows: cut, held out, ordered and cached. */
#include "support_rows.h"

#include "parxl/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static int occurrences(const Buffer *text, const char *part) {
    int count = 0;
    for (const char *at = buffer_text(text); (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void test_text_is_cut_at_documents_and_sentences(void **state) {
    (void)state;
    scratch_text("texts/a", "One. Two  is\nwrapped. \"Three is 3.5 long!\" Four\n \nShort");
    scratch_text("texts/b", "no stops\nin these\nthree lines\n\n0123456789012345678901234567\n\n"
                            "一二三四。五六七八。");
    scratch_text("texts/c.jsonl",
                 "{\"text\": \"a\\n\\nrecord\"}\n{\"text\": \"\"}\n{\"text\": \"next\"}");
    Settings *settings = row_settings(scratch_path("texts"), OBJECTIVE_MLM, 26);
    set_valid(settings, scratch_text("valid", "other"));
    Corpus *corpus = open_corpus(settings);
    assert_rows(corpus, SPLIT_TRAIN, settings,
                (const char *[]){" One. Two is wrapped.", " \"Three is 3.5 long!\"", " Four",
                                 " Short", " no stops in these", " three lines",
                                 " 01234567890123456789012", "34567", " 一二三四。", "五六七八。",
                                 " a record", " next", NULL});
    assert_int_equal(settings->vocab_size, 259);
    assert_int_equal(settings->num_labels, 0);
    corpus_free(corpus);
    settings->seq_len = 2;
    assert_corpus_refused(settings, "--seq_len=2", "no room");
}

/* Sorted by label: 400 of a, 200 of b, 20 of c and 2 of d. Texts differ in length. */
static ScratchPath sorted_table(const char *name, bool is_reversed) {
    Buffer table = {0};
    buffer_printf(&table, "label,text\n");
    for (int line = 0; line < 622; line++) {
        int i = is_reversed ? 621 - line : line;
        buffer_printf(&table, "%c,%d %.*s\n", 'a' + (i >= 400) + (i >= 600) + (i >= 620), 1000 + i,
                      1 + i * 7 % 32, "abcdefghijklmnopqrstuvwxyzabcdefgh");
    }
    ScratchPath path = scratch_file(name, table.data, table.size);
    buffer_free(&table);
    return path;
}

static int count_shared_lines(const Buffer *rows, const Buffer *others, int skipped) {
    int count = 0;
    for (const char *line = rows->data + 1; *line; line = strchr(line, '\n') + 1) {
        char number[8];
        snprintf(number, sizeof number, "%.6s", line + skipped);
        count += occurrences(others, number);
    }
    return count;
}

static void test_a_sorted_table_is_held_out_from_all_over(void **state) {
    (void)state;
    Buffer held[3];
    for (int i = 0; i < 3; i++) {
        Settings *settings = row_settings(sorted_table("sorted.csv", i == 1),
                                          i == 2 ? OBJECTIVE_MLM : OBJECTIVE_CLASSIFY, 64);
        snprintf(settings->text_field, sizeof settings->text_field, "text");
        Corpus *corpus = open_corpus(settings);
        held[i] = rows_of(corpus, SPLIT_VALID, settings);
        Buffer kept = rows_of(corpus, SPLIT_TRAIN, settings);
        assert_int_equal(occurrences(&kept, "\n") + occurrences(&held[i], "\n"), 622 + 2);
        assert_int_equal(count_shared_lines(&held[i], &kept, i == 2 ? 0 : 2), 0);
        assert_int_equal(settings->num_labels, i == 2 ? 0 : 4);
        if (i < 2) {
            assert_contains(heard.notices, "fewer than 5 texts for 1 of its labels, such as \"d\"");
            assert_string_equal(tokenizer_label(corpus_tokenizer(corpus), 0), "a");
            assert_in_range(occurrences(&held[i], "\na:"), 10, 30);
            assert_in_range(occurrences(&held[i], "\nb:"), 3, 17);
            assert_int_equal(occurrences(&held[i], "\nd:"), 0);
        }
        buffer_free(&kept);
        corpus_free(corpus);
    }
    for (int i = 1; i < 3; i++)
        assert_int_equal(count_shared_lines(&held[0], &held[i], 2),
                         occurrences(&held[0], "\n") - 1);
    for (int i = 0; i < 3; i++)
        buffer_free(&held[i]);
}

static Buffer epoch_of(const Corpus *corpus, const Settings *settings, int64_t epoch) {
    const Split *split = corpus_split(corpus, SPLIT_TRAIN);
    Batch batch = batch_for(settings);
    Buffer out = {0};
    buffer_printf(&out, "\n");
    int64_t steps = rows_epoch_steps(split, settings), mixed = 0;
    for (int64_t step = epoch * steps; step < (epoch + 1) * steps; step++) {
        rows_training_batch(split, settings, step, &batch);
        assert_int_equal(batch.rows, settings->batch_size);
        assert_true(batch.lengths[batch.rows - 2] > 0);
        unsigned labels = 0;
        for (int row = 0; row < batch.rows && batch.lengths[row] > 0; row++) {
            assert_in_range(batch.lengths[row], batch.length - 3, batch.length);
            append_row(&out, corpus_tokenizer(corpus), &batch, row);
            labels |= 1U << batch.labels[row];
        }
        mixed += (labels & (labels - 1)) != 0;
    }
    assert_true(mixed > steps * 8 / 10);
    batch_free(&batch);
    return out;
}

static void test_an_epoch_has_each_row_once_among_its_like(void **state) {
    (void)state;
    Settings *settings = row_settings(sorted_table("sorted.csv", false), OBJECTIVE_CLASSIFY, 64);
    Corpus *corpus = open_corpus(settings);
    Buffer all = rows_of(corpus, SPLIT_TRAIN, settings), epochs[4];
    for (int i = 0; i < 4; i++) {
        settings->seed += i == 3;
        epochs[i] = epoch_of(corpus, settings, i == 1);
        assert_int_equal(epochs[i].size, all.size);
        for (const char *line = all.data + 1; *line; line = strchr(line, '\n') + 1)
            assert_non_null(
                strstr(epochs[i].data, (char[]){line[2], line[3], line[4], line[5], line[6], 0}));
    }
    assert_string_not_equal(epochs[0].data, epochs[1].data);
    assert_string_equal(epochs[0].data, epochs[2].data);
    assert_string_not_equal(epochs[0].data, epochs[3].data);
    for (int i = 0; i < 4; i++)
        buffer_free(&epochs[i]);
    buffer_free(&all);
    corpus_free(corpus);
}

static Corpus *reopen(const Settings *settings, const Corpus *first, bool resumes, Error *error) {
    ScratchPath folder = scratch_path("run");
    CorpusSpec spec = {settings, folder.text, corpus_tokenizer(first),
                       resumes ? corpus_fingerprint(first) : NULL,
                       .stored = resumes ? settings : NULL};
    return corpus_open(&spec, heard_progress(), error);
}

static void test_rows_are_cached(void **state) {
    (void)state;
    Error error;
    Settings *settings = row_settings(sorted_table("cached.csv", false), OBJECTIVE_CLASSIFY, 64);
    Corpus *first = open_corpus(settings);
    assert_ok(folder_create(scratch_path("run").text, &error) && corpus_save(first, &error), error);
    Buffer table = {0}, expected = epoch_of(first, settings, 3);
    assert_ok(file_read(&table, settings->text, 1 << 20, &error), error);
    remove(settings->text);
    Corpus *second = reopen(settings, first, true, &error);
    assert_ok(second && corpus_save(second, &error), error);
    assert_false(heard.phases[PHASE_ENCODING]);
    Buffer resumed = epoch_of(second, settings, 3);
    assert_string_equal(resumed.data, expected.data);
    corpus_free(second);

    scratch_file("cached.csv", table.data, table.size);
    settings->seq_len = 9;
    assert_ok(second = reopen(settings, first, false, &error), error);
    assert_int_equal(split_longest_row(corpus_split(second, SPLIT_TRAIN)), 9);
    corpus_free(second);
    settings->seq_len = 64;
    table.data[strlen("label,text\n")] = 'e';
    scratch_file("cached.csv", table.data, table.size);
    assert_null(reopen(settings, first, true, &error));
    assert_contains(error.message, "has changed");
    assert_ok(second = reopen(settings, first, false, &error), error);
    assert_int_equal(tokenizer_label_count(corpus_tokenizer(second)), 5);
    assert_true(tokenizer_equal(corpus_tokenizer(first), corpus_tokenizer(second)));
    Buffer *buffers[] = {&table, &expected, &resumed};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    corpus_free(first);
    corpus_free(second);
}

static void test_threads_do_not_change_the_rows(void **state) {
    (void)state;
    Buffer rows[2];
    for (int i = 0; i < 2; i++) {
        Settings *settings = row_settings(prose_file("prose", 700000, 1), OBJECTIVE_ELECTRA, 64);
        settings->threads = 1 + 2 * i;
        settings->tokenizer = TOKENIZER_WORD;
        settings->vocab_size = 50;
        Corpus *corpus = open_corpus(settings);
        assert_int_equal(settings->vocab_size, 50);
        rows[i] = rows_of(corpus, SPLIT_TRAIN, settings);
        corpus_free(corpus);
    }
    assert_string_equal(rows[0].data, rows[1].data);
    buffer_free(&rows[0]);
    buffer_free(&rows[1]);
}

static void test_one_text_becomes_the_row_of_training(void **state) {
    (void)state;
    static const char text[] = "\nThe  fox sat.\nA fox ran ";
    for (TokenizerKind kind = 0; kind < TOKENIZER_WORDPIECE; kind++) {
        Settings *settings =
            row_settings(scratch_text("t.csv", "text,label\nThe fox sat,a\nA fox ran,b\n"),
                         OBJECTIVE_CLASSIFY, 32);
        set_valid(settings,
                  scratch_text("v.csv", "text,label\n\"\nThe  fox sat.\nA fox ran \",a\n"));
        settings->tokenizer = kind;
        Corpus *corpus = open_corpus(settings);
        const Tokenizer *tokenizer = corpus_tokenizer(corpus);
        Batch batch = batch_for(settings);
        rows_evaluation_batch(corpus_split(corpus, SPLIT_VALID), settings, 0, &batch);
        TokenList row = {0};
        size_t dropped;
        Error error;
        assert_ok(tokenizer_row(tokenizer, &row, &dropped, text, sizeof text - 1,
                                (RowSpec){32, false}, &error),
                  error);
        assert_int_equal(row.count, batch.lengths[0]);
        assert_memory_equal(row.ids, batch.inputs, row.count * sizeof(int32_t));
        if (kind == TOKENIZER_WORD) {
            assert_row_is(tokenizer, "A [MASK] ran", (RowSpec){9, true}, "[CLS] A [MASK] ran [SEP]",
                          0);
            assert_row_is(tokenizer, "A [MASK] ran", (RowSpec){4, false}, "[CLS] A <unk> [SEP]", 1);
            assert_row_is(tokenizer, " ", (RowSpec){4, true}, "[CLS] [SEP]", 0);
        }
        free(row.ids);
        batch_free(&batch);
        corpus_free(corpus);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_is_cut_at_documents_and_sentences),
        cmocka_unit_test(test_a_sorted_table_is_held_out_from_all_over),
        cmocka_unit_test(test_an_epoch_has_each_row_once_among_its_like),
        cmocka_unit_test(test_rows_are_cached),
        cmocka_unit_test(test_threads_do_not_change_the_rows),
        cmocka_unit_test(test_one_text_becomes_the_row_of_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
