#include "support_store.h"

#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/store/safetensors.h"

#include <stdlib.h>
#include <unistd.h>

static const unsigned char BYTES[3] = {1, 0, 255};
static const float MATRIX[6] = {1, -2, 3.5F, 0, 1e-30F, 6};
static const int64_t STEP = 5000000000;
static const int32_t ORDER[1] = {-7};
static const double SUMS[2] = {0.1, 1e300};

/* In this order the wider ones would not be aligned. */
static const StoredTensor TENSORS[] = {
    {"bytes", DTYPE_U8, 1, {3}, BYTES},    {"matrix", DTYPE_F32, 2, {2, 3}, MATRIX},
    {"empty", DTYPE_F32, 2, {0, 5}, NULL}, {"order", DTYPE_I32, 1, {1}, ORDER},
    {"step", DTYPE_I64, 0, {0}, &STEP},    {"sums", DTYPE_F64, 1, {2}, SUMS},
};
static const MetadataEntry METADATA[] = {{"config", "{\"name\":\"é\\\\\"}\n\x1b"}, {"none", ""}};
static const SafetensorsContent SAMPLE = {TENSORS, COUNT_OF(TENSORS), METADATA, COUNT_OF(METADATA)};

static ScratchPath write_content(const char *name, const SafetensorsContent *content) {
    Error error;
    ScratchPath path = scratch_path(name);
    assert_ok(safetensors_write(path.text, content, &error), error);
    return path;
}

static void assert_holds(const char *path, const SafetensorsContent *content) {
    Error error;
    SafetensorsFile file;
    assert_ok(safetensors_open(&file, path, &error), error);
    assert_int_equal(file.tensor_count, content->tensor_count);
    for (size_t i = 0; i < content->tensor_count; i++) {
        const StoredTensor *wanted = &content->tensors[i];
        const StoredTensor *found = safetensors_require(&file, wanted, &error);
        assert_ok(found, error);
        assert_memory_equal(found->data, wanted->data, stored_tensor_bytes(wanted));
    }
    for (size_t i = 0; i < content->metadata_count; i++)
        assert_string_equal(safetensors_metadata(&file, content->metadata[i].key),
                            content->metadata[i].value);
    assert_null(safetensors_metadata(&file, "CONFIG"));
    safetensors_close(&file);
}

static void assert_refused(const char *path, ErrorKind kind, const char *cause) {
    Error error;
    SafetensorsFile file;
    assert_false(safetensors_open(&file, path, &error));
    assert_contains(error.message, cause);
    assert_contains(error.message, path);
    assert_int_equal(error.kind, kind);
    safetensors_close(&file);
}

static void every_type_comes_back(void **state) {
    (void)state;
    assert_holds(write_content("sample", &SAMPLE).text, &SAMPLE);
    assert_holds(write_content("nothing", &(SafetensorsContent){0}).text, &(SafetensorsContent){0});
}

static void large_and_small_tensors_mix(void **state) {
    (void)state;
    enum { COUNT = 60, MOST = 100000 };
    static unsigned char noise[MOST + COUNT];
    static char names[COUNT][2];
    StoredTensor tensors[COUNT];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (unsigned char)random_at(1, i);
    for (int i = 0; i < COUNT; i++) {
        names[i][0] = (char)('A' + i);
        int64_t length = (int64_t)(random_at(2, (uint64_t)i) % (i % 3 ? 3000 : MOST));
        tensors[i] = (StoredTensor){names[i], DTYPE_U8, 1, {length}, noise + i};
    }
    SafetensorsContent content = {tensors, COUNT, NULL, 0};
    assert_holds(write_content("mixed", &content).text, &content);
}

static void the_bytes_are_as_documented(void **state) {
    (void)state;
    const float zeros[2] = {0};
    SafetensorsContent content = {&(StoredTensor){"w", DTYPE_F32, 2, {1, 2}, zeros}, 1,
                                  &(MetadataEntry){"step", "7"}, 1};
    Buffer header = {0};
    buffer_printf(
        &header, "%-184s",
        OUR_HEADER("3") ",\"step\":\"7\"},"
                        "\"w\":{\"dtype\":\"F32\",\"shape\":[1,2],\"data_offsets\":[0,8]}}");
    Buffer expected = bytes_of_file(scratch_safetensors("by-hand", header.data, 8).text);
    Buffer written = bytes_of_file(write_content("written", &content).text);
    assert_int_equal(written.size, expected.size);
    assert_memory_equal(written.data, expected.data, expected.size);
    buffer_free(&header);
    buffer_free(&expected);
    buffer_free(&written);
}

static void every_flipped_bit_and_every_other_length_is_damage(void **state) {
    (void)state;
    ScratchPath path = write_content("fragile", &SAMPLE);
    Buffer bytes = bytes_of_file(path.text);
    for (size_t bit = 0; bit < bytes.size * 8; bit++) {
        flip_bit(path.text, bit);
        assert_refused(path.text, ERROR_DAMAGED, "is damaged");
        flip_bit(path.text, bit);
    }
    assert_holds(path.text, &SAMPLE);
    for (size_t size = bytes.size + 2; size-- > 0;) {
        assert_int_equal(truncate(path.text, (off_t)size), 0);
        if (size != bytes.size)
            assert_refused(path.text, ERROR_DAMAGED, "is damaged");
    }
    buffer_free(&bytes);
}

static void a_later_version_is_not_damage(void **state) {
    (void)state;
    assert_refused(scratch_safetensors("four", OUR_HEADER("4") "}}", 0).text, ERROR_TOO_NEW,
                   "format version 4");
    ScratchPath path = scratch_safetensors("ten", OUR_HEADER("10") " and then who knows", 99);
    assert_refused(path.text, ERROR_TOO_NEW, "format version 10");
    flip_bit(path.text, 1000);
    assert_refused(path.text, ERROR_DAMAGED, "checksum");
}

static void other_files_are_told_apart(void **state) {
    (void)state;
    assert_refused(scratch_safetensors("foreign", FOREIGN_HEADER, 8).text, ERROR_FAILED,
                   "parxl did not write");
    assert_refused(
        scratch_safetensors("pt", "{\"__metadata__\":{\"format_version\":\"9\"}}", 0).text,
        ERROR_FAILED, "parxl did not write");
    const char *resaved = "{\"__metadata__\":{\"format_version\":\"1\",\"checksum\":\"crc32c:0\"}}";
    assert_refused(scratch_safetensors("resaved", resaved, 0).text, ERROR_DAMAGED,
                   "another program");
    assert_refused(scratch_text("text", "Once upon a time").text, ERROR_DAMAGED,
                   "not a safetensors");
    assert_refused(scratch_path("missing").text, ERROR_FAILED, "cannot read");
    assert_refused(scratch_path(".").text, ERROR_FAILED, "not a regular file");
}

#define ENTRY(name, dtype, shape, offsets)                                                         \
    ",\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define WITH(entries) OUR_HEADER("1") "}" entries "}"

static void a_right_checksum_does_not_excuse_a_wrong_header(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {OUR_HEADER("0") "}}", "no format version"},
        {OUR_HEADER("1x") "}}", "no format version"},
        {OUR_HEADER("99999999999") "}}", "no format version"},
        {OUR_HEADER("1") "}", "not a JSON object"},
        {OUR_HEADER("1") "}}x", "not a JSON object"},
        {OUR_HEADER("1") ",\"step\":3}}", "metadata step"},
        {WITH(",\"a\":1"), "no known dtype"},
        {WITH(ENTRY("a", "F16", "[4]", "[0,8]")), "no known dtype"},
        {WITH(ENTRY("a", "U8", "[-8]", "[0,8]")), "no valid shape"},
        {WITH(ENTRY("a", "U8", "[0.5,16]", "[0,8]")), "no valid shape"},
        {WITH(ENTRY("a", "U8", "[1,1,1,1,1,1,1,1,8]", "[0,8]")), "no valid shape"},
        {WITH(ENTRY("a", "U8", "[9]", "[0,9]")), "outside the file"},
        {WITH(ENTRY("a", "U8", "[8]", "[8,0]")), "does not suit"},
        {WITH(ENTRY("a", "U8", "[4294967296,4294967296]", "[0,0]")), "does not suit"},
        {WITH(ENTRY("a", "F32", "[1]", "[1,5]")), "not aligned"},
        {WITH(ENTRY("a", "U8", "[7]", "[0,7]")), "gap"},
        {WITH(ENTRY("a", "U8", "[4]", "[0,4]") ENTRY("b", "U8", "[4]", "[2,6]")), "overlap"},
        {WITH(ENTRY("a", "U8", "[4]", "[0,4]") ENTRY("a", "U8", "[4]", "[4,8]")), "two tensors"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(scratch_safetensors("wrong", cases[i][0], 8).text, ERROR_DAMAGED,
                       cases[i][1]);
}

static void the_header_limit_holds_both_ways(void **state) {
    (void)state;
    Error error;
    Buffer huge = {0};
    buffer_printf(&huge, "%-*s", SAFETENSORS_MAX_HEADER + 1, OUR_HEADER("1") "}}");
    assert_refused(scratch_safetensors("huge", huge.data, 0).text, ERROR_DAMAGED, "limit of 16 MB");
    ScratchPath path = write_content("spared", &SAMPLE);
    SafetensorsContent content = {NULL, 0, &(MetadataEntry){"note", huge.data}, 1};
    assert_false(safetensors_write(path.text, &content, &error));
    assert_contains(error.message, "limit of 16 MB");
    assert_holds(path.text, &SAMPLE);
    buffer_free(&huge);
}

static void a_tensor_of_another_form_is_refused_with_both_forms(void **state) {
    (void)state;
    static const struct {
        StoredTensor wanted;
        const char *message;
    } cases[] = {
        {{"matrix", DTYPE_F32, 2, {3, 2}, NULL}, "matrix is F32 [2, 3], and should be F32 [3, 2]"},
        {{"matrix", DTYPE_I32, 2, {2, 3}, NULL}, "should be I32 [2, 3]"},
        {{"matrix", DTYPE_F32, 1, {ANY_LENGTH}, NULL}, "should be F32 [any]"},
        {{"Matrix", DTYPE_F32, 0, {0}, NULL}, "Matrix is missing, and should be F32 []"},
    };
    Error error;
    SafetensorsFile file;
    assert_ok(safetensors_open(&file, write_content("forms", &SAMPLE).text, &error), error);
    StoredTensor any_rows = {"matrix", DTYPE_F32, 2, {ANY_LENGTH, 3}, NULL};
    assert_ok(safetensors_require(&file, &any_rows, &error), error);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(safetensors_require(&file, &cases[i].wanted, &error));
        assert_int_equal(error.kind, ERROR_DAMAGED);
        assert_contains(error.message, cases[i].message);
    }
    safetensors_close(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_comes_back),
        cmocka_unit_test(large_and_small_tensors_mix),
        cmocka_unit_test(the_bytes_are_as_documented),
        cmocka_unit_test(every_flipped_bit_and_every_other_length_is_damage),
        cmocka_unit_test(a_later_version_is_not_damage),
        cmocka_unit_test(other_files_are_told_apart),
        cmocka_unit_test(a_right_checksum_does_not_excuse_a_wrong_header),
        cmocka_unit_test(the_header_limit_holds_both_ways),
        cmocka_unit_test(a_tensor_of_another_form_is_refused_with_both_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
