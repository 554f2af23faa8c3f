#include "parxl/status/json_fields.h"

#include "parxl/status/view.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Deletes the item, which may be NULL. */
static void append_item(Buffer *out, cJSON *item) {
    char *printed = cJSON_PrintUnformatted(item);
    buffer_append(out, printed, printed ? strlen(printed) : 0);
    out->failed |= !printed;
    cJSON_free(printed);
    cJSON_Delete(item);
}

void json_printf(Buffer *out, const char *format, ...) {
    if (out->size && !strchr("{[:\n", out->data[out->size - 1]) && !strchr("}]", *format))
        buffer_append(out, ",", 1);
    va_list values;
    va_start(values, format);
    for (; *format; format++) {
        if (*format != '%') {
            buffer_append(out, *format == '\'' ? "\"" : format, 1);
        } else if (*++format == 's') {
            const char *text = va_arg(values, const char *);
            append_item(out, text ? cJSON_CreateString(text) : cJSON_CreateNull());
        } else if (*format == 'g') {
            double number = va_arg(values, double);
            append_item(out, isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateNull());
        } else {
            int number = va_arg(values, int);
            append_item(out,
                        *format == 'i' ? cJSON_CreateBool(number) : cJSON_CreateNumber(number));
        }
    }
    va_end(values);
}

void fields_write(Buffer *out, const void *source, const Field *fields, size_t count) {
    for (const Field *field = fields; field < fields + count; field++) {
        const void *value = (const char *)source + field->offset;
        if (field->type == FIELD_COUNT)
            json_printf(out, "%s:%g", field->key, (double)*(const int64_t *)value);
        else if (field->type == FIELD_REAL)
            json_printf(out, "%s:%g", field->key, *(const double *)value);
        else if (field->type == FIELD_FLAG)
            json_printf(out, "%s:%i", field->key, *(const bool *)value);
        else
            json_printf(out, "%s:%s", field->key, (const char *)value);
    }
}

void fields_write_mixture(Buffer *out, const float *mixture, int blocks) {
    json_printf(out, "'mixture':[");
    for (int block = 0; block < blocks; block++) {
        json_printf(out, "[");
        /* Further digits would only spell out a float's binary fraction. */
        for (int kind = 0; kind < BRANCH_COUNT; kind++)
            json_printf(out, "%g", round(*mixture++ * 1e8) / 1e8);
        json_printf(out, "]");
    }
    json_printf(out, "]");
}

void fields_write_metrics(Buffer *out, const Metrics *metrics) {
    for (const NamedMetric *at = metrics->items; at < metrics->items + metrics->count; at++)
        if (isfinite(at->value))
            json_printf(out, "%s:%g", at->name, at->value);
}

static void read_field(void *value, const Field *field, const cJSON *item) {
    double number = cJSON_GetNumberValue(item);
    if (field->type == FIELD_COUNT && number >= 0 && number <= 1e15)
        *(int64_t *)value = (int64_t)number;
    else if (field->type == FIELD_REAL && isfinite(number))
        *(double *)value = number;
    else if (field->type == FIELD_FLAG && cJSON_IsBool(item))
        *(bool *)value = cJSON_IsTrue(item);
    else if ((field->type == FIELD_LINE || field->type == FIELD_TEXT) && cJSON_IsString(item))
        view_copy_text(value, field->size, item->valuestring,
                       field->type == FIELD_TEXT ? UTF8_KEEP_LINES : UTF8_ONE_LINE);
}

void fields_read(void *target, const cJSON *object, const Field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        read_field((char *)target + fields[i].offset, &fields[i],
                   cJSON_GetObjectItemCaseSensitive(object, fields[i].key));
}

void fields_drop(cJSON *object, const Field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        cJSON_DeleteItemFromObjectCaseSensitive(object, fields[i].key);
}

Metrics fields_read_metrics(const cJSON *object) {
    Metrics metrics = {0};
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        if (isfinite(cJSON_GetNumberValue(item))) {
            char name[sizeof metrics.items[0].name];
            view_copy_text(name, sizeof name, item->string, UTF8_ONE_LINE);
            metrics_set(&metrics, name, item->valuedouble);
        }
    return metrics;
}

int fields_read_mixture(float mixture[MAX_BLOCKS * BRANCH_COUNT], const cJSON *object) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(object, "mixture");
    int blocks = cJSON_GetArraySize(list);
    if (!cJSON_IsArray(list) || blocks > MAX_BLOCKS)
        return 0;
    for (const cJSON *block = list->child; block; block = block->next) {
        int weights = cJSON_GetArraySize(block);
        if (weights < BRANCHES_SEARCHED || weights > BRANCH_COUNT)
            return 0;
        for (const cJSON *item = block->child; item; item = item->next) {
            double weight = cJSON_GetNumberValue(item);
            if (!(weight >= 0 && weight <= 1))
                return 0;
            *mixture++ = (float)weight;
        }
        /* The file is older than the table's last rows. */
        for (; weights < BRANCH_COUNT; weights++)
            *mixture++ = 0;
    }
    return blocks;
}

const char *fields_read_string(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
    return text ? text : "";
}
