/* The input is a token file for a vocabulary of 3 ids, or of bytes for an encoder, with its
 * checksums made right. One that loads must give batches of ids in range. */
#include "tests/unit/support.h"

#include "parxl/base/checksum.h"
#include "parxl/data/split.h"
#include "parxl/tokenizer/tokenizer.h"
#include "src/data/split_view.h"

#include <stdlib.h>

enum { IDS = 3, LENGTH = 2 };

static const Tokenizer *three_ids(void) {
    static Tokenizer *tokenizer;
    Error error;
    if (!tokenizer)
        tokenizer = tokenizer_by_frequency(
            vocabulary_create(SCHEME_IDS, false, IDS, &(Buffer){0}, "ids", &error),
            (const uint64_t[IDS]){1, 3, 2}, &error);
    return tokenizer;
}

static void read_batches(const Split *split) {
    static int32_t inputs[MAX_ROWS * LENGTH], targets[MAX_ROWS * LENGTH];
    static const Settings settings = {.eval_batch_size = 3, .seq_len = LENGTH};
    Batch batch = {.inputs = inputs, .targets = targets};
    Error error;
    if (!split_check_targets(split, "input", &error))
        return;
    for (int64_t step = 0; step < split_evaluation_steps(split, &settings); step++) {
        split_evaluation_batch(split, &settings, step, &batch);
        for (int i = 0; i < batch.rows * batch.length; i++)
            if (inputs[i] < 0 || inputs[i] >= IDS || targets[i] >= IDS)
                abort();
    }
}

static const Tokenizer *bytes_with_specials(void) {
    static const uint64_t counts[BYTE_VALUES + ADDED_SPECIALS];
    static Tokenizer *tokenizer;
    Error error;
    if (!tokenizer)
        tokenizer = tokenizer_by_frequency(
            vocabulary_add_specials(
                vocabulary_create(SCHEME_BYTES, false, 0, &(Buffer){0}, "bytes", &error), &error),
            counts, &error);
    return tokenizer;
}

static void read_rows(const Split *split) {
    static const Settings settings = {.objective = OBJECTIVE_MLM,
                                      .mask_prob = 0.5,
                                      .batch_size = 3,
                                      .eval_batch_size = 3,
                                      .seq_len = 5};
    Batch batch;
    Error error;
    if (!batch_create(&batch, settings.batch_size, settings.seq_len, &error))
        return;
    for (int64_t step = 0; step < 2 * rows_evaluation_steps(split, &settings); step++) {
        if (step % 2 && split->part == PART_KEPT)
            rows_training_batch(split, &settings, step, &batch);
        else
            rows_evaluation_batch(split, &settings, step / 2, &batch);
        for (int i = 0; i < batch.rows * batch.length; i++)
            if (batch.inputs[i] < 0 || batch.inputs[i] >= tokenizer_size(split->tokenizer) ||
                batch.lengths[i / batch.length] > batch.length)
                abort();
    }
    batch_free(&batch);
}

static void read_file(const uint8_t *data, size_t size, const Tokenizer *tokenizer) {
    TokenFooter footer;
    Buffer bytes = {0};
    buffer_append(&bytes, data, size);
    if (size >= sizeof footer) {
        size_t body = size - sizeof footer;
        memcpy(&footer, data + body, sizeof footer);
        footer.vocabulary_crc = tokenizer->vocabulary->crc;
        footer.body_crc = crc32c(0, data, body);
        footer.crc = crc32c(0, &footer, offsetof(TokenFooter, crc));
        memcpy(bytes.data + body, &footer, sizeof footer);
    }
    TokenFile file;
    if (token_file_load(&file, scratch_file("input", bytes.data, size).text,
                        tokenizer->vocabulary)) {
        for (Part part = 0; part < PART_COUNT; part++) {
            if (!file.table.summary && tokenizer == three_ids())
                read_batches(&(Split){&file, part, tokenizer});
            else if (file.table.summary && tokenizer != three_ids())
                read_rows(&(Split){&file, part, tokenizer});
        }
        token_file_close(&file);
    }
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_file(data, size, three_ids());
    read_file(data, size, bytes_with_specials());
    return 0;
}
