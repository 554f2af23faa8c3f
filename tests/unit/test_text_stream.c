#include "support.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/utf8.h"

#define UNKNOWN "\xEF\xBF\xBD"

/* The result must not depend on where the pieces end. */
static void assert_streams_as(const char *bytes, const char *expected) {
    size_t size = strlen(bytes);
    for (size_t piece = 1; piece <= size; piece++) {
        TextStream stream = {0};
        Buffer safe = {0};
        for (size_t at = 0; at < size; at += piece)
            text_stream_add(&stream, &safe, bytes + at, MIN(piece, size - at));
        assert_string_equal(buffer_text(&safe), expected);
        buffer_free(&safe);
    }
}

static void test_text_in_any_script_passes(void **state) {
    (void)state;
    const char *text = "a\tcafé\n中文 हिन्दी 🙂";
    assert_streams_as(text, text);
}

static void test_half_a_character_is_held_back(void **state) {
    (void)state;
    assert_streams_as("ok\xF0\x9F\x99", "ok");
}

static void test_broken_characters_do_not_swallow_the_next(void **state) {
    (void)state;
    assert_streams_as("\xE4\xB8x", UNKNOWN "x");
    assert_streams_as("\xE4\xC3\xA9", UNKNOWN "é");
    assert_streams_as("\x80\xFFx", UNKNOWN UNKNOWN "x");
}

static void test_controls_are_replaced(void **state) {
    (void)state;
    assert_streams_as("\x1B[2J\r\a\x7F", UNKNOWN "[2J" UNKNOWN UNKNOWN UNKNOWN);
    assert_streams_as("\xC2\x9Bm", UNKNOWN "m");
}

static void test_random_bytes_come_out_safe_piece_by_piece(void **state) {
    (void)state;
    TextStream stream = {0};
    size_t total = 0;
    for (uint64_t i = 0; i < 50000; i++) {
        char byte = (char)random_at(7, i);
        Buffer safe = {0};
        text_stream_add(&stream, &safe, &byte, 1);
        char checked[16] = "";
        assert_true(safe.size < sizeof checked);
        memcpy(checked, buffer_text(&safe), safe.size);
        utf8_make_safe(checked, UTF8_KEEP_LINES);
        assert_int_equal(strlen(checked), safe.size);
        assert_string_equal(checked, buffer_text(&safe));
        total += safe.size;
        buffer_free(&safe);
    }
    assert_true(total > 50000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_in_any_script_passes),
        cmocka_unit_test(test_half_a_character_is_held_back),
        cmocka_unit_test(test_broken_characters_do_not_swallow_the_next),
        cmocka_unit_test(test_controls_are_replaced),
        cmocka_unit_test(test_random_bytes_come_out_safe_piece_by_piece),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
