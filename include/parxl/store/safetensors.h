/* Our files of tensors: plain safetensors, with a format version and a checksum over all the rest.
 * docs/checkpoints.md gives the layout. */
#ifndef PARXL_STORE_SAFETENSORS_H
#define PARXL_STORE_SAFETENSORS_H

#include "parxl/base/file.h"

enum {
    SAFETENSORS_FORMAT_VERSION = 3, /* which is written; the earlier ones are read too */
    SAFETENSORS_MAX_RANK = 8,
    SAFETENSORS_MAX_HEADER = 16000000, /* bytes of JSON */
};

typedef enum { DTYPE_F32, DTYPE_I32, DTYPE_I64, DTYPE_U8, DTYPE_F64, DTYPE_COUNT } Dtype;

typedef struct {
    const char *name;
    Dtype dtype;
    int rank; /* 0 for a scalar */
    int64_t shape[SAFETENSORS_MAX_RANK];
    const void *data; /* row-major; aligned for its type in an open file */
} StoredTensor;

/* Both are UTF-8; other bytes belong in a U8 tensor. */
typedef struct {
    const char *key, *value;
} MetadataEntry;

/* All borrowed. Names and keys are distinct; `checksum` and `format_version` are added. */
typedef struct {
    const StoredTensor *tensors;
    size_t tensor_count;
    const MetadataEntry *metadata;
    size_t metadata_count;
} SafetensorsContent;

/* Replaces `path` durably, straight from the tensors' memory. The same content gives the same
 * bytes. After a failure the old file is whole. */
bool safetensors_write(const char *path, const SafetensorsContent *content, Error *error);

/* A checked file. What it hands out lives until safetensors_close(). It may be moved by value. */
typedef struct {
    char path[PATH_SIZE];
    int format_version;
    StoredTensor *tensors; /* in the order of their names */
    size_t tensor_count;
    FileMap map;
    struct cJSON *header;
} SafetensorsFile;

/* Maps the file and checks every byte. The error is ERROR_DAMAGED, ERROR_TOO_NEW for a sound file
 * of a later version, or ERROR_FAILED for one that cannot be read or that another program wrote. */
bool safetensors_open(SafetensorsFile *file, const char *path, Error *error);
/* Safe on a zeroed file, after a failed open, and twice. */
void safetensors_close(SafetensorsFile *file);

/* NULL if there is none. */
const char *safetensors_metadata(const SafetensorsFile *file, const char *key);
const StoredTensor *safetensors_find(const SafetensorsFile *file, const char *name);

enum { ANY_LENGTH = -1 };

/* The tensor with the name, dtype and shape of `wanted`, whose data is ignored and whose shape may
 * hold ANY_LENGTH. Else NULL, with an ERROR_DAMAGED that gives both shapes. */
const StoredTensor *safetensors_require(const SafetensorsFile *file, const StoredTensor *wanted,
                                        Error *error);

size_t stored_tensor_elements(const StoredTensor *tensor);
size_t stored_tensor_bytes(const StoredTensor *tensor);

#endif
