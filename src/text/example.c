#include "parxl/text/example.h"

#include "parxl/base/memory.h"
#include "parxl/config/option_table.h"

#include <stdint.h>

static const char REMEDY[] = "Write the records again.";

typedef struct {
    const char *name;
    const int64_t *values;
    size_t count;
} Feature;

typedef struct {
    const RecordCursor *cursor;
    Example *example;
    int id_limit;
} Parser;

/* Reads the feature, under either name, into one of the example's buffers. */
static bool find(const Parser *parser, Feature *feature, int slot, const char *name,
                 const char *other) {
    Buffer *buffer = &parser->example->features[slot];
    bool found = tfrecord_numbers(parser->cursor, name, buffer);
    if (!found && other && (found = tfrecord_numbers(parser->cursor, other, buffer)))
        name = other;
    *feature = (Feature){name, (const void *)buffer->data, buffer->size / sizeof(int64_t)};
    return found;
}

/* With a count of 0 it may have any number of values. */
static bool need(const Parser *parser, Feature *feature, int slot, const char *name,
                 const char *other, size_t count, Error *error) {
    if (!find(parser, feature, slot, name, other))
        return tfrecord_fail(parser->cursor, error,
                             "has no feature \"%s\"%s%s%s with a list of numbers. An encoder reads "
                             "the records of BERT's and ELECTRA's scripts, or else text.",
                             name, other ? " or \"" : "", other ? other : "", other ? "\"" : "");
    if (parser->example->features[slot].failed)
        return error_out_of_memory(error, parser->cursor->path);
    return count == 0 || feature->count == count ||
           tfrecord_fail(parser->cursor, error, "has %zu values in \"%s\", and needs %zu. %s",
                         feature->count, feature->name, count, REMEDY);
}

static bool check_id(const Parser *parser, int64_t id, Error *error) {
    return (id >= 0 && id < parser->id_limit) ||
           tfrecord_fail(parser->cursor, error,
                         "has the id %lld, outside the vocabulary of %d. Use the --vocab_file that "
                         "wrote the records.",
                         (long long)id, parser->id_limit);
}

/* The first `count` values must be a run of `first` and a run of the other bit; either may be
 * empty. *length is that of the first run. */
static bool measure_run(const Parser *parser, const Feature *feature, int count, int first,
                        int *length, Error *error) {
    for (*length = 0; *length < count && feature->values[*length] == first;)
        ++*length;
    for (int at = *length; at < count; at++)
        if (feature->values[at] != !first)
            return tfrecord_fail(
                parser->cursor, error,
                "has %lld at place %d of \"%s\", which must be %ds and then %ds. %s",
                (long long)feature->values[at], at, feature->name, first, !first, REMEDY);
    return true;
}

static bool read_row(const Parser *parser, Error *error) {
    Example *example = parser->example;
    Feature ids, real, segments;
    if (!need(parser, &ids, 0, "input_ids", NULL, 0, error))
        return false;
    if (ids.count < 1 || ids.count > MAX_LENGTH)
        return tfrecord_fail(parser->cursor, error, "has %zu ids, outside 1 to %d. %s", ids.count,
                             MAX_LENGTH, REMEDY);
    example->width = (int)ids.count;
    if (!need(parser, &real, 1, "input_mask", "attention_mask", ids.count, error) ||
        !need(parser, &segments, 2, "segment_ids", "token_type_ids", ids.count, error) ||
        !measure_run(parser, &real, example->width, 1, &example->length, error) ||
        !measure_run(parser, &segments, example->length, 0, &example->second, error))
        return false;
    for (int at = 0; at < example->length; at++) {
        if (!check_id(parser, ids.values[at], error))
            return false;
        buffer_append(&example->ids, &(int32_t){(int32_t)ids.values[at]}, sizeof(int32_t));
    }
    return !example->ids.failed || error_out_of_memory(error, parser->cursor->path);
}

static bool read_masks(const Parser *parser, Error *error) {
    Example *example = parser->example;
    Feature positions, ids, weights;
    example->is_masked = find(parser, &positions, 0, "masked_lm_positions", NULL) ||
                         find(parser, &ids, 1, "masked_lm_ids", NULL);
    if (!example->is_masked)
        return true;
    if (!need(parser, &positions, 0, "masked_lm_positions", NULL, 0, error) ||
        !need(parser, &ids, 1, "masked_lm_ids", NULL, positions.count, error) ||
        !need(parser, &weights, 2, "masked_lm_weights", NULL, positions.count, error))
        return false;
    int32_t *row = (int32_t *)(void *)example->ids.data;
    for (size_t i = 0; i < positions.count; i++) {
        int64_t position = positions.values[i];
        if (weights.values[i] == 0)
            continue;
        if (position < 0 || position >= example->length)
            return tfrecord_fail(parser->cursor, error,
                                 "has the masked position %lld, outside its %d real tokens. %s",
                                 (long long)position, example->length, REMEDY);
        if (!check_id(parser, ids.values[i], error))
            return false;
        if (row[position] < 0)
            return tfrecord_fail(parser->cursor, error, "has the masked position %lld twice. %s",
                                 (long long)position, REMEDY);
        buffer_append(&example->masks, &(StoredMask){(int32_t)position, row[position]},
                      sizeof(StoredMask));
        row[position] = ~(int32_t)ids.values[i]; /* negative until all have been seen */
    }
    for (int at = 0; at < example->length; at++)
        row[at] = row[at] < 0 ? ~row[at] : row[at];
    return !example->masks.failed || error_out_of_memory(error, parser->cursor->path);
}

static bool read_label(const Parser *parser, Error *error) {
    static const char name[] = "next_sentence_labels";
    Feature label;
    parser->example->label = -1;
    if (!find(parser, &label, 0, name, NULL))
        return true;
    if (!need(parser, &label, 0, name, NULL, 1, error))
        return false;
    parser->example->label = label.values[0] != 0;
    return label.values[0] == parser->example->label ||
           tfrecord_fail(parser->cursor, error, "has %lld in \"%s\", which must be 0 or 1. %s",
                         (long long)label.values[0], name, REMEDY);
}

bool example_recognise(const FileMap *file) {
    RecordCursor cursor = {.path = "", .file = *file};
    Buffer ids = {0};
    Error unreadable;
    bool found = file->size > 0 && tfrecord_advance(&cursor, &unreadable) &&
                 tfrecord_numbers(&cursor, "input_ids", &ids);
    buffer_free(&ids);
    return found;
}

bool example_next(RecordCursor *cursor, Example *example, int id_limit, Error *error) {
    const Parser parser = {cursor, example, id_limit};
    buffer_truncate(&example->ids, 0);
    buffer_truncate(&example->masks, 0);
    return tfrecord_advance(cursor, error) && read_row(&parser, error) &&
           read_masks(&parser, error) && read_label(&parser, error);
}

void example_free(Example *example) {
    buffer_free(&example->ids);
    buffer_free(&example->masks);
    for (size_t i = 0; i < COUNT_OF(example->features); i++)
        buffer_free(&example->features[i]);
}
