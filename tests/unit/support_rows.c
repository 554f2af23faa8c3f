#include "support_rows.h"

#include "parxl/tokenizer/token_text.h"

#include <stdio.h>
#include <stdlib.h>

Settings *row_settings(ScratchPath text, ObjectiveKind objective, int seq_len) {
    Settings *settings = data_settings(text.text);
    settings->objective = objective;
    settings->seq_len = seq_len;
    settings->batch_size = settings->eval_batch_size = 8;
    return settings;
}

void set_valid(Settings *settings, ScratchPath path) {
    snprintf(settings->valid_file, sizeof settings->valid_file, "%s", path.text);
}

Batch batch_for(const Settings *settings) {
    Batch batch;
    Error error;
    assert_ok(batch_create(&batch, settings->batch_size, settings->seq_len, &error), error);
    return batch;
}

static int32_t original(const Batch *batch, int row, int i) {
    int at = row * batch->length + i;
    return batch->targets[at] == BATCH_NO_TARGET ? batch->inputs[at] : batch->targets[at];
}

void append_row(Buffer *out, const Tokenizer *tokenizer, const Batch *batch, int row) {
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

Buffer rows_of(const Corpus *corpus, SplitRole role, const Settings *settings) {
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

void assert_rows(const Corpus *corpus, SplitRole role, const Settings *settings,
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

void assert_row_is(const Tokenizer *tokenizer, const char *text, RowSpec spec, const char *expected,
                   size_t expected_dropped) {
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
