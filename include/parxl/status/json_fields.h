/* Structs to and from JSON objects, by a table of their fields. */
#ifndef PARXL_STATUS_JSON_FIELDS_H
#define PARXL_STATUS_JSON_FIELDS_H

#include "parxl/base/buffer.h"
#include "parxl/base/score.h"
#include "parxl/config/branch.h"
#include "parxl/config/option_table.h"

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    FIELD_COUNT, /* int64_t, from 0 to 1e15 */
    FIELD_REAL,  /* double; null stands for NaN */
    FIELD_FLAG,  /* bool */
    FIELD_LINE,  /* char[], made safe when read */
    FIELD_TEXT   /* the same, with newlines */
} FieldType;

typedef struct {
    const char *key;
    FieldType type;
    size_t offset, size;
} Field;

#define FIELD(type, Struct, key, member)                                                           \
    { key, FIELD_##type, offsetof(Struct, member), sizeof(((Struct *)0)->member) }

/* The writers return false if memory is short, as they do for a NULL object. */
bool fields_write(cJSON *object, const void *source, const Field *fields, size_t count);
bool fields_write_mixture(cJSON *object, const float *mixture, int blocks);
/* Each finite one under its name, unless the object has that key. */
bool fields_write_metrics(cJSON *object, const Metrics *metrics);
/* Takes over the item, which may be NULL, also where it fails. `key` is NULL for a list. */
bool fields_add(cJSON *parent, const char *key, cJSON *item);
/* Appends the object as one line, and frees it. `text` fails unless the object `is_whole`. */
void fields_print(Buffer *text, cJSON *object, bool is_whole);

/* A value that is missing, of another type or out of range leaves its field as it was. */
void fields_read(void *target, const cJSON *object, const Field *fields, size_t count);
/* Returns the number of blocks: 0 unless each has BRANCH_COUNT weights in [0, 1]. */
int fields_read_mixture(float mixture[MAX_BLOCKS * BRANCH_COUNT], const cJSON *object);
/* Removes the fields' keys from the object. */
void fields_drop(cJSON *object, const Field *fields, size_t count);
/* Every number in the object. */
Metrics fields_read_metrics(const cJSON *object);
/* Never NULL. */
const char *fields_read_string(const cJSON *object, const char *key);

#endif
