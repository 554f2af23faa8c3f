/* The input is a header, a newline and the data. It is opened as it is, then as a file with the
 * header's size in front and the right checksum, which no mutation would ever find. */
#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/store/safetensors.h"
#include "src/store/safetensors_format.h"
#include "src/train/checkpoint_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_tensors(const SafetensorsFile *file) {
    Error error;
    uint64_t header_size;
    memcpy(&header_size, file->map.data, sizeof header_size);
    size_t filled = HEADER_START + header_size;
    for (size_t i = 0; i < file->tensor_count; i++) {
        const StoredTensor *tensor = &file->tensors[i];
        size_t start = (size_t)((const unsigned char *)tensor->data - file->map.data);
        size_t bytes = stored_tensor_bytes(tensor);
        require(start <= file->map.size && bytes <= file->map.size - start);
        require(bytes == 0 || start % (bytes / stored_tensor_elements(tensor)) == 0);
        require(safetensors_require(file, tensor, &error) == tensor);
        StoredTensor other = *tensor;
        other.dtype = (other.dtype + 1) % DTYPE_COUNT;
        require(!safetensors_require(file, &other, &error));
        filled += bytes;
    }
    require(filled == file->map.size);
    require(safetensors_metadata(file, CHECKSUM_KEY) != NULL);
}

/* What a model file says beside its weights. */
static void read_notes(SafetensorsFile *file) {
    static Plan plan;
    static CheckpointNotes notes;
    Error error;
    ModelFile *model = model_file_adopt(file, &error);
    if (model) {
        require(notes_score(model, "valid").part_count <= SCORE_PARTS);
        checkpoint_state_read(&plan, &notes, model, &error);
    }
    model_file_free(model);
}

static void sign(char *file, size_t size) {
    char digits[CHECKSUM_DIGITS + 1];
    snprintf(digits, sizeof digits, "%08x",
             crc32c(crc32c(0, file, CHECKSUM_START), file + CHECKSUM_END, size - CHECKSUM_END));
    memcpy(file + CHECKSUM_START, digits, CHECKSUM_DIGITS);
}

static void open_bytes(const void *bytes, size_t size) {
    static FILE *scratch;
    if (!scratch)
        scratch = tmpfile();
    require(scratch != NULL);
    int fd = fileno(scratch);
    require(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    Error error;
    SafetensorsFile file;
    if (safetensors_open(&file, path, &error)) {
        check_tensors(&file);
        read_notes(&file);
    } else {
        require(strstr(error.message, path) != NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    open_bytes(data, size);
    const uint8_t *newline = memchr(data, '\n', size);
    if (!newline)
        return 0;
    size_t length = (size_t)(newline - data);
    uint64_t padded = ROUND_UP(length, sizeof padded);
    Buffer file = {0};
    buffer_append(&file, &padded, sizeof padded);
    buffer_append(&file, data, length);
    buffer_printf(&file, "%*s", (int)(padded - length), "");
    buffer_append(&file, newline + 1, size - length - 1);
    require(!file.failed);
    if (store_has_signature(file.data, file.size))
        sign(file.data, file.size);
    open_bytes(file.data, file.size);
    buffer_free(&file);
    return 0;
}
