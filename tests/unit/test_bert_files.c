/* The files of BERT and ELECTRA: WordPiece vocabularies and records. */
#include "support_rows.h"

#include "parxl/base/memory.h"

#include <stdio.h>

/* With a byte order mark and CRLF. [CLS] is 2, [SEP] 3, [MASK] 4, and "the" 5. */
static void set_wordpiece(Settings *settings) {
    ScratchPath path =
        scratch_text("vocab.txt", "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\n"
                                  "the\r\ncafe\r\n##s\r\n!\r\n中\r\n");
    snprintf(settings->vocab_file, sizeof settings->vocab_file, "%s", path.text);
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
        cmocka_unit_test(test_wordpiece),
        cmocka_unit_test(test_the_records_of_bert_and_electra),
        cmocka_unit_test(test_faults_of_records_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
