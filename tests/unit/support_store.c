#include "support_store.h"

#include "parxl/base/checksum.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { DIGITS_AT = 44, DIGITS = 8 };

ScratchPath scratch_safetensors(const char *name, const char *header, size_t data_size) {
    uint64_t size = (strlen(header) + 7) / 8 * 8;
    Buffer file = {0};
    buffer_append(&file, &size, sizeof size);
    buffer_printf(&file, "%-*s", (int)size, header);
    char *data = buffer_extend(&file, data_size);
    assert_false(file.failed);
    memset(data, 0, data_size);
    if (strncmp(header, OUR_HEADER(""), DIGITS_AT - sizeof size + DIGITS) == 0) {
        const char *rest = file.data + DIGITS_AT + DIGITS;
        uint32_t crc = crc32c_portable(0, file.data, DIGITS_AT);
        crc = crc32c_portable(crc, rest, file.size - DIGITS_AT - DIGITS);
        char digits[DIGITS + 1];
        snprintf(digits, sizeof digits, "%08" PRIx32, crc);
        memcpy(file.data + DIGITS_AT, digits, DIGITS);
    }
    ScratchPath path = scratch_file(name, file.data, file.size);
    buffer_free(&file);
    return path;
}

Buffer bytes_of_file(const char *path) {
    Error error;
    Buffer bytes = {0};
    assert_ok(file_read(&bytes, path, SIZE_MAX, &error), error);
    return bytes;
}

void flip_bit(const char *path, size_t bit) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    assert_true(fd >= 0);
    unsigned char byte;
    assert_int_equal(pread(fd, &byte, 1, (off_t)(bit / 8)), 1);
    byte ^= 1U << (bit % 8);
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)(bit / 8)), 1);
    assert_int_equal(close(fd), 0);
}

void assert_listing(const char *name, const char *expected) {
    Error error;
    FolderList list;
    assert_ok(folder_list(&list, scratch_path(name).text, &error), error);
    Buffer names = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&names, "%s%s", i ? " " : "", list.names[i]);
    assert_string_equal(buffer_text(&names), expected);
    buffer_free(&names);
    folder_list_free(&list);
}
