/* In these texts and records each token's own id is its place, so a batch shows where it is from.
 */
#include "support_data.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/text/tfrecord.h"

#include <math.h>
#include <stdio.h>

enum { FIRST = ' ', ROOM = 256 };

static int32_t inputs[ROOM], targets[ROOM];
static Batch batch = {.inputs = inputs, .targets = targets};

static Corpus *counting_text(Settings **settings, int tokens) {
    char text[ROOM] = "";
    for (int i = 0; i < tokens; i++)
        text[i] = (char)(FIRST + i);
    *settings = data_settings(scratch_text("text", text).text);
    memcpy((*settings)->valid_file, (*settings)->text, PATH_SIZE);
    return open_corpus(*settings);
}

static int own_id(const Corpus *corpus, int32_t id) {
    return tokenizer_export(corpus_tokenizer(corpus)).order[id];
}

static void test_training_layout(void **state) {
    (void)state;
    Settings *settings;
    Corpus *corpus = counting_text(&settings, 90);
    const Split *split = corpus_split(corpus, SPLIT_TRAIN);
    settings->batch_size = 3; /* rows of 29 inputs: 7 steps of 4 */
    assert_int_equal(split_epoch_steps(split, settings), 7);
    int shifts[2][3] = {{0}};
    for (int i = 0; i < 2 * 21; i++) {
        int step = i % 21, *shift = &shifts[i / 21][step / 7];
        settings->seed = i / 21;
        split_training_batch(split, settings, step, &batch);
        assert_int_equal(batch.rows * batch.length, 12);
        assert_int_equal(batch.starts_rows, step % 7 == 0);
        if (batch.starts_rows)
            *shift = own_id(corpus, inputs[0]) - FIRST;
        for (int place = 0; place < 12; place++) {
            int expected = FIRST + (*shift + place / 4 * 29 + step % 7 * 4 + place % 4) % 89;
            assert_int_equal(own_id(corpus, inputs[place]), expected);
            assert_int_equal(own_id(corpus, targets[place]), expected + 1);
        }
    }
    assert_true(shifts[0][0] == 0 && shifts[1][0] == 0);
    assert_true(shifts[0][1] != shifts[0][2] && shifts[0][1] != shifts[1][1]);
    settings->batch_size = 1000;
    assert_int_equal(split_epoch_steps(split, settings), 0);
    corpus_free(corpus);
}

static void test_a_shuffled_epoch_reads_each_stretch_once(void **state) {
    (void)state;
    enum { STEPS = 14, INPUTS = 84 };
    Settings *settings;
    Corpus *corpus = counting_text(&settings, INPUTS + 1);
    const Split *split = corpus_split(corpus, SPLIT_TRAIN);
    settings->batch_size = 3;
    settings->seq_len = 2;
    assert_int_equal(split_epoch_steps(split, settings), STEPS);
    for (int stretch = 1; stretch <= STEPS + 1; stretch++) {
        settings->shuffle_segments = stretch;
        int distances[2][STEPS], next[3] = {0};
        for (int epoch = 0; epoch < 2; epoch++) {
            int seen[INPUTS] = {0}, starts = 0;
            for (int step = 0; step < STEPS; step++) {
                split_training_batch(split, settings, epoch * STEPS + step, &batch);
                starts += batch.starts_rows;
                for (int place = 0; place < 6; place++) {
                    int input = own_id(corpus, inputs[place]) - FIRST;
                    assert_int_equal(own_id(corpus, targets[place]) - FIRST, input + 1);
                    if (place % 2 || !batch.starts_rows)
                        assert_int_equal(input, next[place / 2]);
                    next[place / 2] = (input + 1) % INPUTS;
                    assert_int_equal(seen[input]++, 0);
                }
                distances[epoch][step] = (next[1] - next[0] + INPUTS) % INPUTS;
            }
            assert_int_equal(starts, (STEPS + stretch - 1) / stretch);
        }
        if (stretch < 5)
            assert_memory_not_equal(distances[0], distances[1], sizeof distances[0]);
    }
    corpus_free(corpus);
}

static void assert_each_target_once(const Corpus *corpus, const Settings *settings, int tokens) {
    const Split *split = corpus_split(corpus, SPLIT_VALID);
    int seen[ROOM] = {0}, next[ROOM] = {0};
    int64_t total = 0;
    for (int64_t step = 0; step < split_evaluation_steps(split, settings); step++) {
        total += split_evaluation_batch(split, settings, step, &batch);
        assert_int_equal(batch.starts_rows, step == 0);
        assert_in_range(batch.rows, 1, settings->eval_batch_size);
        assert_in_range(batch.length, 1, settings->seq_len);
        for (int place = 0; place < batch.rows * batch.length; place++) {
            int row = place / batch.length, input = own_id(corpus, inputs[place]);
            if (targets[place] == BATCH_NO_TARGET)
                continue;
            assert_true(next[row] == 0 || next[row] == input);
            next[row] = own_id(corpus, targets[place]);
            assert_int_equal(next[row], input + 1);
            seen[next[row] - FIRST]++;
        }
    }
    assert_int_equal(total, tokens - 1);
    for (int i = 1; i < tokens; i++)
        assert_int_equal(seen[i], 1);
}

static void test_evaluation_scores_each_target_once(void **state) {
    (void)state;
    for (int tokens = 9; tokens < 95; tokens += 5) {
        Settings *settings;
        Corpus *corpus = counting_text(&settings, tokens);
        for (settings->eval_batch_size = 1; settings->eval_batch_size < 14;
             settings->eval_batch_size++)
            for (settings->seq_len = 1; settings->seq_len < 14; settings->seq_len++)
                assert_each_target_once(corpus, settings, tokens);
        corpus_free(corpus);
    }
}

/* TensorFlow's own bytes for [[1, 2, 3], [4, 5, 300]]. */
static const char RECORD[] = "\x37\0\0\0\0\0\0\0\xe7\xe8\xca\x59\x0a\x35\x0a\x33\x0a\x05"
                             "batch\x12\x2a\x0a\x28\x0a\x26\x08\x03\x12\x08\x12\x02\x08\x02\x12\x02"
                             "\x08\x03\x22\x18\1\0\0\0\2\0\0\0\3\0\0\0\4\0\0\0\5\0\0\0\x2c\1\0\0"
                             "\x96\x21\xd1\xd9";

static Settings *record_settings(const char *name) {
    Settings *settings = data_settings(scratch_path(name).text);
    settings->tokenizer = TOKENIZER_SENTENCEPIECE;
    return settings;
}

static void test_tensorflow_record(void **state) {
    (void)state;
    scratch_file("one/any name", RECORD, sizeof RECORD - 1);
    Settings *settings = record_settings("one");
    assert_corpus_refused(settings, "one record", "--valid_directory");
    memcpy(settings->valid_directory, settings->text, PATH_SIZE);
    settings->eval_batch_size = 1;
    Corpus *corpus = open_corpus(settings);
    assert_true(settings->batch_size == 2 && settings->seq_len == 2);
    assert_true(settings->vocab_size == 301 && settings->eval_batch_size == 2);
    assert_false(tokenizer_knows_text(corpus_tokenizer(corpus)));
    assert_true(isnan(split_bits_per_byte(corpus_split(corpus, SPLIT_VALID), 1)));
    split_training_batch(corpus_split(corpus, SPLIT_TRAIN), settings, 5, &batch);
    static const int expected[4][2] = {{1, 2}, {2, 3}, {4, 5}, {5, 300}};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(own_id(corpus, inputs[i]), expected[i][0]);
        assert_int_equal(own_id(corpus, targets[i]), expected[i][1]);
    }
    corpus_free(corpus);
}

static void test_shards_in_natural_order(void **state) {
    (void)state;
    static const char *const names[] = {"s/file1.tfrecords", "s/file2.tfrecords",
                                        "s/file10.tfrecords"};
    for (int shard = 0; shard < 3; shard++) {
        Buffer file = {0};
        for (int i = 0; i < 7; i++)
            append_record(&file, 3, 4, (shard * 7 + i) * 12);
        scratch_file(names[shard], file.data, file.size);
        buffer_free(&file);
    }
    scratch_text("s/README", "notes");
    Settings *settings = record_settings("s");
    Corpus *corpus = open_corpus(settings);
    const Split *train = corpus_split(corpus, SPLIT_TRAIN);
    assert_int_equal(split_epoch_steps(train, settings), 19);
    for (int step = 0; step < 2 * 19; step++) {
        split_training_batch(train, settings, step, &batch);
        assert_int_equal(own_id(corpus, inputs[0]), step % 19 * 12);
        assert_int_equal(batch.starts_rows, step % 19 % 7 == 0);
    }
    settings->seq_len = 2; /* a model with shorter segments than the records' */
    const Split *valid = corpus_split(corpus, SPLIT_VALID);
    assert_int_equal(split_evaluation_steps(valid, settings), 4);
    assert_int_equal(split_evaluation_batch(valid, settings, 1, &batch), 3);
    assert_int_equal(own_id(corpus, targets[2]), 19 * 12 + 11);
    corpus_free(corpus);
}

static void assert_records_refused(const Buffer *file, size_t size, const char *problem) {
    scratch_file("bad/file1.tfrecords", file->data, size);
    Settings *settings = record_settings("bad");
    settings->vocab_size = 100;
    assert_corpus_refused(settings, "file1.tfrecords: record 2, at byte 71,", problem);
}

static void test_bad_records_name_their_place(void **state) {
    (void)state;
    Buffer file = {0};
    append_record(&file, 2, 3, 0);
    size_t first = file.size;
    append_record(&file, 2, 3, 0);
    for (size_t at = first; at < file.size; at++) {
        if (at > first)
            assert_records_refused(&file, at, "truncated");
        file.data[at] ^= 1;
        assert_records_refused(&file, file.size, "wrong CRC");
        file.data[at] ^= 1;
    }
    static const struct {
        int rows, width, first;
        const char *problem;
    } cases[] = {{3, 2, 0, "is 3 x 2, but those before it are 2 x 3"},
                 {2, 3, 95, "id 100, outside the vocabulary of 100"},
                 {2, 3, -1, "id -1"},
                 {2, 1, 0, "shape 2 x 1"},
                 {MAX_ROWS + 1, 2, 0, "shape 65537 x 2"},
                 {1, MAX_LENGTH + 2, 0, "shape 1 x 65538"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_truncate(&file, first);
        append_record(&file, cases[i].rows, cases[i].width, cases[i].first);
        assert_records_refused(&file, file.size, cases[i].problem);
    }
    buffer_truncate(&file, first);
    append_framed(&file, "\n\0", 2);
    assert_records_refused(&file, file.size, "no feature \"batch\"");
    buffer_truncate(&file, first);
    uint64_t length = (uint64_t)TFRECORD_MAX_SIZE + 1;
    buffer_append(&file, &length, sizeof length);
    buffer_append(&file, &(uint32_t){crc32c_masked(&length, sizeof length)}, sizeof(uint32_t));
    assert_records_refused(&file, file.size, "limit of 268 MB");
    buffer_free(&file);
}

static void test_records_do_not_fit_a_learned_tokenizer(void **state) {
    (void)state;
    Buffer file = {0};
    append_record(&file, 2, 3, 0);
    ScratchPath records = scratch_file("foreign.tfrecords", file.data, file.size);
    buffer_free(&file);
    Settings *settings = data_settings(prose_file("prose", 4000, 1).text);
    settings->tokenizer = TOKENIZER_WORD;
    Corpus *corpus = open_corpus(settings);
    Error error;
    assert_null(split_open(records.text, settings, corpus_tokenizer(corpus), NULL, &error));
    assert_contains(error.message, "foreign.tfrecords holds TFRecords");
    corpus_free(corpus);
    snprintf(settings->valid_directory, PATH_SIZE, "%s", records.text);
    assert_corpus_refused(settings, "foreign.tfrecords", "--sp_model_prefix");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_training_layout),
        cmocka_unit_test(test_a_shuffled_epoch_reads_each_stretch_once),
        cmocka_unit_test(test_evaluation_scores_each_target_once),
        cmocka_unit_test(test_tensorflow_record),
        cmocka_unit_test(test_shards_in_natural_order),
        cmocka_unit_test(test_bad_records_name_their_place),
        cmocka_unit_test(test_records_do_not_fit_a_learned_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
