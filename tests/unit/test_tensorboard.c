/* Whole records, byte for byte. tests/reference/check_tensorboard.py asks the real readers. */
#include "support.h"

#include "src/report/tensorboard.h"

static void assert_hex(Buffer *bytes, const char *expected) {
    Buffer hex = {0};
    for (size_t i = 0; i < bytes->size; i++)
        buffer_printf(&hex, "%02x", (unsigned char)bytes->data[i]);
    assert_false(bytes->failed);
    assert_string_equal(buffer_text(&hex), expected);
    buffer_free(&hex);
    buffer_free(bytes);
}

static void a_file_begins_with_its_version_and_a_start(void **state) {
    (void)state;
    Buffer file = {0};
    tensorboard_start(&file, (Stamp){1.0, 4});
    assert_hex(&file, "1800000000000000a37f4b22"
                      "09000000000000f03f1a0d627261696e2e4576656e743a3286bf577a"
                      "0f000000000000006d532b09"
                      "09000000000000f03f10043a020801663335ef");
}

static void a_scalar_is_one_record(void **state) {
    (void)state;
    Buffer file = {0};
    tensorboard_scalar(&file, (Stamp){1.0, 7}, "loss", 0.5);
    assert_hex(&file, "1a00000000000000129bd82d"
                      "09000000000000f03f10072a0d0a0b0a046c6f7373150000003f862c9a2f");
}

static void steps_and_lengths_past_127_take_more_bytes(void **state) {
    (void)state;
    Buffer file = {0}, png = {0};
    buffer_printf(&png, "%300s", "");
    tensorboard_image(&file, (Stamp){1.0, 5000000000}, "p", &png, 1200, 800);
    buffer_free(&png);
    assert_int_equal(file.size, 12 + 338 + 4);
    buffer_truncate(&file, 50);
    memmove(file.data, file.data + 21, 29);
    buffer_truncate(&file, 29);
    assert_hex(&file, "1080e497d012"           /* step */
                      "2ac0020abd020a0170"     /* summary, value, tag */
                      "22b70208a00610b0091803" /* image, height, width, colours */
                      "22ac02");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_begins_with_its_version_and_a_start),
        cmocka_unit_test(a_scalar_is_one_record),
        cmocka_unit_test(steps_and_lengths_past_127_take_more_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
