#include "parxl/store/safetensors.h"

#include "parxl/base/checksum.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "safetensors_format.h"

#include <cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} DTYPES[DTYPE_COUNT] = {
    [DTYPE_F32] = {"F32", 4}, [DTYPE_I32] = {"I32", 4}, [DTYPE_I64] = {"I64", 8},
    [DTYPE_U8] = {"U8", 1},   [DTYPE_F64] = {"F64", 8},
};

size_t stored_tensor_elements(const StoredTensor *tensor) {
    size_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= (size_t)tensor->shape[axis];
    return elements;
}

size_t stored_tensor_bytes(const StoredTensor *tensor) {
    return stored_tensor_elements(tensor) * DTYPES[tensor->dtype].size;
}

bool store_has_signature(const void *file, size_t size) {
    return size >= CHECKSUM_END &&
           memcmp((const char *)file + HEADER_START, SIGNATURE, sizeof SIGNATURE - 1) == 0;
}

/* The CRC of a file's first `size` bytes, at least CHECKSUM_END, without the checksum's digits. */
static uint32_t store_checksum(const void *file, size_t size) {
    return crc32c(crc32c(0, file, CHECKSUM_START), (const char *)file + CHECKSUM_END,
                  size - CHECKSUM_END);
}

static void store_checksum_digits(char digits[CHECKSUM_DIGITS], uint32_t checksum) {
    for (int i = CHECKSUM_DIGITS - 1; i >= 0; i--, checksum >>= 4)
        digits[i] = "0123456789abcdef"[checksum & 15];
}

/* An ERROR_DAMAGED with the given reason. */
PRINTF_LIKE(3)
static bool store_damaged(Error *error, const char *path, const char *reason_format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, reason_format);
    vsnprintf(reason, sizeof reason, reason_format, arguments);
    va_end(arguments);
    return error_set_kind(error, ERROR_DAMAGED, "%s is damaged: %s.", path, reason);
}

/* The tensors of an open file: checked against its data once, then found by name. */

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

/* Fills file->tensors from file->header. `data` is all that follows the header. */
static bool store_index_tensors(SafetensorsFile *file, const unsigned char *data, size_t size,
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

/* Opens a file and decides what it is. Nothing in one of ours is believed, not even its version,
 * before the checksum is right. */

enum { MAX_VERSION_DIGITS = 9 };

/* SIZE_MAX unless the file holds all of the header that it announces. */
static size_t header_size(const FileMap *map) {
    uint64_t size;
    if (map->size < HEADER_START)
        return SIZE_MAX;
    memcpy(&size, map->data, sizeof size);
    return size <= map->size - HEADER_START ? (size_t)size : SIZE_MAX;
}

static const cJSON *metadata_of(const cJSON *header) {
    return cJSON_GetObjectItemCaseSensitive(header, METADATA_KEY);
}

const char *safetensors_metadata(const SafetensorsFile *file, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(metadata_of(file->header), key));
}

static bool parse_header(SafetensorsFile *file, Error *error) {
    size_t size = header_size(&file->map);
    if (size == SIZE_MAX)
        return store_damaged(error, file->path, "it ends inside its header");
    if (size > SAFETENSORS_MAX_HEADER)
        return store_damaged(error, file->path, "its header is over the limit of %s",
                             format_bytes(SAFETENSORS_MAX_HEADER).text);
    const char *json = (const char *)file->map.data + HEADER_START, *end = NULL;
    errno = 0;
    file->header = cJSON_ParseWithLengthOpts(json, size, &end, false);
    if (!file->header && errno == ENOMEM)
        return error_out_of_memory(error, file->path);
    while (file->header && end < json + size && *end == ' ')
        end++;
    return (cJSON_IsObject(file->header) && end == json + size) ||
           store_damaged(error, file->path, "its header is not a JSON object");
}

/* Damage that hit our signature leaves either our keys or our checksum behind. */
static bool is_foreign(const SafetensorsFile *file) {
    const cJSON *metadata = metadata_of(file->header), *item;
    cJSON_ArrayForEach(item, file->header) {
        if (item != metadata && !cJSON_HasObjectItem(item, "data_offsets"))
            return false;
    }
    cJSON_ArrayForEach(item, metadata) {
        if (cJSON_IsString(item) && strstr(item->valuestring, CHECKSUM_METHOD) == item->valuestring)
            return false;
    }
    return !safetensors_metadata(file, CHECKSUM_KEY) || !safetensors_metadata(file, VERSION_KEY);
}

/* Says why a file without our signature is refused. */
static bool refuse_unsigned(SafetensorsFile *file, Error *error) {
    if (file->map.size == 0)
        return store_damaged(error, file->path, "it is empty");
    if (!parse_header(file, error)) {
        if (error->kind == ERROR_DAMAGED)
            error_set_kind(error, ERROR_DAMAGED, "%s is damaged, or is not a safetensors file.",
                           file->path);
        return false;
    }
    if (is_foreign(file))
        return error_set(error, "%s is a safetensors file that parxl did not write.", file->path);
    return store_damaged(error, file->path, "its header was changed, maybe by another program");
}

static bool check_sum(const SafetensorsFile *file, Error *error) {
    char digits[CHECKSUM_DIGITS];
    store_checksum_digits(digits, store_checksum(file->map.data, file->map.size));
    return memcmp(digits, file->map.data + CHECKSUM_START, sizeof digits) == 0 ||
           store_damaged(error, file->path,
                         "its checksum does not match, so it was cut short or changed");
}

static bool check_version(SafetensorsFile *file, Error *error) {
    const unsigned char *bytes = file->map.data;
    size_t size = file->map.size, at = VERSION_START;
    for (; at < size && at < VERSION_START + MAX_VERSION_DIGITS && isdigit(bytes[at]); at++)
        file->format_version = file->format_version * 10 + (bytes[at] - '0');
    if (file->format_version < 1 || at == size || bytes[at] != '"' ||
        memcmp(bytes + CHECKSUM_END, VERSION_INTRO, sizeof VERSION_INTRO - 1) != 0)
        return store_damaged(error, file->path, "it has no format version");
    return file->format_version <= SAFETENSORS_FORMAT_VERSION ||
           error_set_kind(error, ERROR_TOO_NEW,
                          "%s has format version %d, which is newer than this parxl reads (%d). "
                          "Upgrade parxl.",
                          file->path, file->format_version, SAFETENSORS_FORMAT_VERSION);
}

static bool check_metadata(const SafetensorsFile *file, Error *error) {
    const cJSON *item;
    cJSON_ArrayForEach(item, metadata_of(file->header)) {
        if (!cJSON_IsString(item))
            return store_damaged(error, file->path, "its metadata %s is no string", item->string);
    }
    return true;
}

static bool check_file(SafetensorsFile *file, Error *error) {
    if (!store_has_signature(file->map.data, file->map.size))
        return refuse_unsigned(file, error);
    if (!check_sum(file, error) || !check_version(file, error) || !parse_header(file, error) ||
        !check_metadata(file, error))
        return false;
    size_t start = HEADER_START + header_size(&file->map);
    return store_index_tensors(file, file->map.data + start, file->map.size - start, error);
}

bool safetensors_open(SafetensorsFile *file, const char *path, Error *error) {
    *file = (SafetensorsFile){0};
    if (path_format(file->path, error, "%s", path) && file_map(&file->map, path, error) &&
        check_file(file, error))
        return true;
    safetensors_close(file);
    return false;
}

void safetensors_close(SafetensorsFile *file) {
    free(file->tensors);
    cJSON_Delete(file->header);
    file_unmap(&file->map);
    *file = (SafetensorsFile){0};
}

/* Wider types come first in the data. The format allows no padding between tensors, and this order
 * needs none to keep each one aligned. */

enum { DATA_ALIGNMENT = 64, WIDEST_DTYPE = 8, GATHER_BYTES = 65536 };

static StoredTensor *in_data_order(const SafetensorsContent *content) {
    StoredTensor *ordered = memory_array(content->tensor_count, sizeof *ordered);
    size_t count = 0;
    for (size_t width = WIDEST_DTYPE; ordered && width; width /= 2)
        for (size_t i = 0; i < content->tensor_count; i++)
            if (DTYPES[content->tensors[i].dtype].size == width)
                ordered[count++] = content->tensors[i];
    return ordered;
}

static bool add_integers(cJSON *entry, const char *key, const int64_t *values, int count) {
    cJSON *list = cJSON_AddArrayToObject(entry, key);
    bool ok = list != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = cJSON_AddItemToArray(list, cJSON_CreateNumber((double)values[i]));
    return ok;
}

static bool add_metadata(cJSON *header, const SafetensorsContent *content) {
    char version[16];
    snprintf(version, sizeof version, "%d", SAFETENSORS_FORMAT_VERSION);
    cJSON *metadata = cJSON_AddObjectToObject(header, METADATA_KEY);
    bool ok = cJSON_AddStringToObject(metadata, CHECKSUM_KEY, CHECKSUM_METHOD "00000000") &&
              cJSON_AddStringToObject(metadata, VERSION_KEY, version);
    for (size_t i = 0; ok && i < content->metadata_count; i++)
        ok =
            cJSON_AddStringToObject(metadata, content->metadata[i].key, content->metadata[i].value);
    return ok;
}

/* The caller frees it with cJSON_free(). NULL if memory is short. */
static char *header_json(const SafetensorsContent *content) {
    cJSON *header = cJSON_CreateObject();
    bool ok = add_metadata(header, content);
    int64_t offsets[2] = {0, 0};
    for (size_t i = 0; ok && i < content->tensor_count; i++) {
        const StoredTensor *tensor = &content->tensors[i];
        offsets[0] = offsets[1];
        offsets[1] += (int64_t)stored_tensor_bytes(tensor);
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
        ok = cJSON_AddStringToObject(entry, "dtype", DTYPES[tensor->dtype].name) &&
             add_integers(entry, "shape", tensor->shape, tensor->rank) &&
             add_integers(entry, "data_offsets", offsets, 2);
    }
    char *json = ok ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    return json;
}

/* All that comes before the data, with the checksum filled in. */
static bool build_head(Buffer *head, const SafetensorsContent *content, const char *path,
                       Error *error) {
    char *json = header_json(content);
    if (!json)
        return error_out_of_memory(error, path);
    uint64_t size = ROUND_UP(HEADER_START + strlen(json), DATA_ALIGNMENT) - HEADER_START;
    bool fits = size <= SAFETENSORS_MAX_HEADER;
    buffer_append(head, &size, sizeof size);
    if (fits)
        buffer_printf(head, "%-*s", (int)size, json);
    cJSON_free(json);
    if (!fits)
        return error_set(error, "the header of %s would be over the limit of %s. Use fewer blocks.",
                         path, format_bytes(SAFETENSORS_MAX_HEADER).text);
    if (head->failed)
        return error_out_of_memory(error, path);
    uint32_t checksum = store_checksum(head->data, head->size);
    for (size_t i = 0; i < content->tensor_count; i++) {
        const StoredTensor *tensor = &content->tensors[i];
        checksum = crc32c(checksum, tensor->data, stored_tensor_bytes(tensor));
    }
    store_checksum_digits(head->data + CHECKSUM_START, checksum);
    return true;
}

static bool flush(FileWriter *writer, Buffer *pending, Error *error) {
    bool ok = pending->failed ? error_out_of_memory(error, writer->path)
                              : file_writer_append(writer, pending->data, pending->size, error);
    buffer_truncate(pending, 0);
    return ok;
}

/* Most tensors are small vectors, which are gathered in `pending` to spare system calls. */
static bool write_tensors(FileWriter *writer, Buffer *pending, const SafetensorsContent *content,
                          Error *error) {
    for (size_t i = 0; i < content->tensor_count; i++) {
        const StoredTensor *tensor = &content->tensors[i];
        size_t bytes = stored_tensor_bytes(tensor);
        if (pending->size + bytes > GATHER_BYTES && !flush(writer, pending, error))
            return false;
        if (bytes <= GATHER_BYTES)
            buffer_append(pending, tensor->data, bytes);
        else if (!file_writer_append(writer, tensor->data, bytes, error))
            return false;
    }
    return flush(writer, pending, error);
}

bool safetensors_write(const char *path, const SafetensorsContent *content, Error *error) {
    StoredTensor *tensors = in_data_order(content);
    if (!tensors)
        return error_out_of_memory(error, path);
    SafetensorsContent ordered = *content;
    ordered.tensors = tensors;
    Buffer head = {0};
    FileWriter writer = {.fd = -1};
    bool ok = build_head(&head, &ordered, path, error) && file_writer_open(&writer, path, error) &&
              write_tensors(&writer, &head, &ordered, error) &&
              file_writer_commit(&writer, FILE_DURABLE, error);
    file_writer_abandon(&writer);
    buffer_free(&head);
    free(tensors);
    return ok;
}
