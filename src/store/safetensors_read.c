/* Opens a file and decides what it is. Nothing in one of ours is believed, not even its version,
 * before the checksum is right. */
#include "parxl/store/safetensors.h"

#include "parxl/base/format.h"
#include "safetensors_format.h"

#include <cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
