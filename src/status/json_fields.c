#include "parxl/status/json_fields.h"

#include "parxl/status/view.h"

#include <math.h>
#include <stdint.h>

static bool write_field(cJSON *object, const Field *field, const void *value) {
    switch (field->type) {
    case FIELD_COUNT:
        return cJSON_AddNumberToObject(object, field->key, (double)*(const int64_t *)value);
    case FIELD_REAL:
        return isfinite(*(const double *)value)
                   ? cJSON_AddNumberToObject(object, field->key, *(const double *)value)
                   : cJSON_AddNullToObject(object, field->key);
    case FIELD_FLAG:
        return cJSON_AddBoolToObject(object, field->key, *(const bool *)value);
    default:
        return cJSON_AddStringToObject(object, field->key, value);
    }
}

bool fields_write(cJSON *object, const void *source, const Field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!write_field(object, &fields[i], (const char *)source + fields[i].offset))
            return false;
    return true;
}

bool fields_write_mixture(cJSON *object, const float *mixture, int blocks) {
    cJSON *list = cJSON_AddArrayToObject(object, "mixture");
    for (int block = 0; list && block < blocks; block++) {
        double weights[BRANCH_COUNT];
        /* Further digits would only spell out a float's binary fraction. */
        for (int kind = 0; kind < BRANCH_COUNT; kind++)
            weights[kind] = round(*mixture++ * 1e8) / 1e8;
        if (!cJSON_AddItemToArray(list, cJSON_CreateDoubleArray(weights, BRANCH_COUNT)))
            return false;
    }
    return list;
}

bool fields_write_metrics(cJSON *object, const Metrics *metrics) {
    for (const NamedMetric *at = metrics->items; at < metrics->items + metrics->count; at++)
        if (isfinite(at->value) && !cJSON_GetObjectItemCaseSensitive(object, at->name) &&
            !cJSON_AddNumberToObject(object, at->name, at->value))
            return false;
    return object;
}

bool fields_add(cJSON *parent, const char *key, cJSON *item) {
    bool ok = key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item);
    if (!ok)
        cJSON_Delete(item);
    return ok;
}

void fields_print(Buffer *text, cJSON *object, bool is_whole) {
    char *printed = is_whole ? cJSON_PrintUnformatted(object) : NULL;
    if (printed)
        buffer_printf(text, "%s\n", printed);
    else
        text->failed = true;
    cJSON_free(printed);
    cJSON_Delete(object);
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
