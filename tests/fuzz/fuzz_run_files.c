/* The input is metrics.jsonl, status.json, training.log and config.json, with a form feed between
 * them. They are followed as they grow, and as they shrink again. */
#include "parxl/status/follower.h"
#include "tests/unit/support_report.h"

#include <stdio.h>

static void write_files(const char *data, size_t size, size_t divisor) {
    static const char *const names[] = {"metrics.jsonl", "status.json", "training.log",
                                        "config.json"};
    for (int i = 0; i < 4; i++) {
        const char *end = memchr(data, '\f', size);
        size_t length = end ? (size_t)(end - data) : size;
        FILE *file = fopen(scratch_path(names[i]).text, "w");
        assert_non_null(file);
        assert_int_equal(fwrite(data, 1, length / divisor, file), length / divisor);
        assert_int_equal(fclose(file), 0);
        data += length + (end != NULL);
        size -= length + (end != NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const size_t divisors[] = {2, 1, 3};
    static Follower follower;
    follower.folder[0] = '\0'; /* so that it starts afresh */
    follower_turn_to(&follower, scratch_path(".").text);
    for (int i = 0; i < 3; i++) {
        write_files((const char *)data, size, divisors[i]);
        follower_update(&follower, i < 2);
        assert_view_is_sound(&follower.view);
    }
    return 0;
}
