/* An encoder's data: rows, their masks and labels, and BERT's records. */
#include "support_data.h"

#include "parxl/base/memory.h"
#include "parxl/data/rows.h"
#include "parxl/tokenizer/row.h"
#include "parxl/tokenizer/token_text.h"

#include <stdio.h>
#include <stdlib.h>

static Settings *row_settings(ScratchPath text, ObjectiveKind objective, int seq_len) {
    Settings *settings = data_settings(text.text);
    settings->objective = objective;
    settings->seq_len = seq_len;
    settings->batch_size = settings->eval_batch_size = 8;
    return settings;
}

static void set_valid(Settings *settings, ScratchPath path) {
    snprintf(settings->valid_file, sizeof settings->valid_file, "%s", path.text);
}

static Batch batch_for(const Settings *settings) {
    Batch batch;
    Error error;
    assert_ok(batch_create(&batch, settings->batch_size, settings->seq_len, &error), error);
    return batch;
}

static int32_t original(const Batch *batch, int row, int i) {
    int at = row * batch->length + i;
    return batch->targets[at] == BATCH_NO_TARGET ? batch->inputs[at] : batch->targets[at];
}

/* Appends "LABEL: TEXT" or "TEXT", and a newline. */
static void append_row(Buffer *out, const Tokenizer *tokenizer, const Batch *batch, int row) {
    int last = batch->lengths[row] - 1;
    assert_int_equal(original(batch, row, 0), tokenizer_special(tokenizer, SPECIAL_CLS));
    assert_int_equal(original(batch, row, last), tokenizer_special(tokenizer, SPECIAL_SEP));
    if (tokenizer_label_count(tokenizer) > 0)
        buffer_printf(
            out,
            "%s:", batch->labels[row] < 0 ? "?" : tokenizer_label(tokenizer, batch->labels[row]));
    for (int i = 1; i < last; i++)
        tokenizer_append_text(tokenizer, out, original(batch, row, i), false);
    buffer_printf(out, "\n");
}

/* A newline, and a line for each row in the order of evaluation. */
static Buffer rows_of(const Corpus *corpus, SplitRole role, const Settings *settings) {
    const Split *split = corpus_split(corpus, role);
    Batch batch = batch_for(settings);
    Buffer out = {0};
    buffer_printf(&out, "\n");
    for (int64_t i = 0; i < rows_evaluation_steps(split, settings); i++) {
        rows_evaluation_batch(split, settings, i, &batch);
        for (int row = 0; row < batch.rows; row++)
            append_row(&out, corpus_tokenizer(corpus), &batch, row);
    }
    batch_free(&batch);
    return out;
}

static int occurrences(const Buffer *text, const char *part) {
    int count = 0;
    for (const char *at = buffer_text(text); (at = strstr(at, part)); at++)
        count++;
    return count;
}

/* In any order; `expected` ends in NULL. */
static void assert_rows(const Corpus *corpus, SplitRole role, const Settings *settings,
                        const char *const *expected) {
    Buffer rows = rows_of(corpus, role, settings);
    int count = 0;
    for (char line[200]; expected[count]; count++) {
        snprintf(line, sizeof line, "\n%s\n", expected[count]);
        assert_contains(rows.data, line);
    }
    assert_int_equal(split_rows(corpus_split(corpus, role)), count);
    buffer_free(&rows);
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

static void test_a_sorted_table_is_held_out_by_label(void **state) {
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
            assert_int_equal(occurrences(&kept, "\nb: 14") + occurrences(&kept, "\nb: 15"), 190);
            assert_int_equal(occurrences(&held[i], "\na:"), 20);
            assert_int_equal(occurrences(&held[i], "\nb:"), 10);
            assert_int_equal(occurrences(&held[i], "\nc:"), 1);
            assert_int_equal(occurrences(&held[i], "\nd:"), 0);
        }
        buffer_free(&kept);
        corpus_free(corpus);
    }
    assert_int_equal(count_shared_lines(&held[0], &held[1], 2), 31);
    assert_in_range(count_shared_lines(&held[0], &held[2], 2), 24, 31);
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
    assert_contains(heard.notices, "differ only in letter case");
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

static void test_what_looks_alike_is_alike_or_warned_of(void **state) {
    (void)state;
    const char *table = "text,label\nx\u00A0\u3000y,a b\n\u202Fz,\u00A0a\u00A0b\nv,1\nw,1.0\n";
    Settings *settings = row_settings(scratch_text("t.csv", table), OBJECTIVE_CLASSIFY, 8);
    set_valid(settings, scratch_text("v.csv", "text,label\nx,1\n"));
    Corpus *corpus = open_corpus(settings);
    assert_int_equal(tokenizer_label_count(corpus_tokenizer(corpus)), 3);
    assert_contains(heard.notices, "one number as two labels, such as \"1\" and \"1.0\"");
    assert_rows(corpus, SPLIT_TRAIN, settings,
                (const char *[]){"a b: x y", "a b: z", "1: v", "1.0: w", NULL});
    corpus_free(corpus);
}

static Corpus *reopen(const Settings *settings, const Corpus *first, bool resumes, Error *error) {
    ScratchPath folder = scratch_path("run");
    CorpusSpec spec = {settings, folder.text, corpus_tokenizer(first),
                       resumes ? corpus_fingerprint(first) : NULL};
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

static void assert_row_is(const Tokenizer *tokenizer, const char *text, RowSpec spec,
                          const char *expected, size_t expected_dropped) {
    TokenList row = {0};
    Buffer names = {0};
    size_t dropped;
    Error error;
    assert_ok(tokenizer_row(tokenizer, &row, &dropped, text, strlen(text), spec, &error), error);
    for (size_t i = 0; i < row.count; i++) {
        buffer_printf(&names, "%s", i ? " " : "");
        token_append_name(&names, tokenizer, row.ids[i]);
    }
    assert_string_equal(names.data, expected);
    assert_int_equal(dropped, expected_dropped);
    buffer_free(&names);
    free(row.ids);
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

/* With a byte order mark and CRLF. [CLS] is 2, [SEP] 3, [MASK] 4, and "the" 5. */
static void set_wordpiece(Settings *settings) {
    ScratchPath path =
        scratch_text("vocab.txt", "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\n"
                                  "the\r\ncafe\r\n##s\r\n!\r\n中\r\n");
    snprintf(settings->vocab_file, sizeof settings->vocab_file, "%s", path.text);
#ifndef PARXL_UTF8PROC
    assert_corpus_refused(settings, "--vocab_file", "libutf8proc-dev");
    skip();
#endif
}

static void test_wordpiece(void **state) {
    (void)state;
    Settings *settings = row_settings(prose_file("prose", 2000, 1), OBJECTIVE_MLM, 16);
    settings->tokenizer = TOKENIZER_WORDPIECE;
    assert_corpus_refused(settings, "--tokenizer=wordpiece", "--vocab_file");
    set_wordpiece(settings);
    Corpus *corpus = open_corpus(settings);
    assert_true(settings->lowercase);
    assert_row_is(corpus_tokenizer(corpus), "The CAFÉS! the中cafex [MASK]", (RowSpec){16, true},
                  "[CLS] the cafe ##s ! the 中 [UNK] [MASK] [SEP]", 0);
    corpus_free(corpus);
    scratch_text("vocab.txt", "[UNK]\n[CLS]\n[SEP]\n");
    assert_corpus_refused(settings, "vocab.txt", "no line [MASK]");
}

#define IDS "input_ids=2,4,3,8,3,0 "
#define BERT_ROW IDS "segment_ids=0,0,0,1,1,0 input_mask=1,1,1,1,1,0"
#define BERT_TARGETS " masked_lm_ids=5,6,0 masked_lm_weights=1.0,1.0,0.0 masked_lm_positions="
#define BERT_RECORD BERT_ROW BERT_TARGETS "1,3,0 next_sentence_labels=1"

static Settings *two_records(const char *first, const char *second) {
    Buffer file = {0};
    append_example(&file, first);
    append_example(&file, second);
    Settings *settings =
        row_settings(scratch_file("rows.tfrecord", file.data, file.size), OBJECTIVE_MLM, 128);
    buffer_free(&file);
    set_wordpiece(settings);
    return settings;
}

static void test_the_records_of_bert_and_electra(void **state) {
    (void)state;
    static const char *const records[] = {
        BERT_RECORD, BERT_ROW, IDS "attention_mask=1,1,1,1,1,0 token_type_ids=0,0,0,1,1,0"};
    for (size_t kind = 0; kind < COUNT_OF(records); kind++) {
        Settings *settings = two_records(records[kind], records[kind]);
        Corpus *corpus = open_corpus(settings);
        assert_int_equal(settings->seq_len, 6);
        assert_int_equal(settings->num_labels, kind == 0 ? 2 : 0);
        Batch batch = batch_for(settings);
        Buffer row = {0};
        assert_int_equal(
            rows_evaluation_batch(corpus_split(corpus, SPLIT_VALID), settings, 0, &batch),
            kind == 0 ? 2 : 1);
        rows_training_batch(corpus_split(corpus, SPLIT_TRAIN), settings, 7, &batch);
        append_row(&row, corpus_tokenizer(corpus), &batch, 0);
        assert_string_equal(row.data, kind == 0 ? " the [SEP] cafe\n" : " [MASK] [SEP] !\n");
        assert_memory_equal(batch.segments, ((int32_t[]){0, 0, 0, 1, 1}), 5 * sizeof(int32_t));
        assert_int_equal(batch.labels[0], kind == 0 ? 1 : BATCH_NO_TARGET);
        assert_int_equal(batch.inputs[1],
                         tokenizer_special(corpus_tokenizer(corpus), SPECIAL_MASK));
        buffer_free(&row);
        batch_free(&batch);
        corpus_free(corpus);
    }
}

static void test_faults_of_records_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {IDS "input_mask=1,1,1,1,1,0", "no feature \"segment_ids\""},
        {BERT_ROW " masked_lm_ids=5", "no feature \"masked_lm_positions\""},
        {BERT_ROW BERT_TARGETS "1,3,0", "\"next_sentence_labels\""},
        {BERT_ROW BERT_TARGETS "1,5,0", "position 5, outside its 5 real tokens"},
        {BERT_ROW BERT_TARGETS "-1,1,0", "position -1"},
        {BERT_ROW BERT_TARGETS "1,1,0", "position 1 twice"},
        {BERT_ROW BERT_TARGETS "1,3", "3 values in \"masked_lm_ids\""},
        {BERT_ROW BERT_TARGETS "1,3,0 next_sentence_labels=2", "must be 0 or 1"},
        {"input_ids=2,10 input_mask=1,1 segment_ids=0,0", "the id 10"},
        {"input_ids=2,3 input_mask=0,1 segment_ids=0,0", "must be 1s and then 0s"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_corpus_refused(two_records(BERT_RECORD, cases[i][0]), "record 2", cases[i][1]);
    Settings *settings = two_records(BERT_RECORD, BERT_RECORD);
    settings->vocab_file[0] = '\0';
    assert_corpus_refused(settings, "TFRecords", "--vocab_file");
    settings->objective = OBJECTIVE_CLASSIFY;
    assert_corpus_refused(settings, "a classifier needs", "--objective=mlm");
    settings->objective = OBJECTIVE_LM;
    assert_corpus_refused(settings, "for an encoder", "--objective=mlm");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_is_cut_at_documents_and_sentences),
        cmocka_unit_test(test_a_sorted_table_is_held_out_by_label),
        cmocka_unit_test(test_an_epoch_has_each_row_once_among_its_like),
        cmocka_unit_test(test_masks_are_drawn_as_bert_draws_them),
        cmocka_unit_test(test_a_classifier_has_tokens_hidden_in_training_alone),
        cmocka_unit_test(test_faults_of_labels_are_named),
        cmocka_unit_test(test_what_looks_alike_is_alike_or_warned_of),
        cmocka_unit_test(test_rows_are_cached),
        cmocka_unit_test(test_threads_do_not_change_the_rows),
        cmocka_unit_test(test_one_text_becomes_the_row_of_training),
        cmocka_unit_test(test_wordpiece),
        cmocka_unit_test(test_the_records_of_bert_and_electra),
        cmocka_unit_test(test_faults_of_records_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
