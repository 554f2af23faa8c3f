/* The input is a token file for a vocabulary of 3 ids, with its checksums made right. One that
 * loads must give batches of ids in range. */
#include "tests/unit/support.h"

#include "parxl/base/checksum.h"
#include "parxl/tokenizer/id_order.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TokenFooter footer;
    Buffer bytes = {0};
    buffer_append(&bytes, data, size);
    if (size >= sizeof footer) {
        size_t body = size - sizeof footer;
        memcpy(&footer, data + body, sizeof footer);
        footer.vocabulary_crc = three_ids()->vocabulary->crc;
        footer.body_crc = crc32c(0, data, body);
        footer.crc = crc32c(0, &footer, offsetof(TokenFooter, crc));
        memcpy(bytes.data + body, &footer, sizeof footer);
    }
    TokenFile file;
    if (token_file_load(&file, scratch_file("input", bytes.data, size).text,
                        three_ids()->vocabulary)) {
        read_batches(&(Split){&file, PART_KEPT, three_ids()});
        read_batches(&(Split){&file, PART_HELD_OUT, three_ids()});
        token_file_close(&file);
    }
    buffer_free(&bytes);
    return 0;
}
