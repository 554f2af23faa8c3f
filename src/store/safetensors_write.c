/* Wider types come first in the data. The format allows no padding between tensors, and this order
 * needs none to keep each one aligned. */
#include "parxl/store/safetensors.h"

#include "parxl/base/checksum.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "safetensors_format.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
