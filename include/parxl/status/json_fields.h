/* JSON from a format, and structs to and from JSON objects by a table of their fields. */
#ifndef PARXL_STATUS_JSON_FIELDS_H
#define PARXL_STATUS_JSON_FIELDS_H

#include "parxl/base/buffer.h"
#include "parxl/base/score.h"
#include "parxl/config/branch.h"
#include "parxl/config/option_table.h"

#include <cJSON.h>

/* Appends JSON, after a comma if it follows a value. In the format ' stands for ", %s gives a
 * string, %g a double, %d an int and %i a bool. NULL, and a double that is not finite, give null.
 */
void json_printf(Buffer *out, const char *format, ...) PRINTF_LIKE(2);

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

/* These add to an object that is open. */
void fields_write(Buffer *out, const void *source, const Field *fields, size_t count);
void fields_write_mixture(Buffer *out, const float *mixture, int blocks);
/* Each finite one under its name. */
void fields_write_metrics(Buffer *out, const Metrics *metrics);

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
