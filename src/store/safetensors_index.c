/* The tensors of an open file: checked against its data once, then found by name. */
#include "parxl/store/safetensors.h"

#include "parxl/base/memory.h"
#include "safetensors_format.h"

#include <cJSON.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* JSON numbers are doubles, which hold integers exactly up to here. */
#define MAX_INTEGER 0x1p53

/* Returns their count, or -1 unless it is a list of at most `capacity` natural numbers. */
static int read_integers(int64_t *values, const cJSON *entry, const char *key, int capacity) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(entry, key), *item;
    if (!cJSON_IsArray(list))
        return -1;
    int count = 0;
    cJSON_ArrayForEach(item, list) {
        double value = cJSON_GetNumberValue(item);
        if (count == capacity || !(value >= 0 && value <= MAX_INTEGER) || value != floor(value))
            return -1;
        values[count++] = (int64_t)value;
    }
    return count;
}

static bool read_dtype(Dtype *dtype, const cJSON *entry) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    for (*dtype = 0; name && *dtype < DTYPE_COUNT; ++*dtype)
        if (strcmp(name, DTYPES[*dtype].name) == 0)
            return true;
    return false;
}

static bool has_size(const StoredTensor *tensor, int64_t expected) {
    int64_t bytes = (int64_t)DTYPES[tensor->dtype].size;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            return false;
    return bytes == expected;
}

/* Returns what is wrong with the entry, or NULL. */
static const char *read_entry(StoredTensor *tensor, const cJSON *entry, const unsigned char *data,
                              size_t size) {
    int64_t offsets[2];
    tensor->name = entry->string;
    if (!read_dtype(&tensor->dtype, entry))
        return "has no known dtype";
    tensor->rank = read_integers(tensor->shape, entry, "shape", SAFETENSORS_MAX_RANK);
    if (tensor->rank < 0)
        return "has no valid shape";
    if (read_integers(offsets, entry, "data_offsets", 2) != 2 || (size_t)offsets[1] > size)
        return "lies outside the file";
    if (!has_size(tensor, offsets[1] - offsets[0]))
        return "has a size that does not suit its shape";
    tensor->data = data + offsets[0];
    return (uintptr_t)tensor->data % DTYPES[tensor->dtype].size ? "is not aligned" : NULL;
}

static int compare_places(const void *left, const void *right) {
    const StoredTensor *a = left, *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (stored_tensor_bytes(a) > 0) - (stored_tensor_bytes(b) > 0);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const StoredTensor *)left)->name, ((const StoredTensor *)right)->name);
}

static bool tensors_fill(SafetensorsFile *file, const unsigned char *data, size_t size) {
    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_places);
    size_t filled = 0;
    for (size_t i = 0; i < file->tensor_count; i++) {
        if (file->tensors[i].data != data + filled)
            return false;
        filled += stored_tensor_bytes(&file->tensors[i]);
    }
    return filled == size;
}

bool store_index_tensors(SafetensorsFile *file, const unsigned char *data, size_t size,
                         Error *error) {
    file->tensors = memory_array((size_t)cJSON_GetArraySize(file->header), sizeof *file->tensors);
    if (!file->tensors)
        return error_out_of_memory(error, file->path);
    /* The signature has put the metadata first. */
    for (const cJSON *entry = file->header->child->next; entry; entry = entry->next) {
        const char *fault = read_entry(&file->tensors[file->tensor_count++], entry, data, size);
        if (fault)
            return store_damaged(error, file->path, "its tensor %.100s %s", entry->string, fault);
    }
    if (!tensors_fill(file, data, size))
        return store_damaged(error, file->path, "its tensors overlap or leave a gap");
    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_names);
    for (size_t i = 1; i < file->tensor_count; i++)
        if (compare_names(&file->tensors[i - 1], &file->tensors[i]) == 0)
            return store_damaged(error, file->path, "it has two tensors named %.100s",
                                 file->tensors[i].name);
    return true;
}

const StoredTensor *safetensors_find(const SafetensorsFile *file, const char *name) {
    const StoredTensor key = {.name = name};
    return bsearch(&key, file->tensors, file->tensor_count, sizeof key, compare_names);
}

static bool has_form(const StoredTensor *tensor, const StoredTensor *wanted) {
    bool same = tensor->dtype == wanted->dtype && tensor->rank == wanted->rank;
    for (int axis = 0; same && axis < wanted->rank; axis++)
        same = wanted->shape[axis] == ANY_LENGTH || wanted->shape[axis] == tensor->shape[axis];
    return same;
}

static void describe_form(Buffer *text, const StoredTensor *tensor) {
    buffer_printf(text, "%s [", DTYPES[tensor->dtype].name);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] == ANY_LENGTH)
            buffer_printf(text, "%sany", axis ? ", " : "");
        else
            buffer_printf(text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    }
    buffer_printf(text, "]");
}

const StoredTensor *safetensors_require(const SafetensorsFile *file, const StoredTensor *wanted,
                                        Error *error) {
    const StoredTensor *tensor = safetensors_find(file, wanted->name);
    if (tensor && has_form(tensor, wanted))
        return tensor;
    Buffer text = {0};
    if (tensor)
        describe_form(&text, tensor);
    buffer_printf(&text, "%s, and should be ", tensor ? "" : "missing");
    describe_form(&text, wanted);
    store_damaged(error, file->path, "its tensor %s is %s", wanted->name, buffer_text(&text));
    buffer_free(&text);
    return NULL;
}
