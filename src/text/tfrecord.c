#include "parxl/text/tfrecord.h"

#include "parxl/base/checksum.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/option_table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LENGTH_SIZE = 8, CRC_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + CRC_SIZE };
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { DTYPE_INT32 = 3, DTYPE_INT64 = 9 };

/* The field numbers of TensorFlow's messages. */
enum {
    EXAMPLE_FEATURES = 1,
    FEATURES_ENTRY = 1,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    FEATURE_BYTES_LIST = 1,
    FEATURE_FLOAT_LIST = 2,
    FEATURE_INT64_LIST = 3,
    LIST_VALUE = 1,
    TENSOR_DTYPE = 1,
    TENSOR_SHAPE = 2,
    TENSOR_CONTENT = 4,
    SHAPE_DIM = 2,
    DIM_SIZE = 1,
};

/* The unread part of a protobuf message. A field that is missing or malformed has at == NULL. */
typedef struct {
    const unsigned char *at;
    size_t size;
} Message;

static uint64_t little_endian(const unsigned char *bytes, int size) {
    uint64_t value = 0;
    for (int i = size - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return value;
}

static bool take_varint(Message *message, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && message->size > 0; shift += 7) {
        unsigned byte = *message->at++;
        message->size--;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Moves past the next field with this number and wire type, and returns its bytes. */
static Message take_field(Message *message, uint64_t number, uint64_t wire) {
    for (uint64_t key; take_varint(message, &key);) {
        uint64_t type = key & 7, size = type == WIRE_FIXED64 ? 8 : 4;
        if (type == WIRE_VARINT) {
            Message after = *message;
            if (!take_varint(&after, &size))
                break;
            size = message->size - after.size;
        } else if (type == WIRE_BYTES ? !take_varint(message, &size)
                                      : type != WIRE_FIXED64 && type != WIRE_FIXED32) {
            break;
        }
        if (size > message->size)
            break;
        Message field = {message->at, (size_t)size};
        message->at += size;
        message->size -= (size_t)size;
        if (key >> 3 == number && type == wire)
            return field;
    }
    message->size = 0;
    return (Message){0};
}

static Message child(Message message, uint64_t number) {
    return take_field(&message, number, WIRE_BYTES);
}

static uint64_t integer(Message message, uint64_t number) {
    Message field = take_field(&message, number, WIRE_VARINT);
    uint64_t value;
    return take_varint(&field, &value) ? value : 0;
}

static Message find_feature(const RecordCursor *cursor, const char *name) {
    Message example = {cursor->file.data + cursor->start + HEADER_SIZE,
                       cursor->end - cursor->start - HEADER_SIZE - CRC_SIZE};
    Message features = child(example, EXAMPLE_FEATURES);
    for (Message entry; (entry = take_field(&features, FEATURES_ENTRY, WIRE_BYTES)).at;) {
        Message key = child(entry, ENTRY_KEY);
        if (key.at && key.size == strlen(name) && memcmp(key.at, name, key.size) == 0)
            return child(entry, ENTRY_VALUE);
    }
    return (Message){0};
}

static bool append_numbers(Buffer *values, Message numbers, bool are_floats) {
    for (uint64_t value; numbers.size > 0; buffer_append(values, &value, sizeof value)) {
        if (are_floats ? numbers.size < sizeof(float) : !take_varint(&numbers, &value))
            return false;
        if (are_floats) {
            value = (little_endian(numbers.at, sizeof(float)) & INT32_MAX) != 0;
            numbers = (Message){numbers.at + sizeof(float), numbers.size - sizeof(float)};
        }
    }
    return true;
}

/* Replaces `values` by a feature's numbers, as int64_t; a float is 1 unless it is 0. A writer may
 * pack them into one field, or give each its own. False if the record has no such list. */
static bool tfrecord_numbers(const RecordCursor *cursor, const char *name, Buffer *values) {
    Message feature = find_feature(cursor, name), floats = child(feature, FEATURE_FLOAT_LIST);
    Message list = floats.at ? floats : child(feature, FEATURE_INT64_LIST);
    uint64_t wire = child(list, LIST_VALUE).at ? WIRE_BYTES
                    : floats.at                ? WIRE_FIXED32
                                               : WIRE_VARINT;
    bool ok = list.at != NULL;
    buffer_truncate(values, 0);
    for (Message numbers; ok && (numbers = take_field(&list, LIST_VALUE, wire)).at;)
        ok = append_numbers(values, numbers, floats.at != NULL);
    return ok;
}

static bool parse_record(const RecordCursor *cursor, Record *record, Error *error) {
    if (find_feature(cursor, "input_ids").at && !find_feature(cursor, "batch").at)
        return tfrecord_fail(cursor, error,
                             "is a row for an encoder, as BERT's and ELECTRA's scripts write them. "
                             "Train on it with --objective=mlm or electra, and --vocab_file.");
    Message tensor = child(child(find_feature(cursor, "batch"), FEATURE_BYTES_LIST), LIST_VALUE);
    Message shape = child(tensor, TENSOR_SHAPE);
    Message content = child(tensor, TENSOR_CONTENT);
    uint64_t dtype = integer(tensor, TENSOR_DTYPE);
    uint64_t rows = integer(take_field(&shape, SHAPE_DIM, WIRE_BYTES), DIM_SIZE);
    uint64_t width = integer(take_field(&shape, SHAPE_DIM, WIRE_BYTES), DIM_SIZE);
    if (!content.at || child(shape, SHAPE_DIM).at || (dtype != DTYPE_INT32 && dtype != DTYPE_INT64))
        return tfrecord_fail(cursor, error,
                             "has no feature \"batch\" with a matrix of integers. parxl reads the "
                             "records of the original script; give it the text instead.");
    if (rows < 1 || rows > MAX_ROWS || width < 2 || width > MAX_LENGTH + 1)
        return tfrecord_fail(cursor, error,
                             "has the shape %llu x %llu, outside 1 to %d rows of 2 to %d ids. "
                             "Write the records again.",
                             (unsigned long long)rows, (unsigned long long)width, MAX_ROWS,
                             MAX_LENGTH + 1);
    *record = (Record){(int)rows, (int)width, content.at, dtype == DTYPE_INT32 ? 4 : 8};
    if (content.size != rows * width * (uint64_t)record->id_size)
        return tfrecord_fail(cursor, error,
                             "holds %zu bytes of ids, which do not fill its shape of %d x %d. "
                             "Write the records again.",
                             content.size, record->rows, record->width);
    return true;
}

static bool has_crc(const unsigned char *bytes, size_t size) {
    return crc32c_masked(bytes, size) == little_endian(bytes + size, CRC_SIZE);
}

/* Steps to the next record, of any kind, and checks its CRCs. */
static bool tfrecord_advance(RecordCursor *cursor, Error *error) {
    static const char remedy[] = "Copy or write the file again.";
    cursor->start = cursor->end;
    cursor->number++;
    const unsigned char *header = cursor->file.data + cursor->start;
    size_t left = cursor->file.size - cursor->start;
    if (left < HEADER_SIZE)
        return tfrecord_fail(cursor, error, "is truncated. %s", remedy);
    if (!has_crc(header, LENGTH_SIZE))
        return tfrecord_fail(cursor, error,
                             "has a wrong CRC for its length, so the file is "
                             "damaged, compressed or no TFRecord file. %s",
                             remedy);
    uint64_t length = little_endian(header, LENGTH_SIZE);
    if (length > TFRECORD_MAX_SIZE)
        return tfrecord_fail(cursor, error, "is larger than the limit of %s. Use smaller batches.",
                             format_bytes(TFRECORD_MAX_SIZE).text);
    if (left < HEADER_SIZE + length + CRC_SIZE)
        return tfrecord_fail(cursor, error, "is truncated. %s", remedy);
    Message example = {header + HEADER_SIZE, (size_t)length};
    if (!has_crc(example.at, example.size))
        return tfrecord_fail(cursor, error, "has a wrong CRC. %s", remedy);
    cursor->end += HEADER_SIZE + example.size + CRC_SIZE;
    return true;
}

bool tfrecord_next(RecordCursor *cursor, Record *record, Error *error) {
    return tfrecord_advance(cursor, error) && parse_record(cursor, record, error);
}

int64_t record_id(const Record *record, size_t index) {
    uint64_t bits = little_endian(record->ids + index * (size_t)record->id_size, record->id_size);
    return record->id_size == 4 ? (int32_t)bits : (int64_t)bits;
}

bool tfrecord_fail(const RecordCursor *cursor, Error *error, const char *problem, ...) {
    va_list arguments;
    va_start(arguments, problem);
    vsnprintf(error->message, sizeof error->message, problem, arguments);
    va_end(arguments);
    return error_set_kind(error, ERROR_DAMAGED, "%s: record %s, at byte %s, %s", cursor->path,
                          format_count(cursor->number).text,
                          format_count((int64_t)cursor->start).text, error->message);
}

bool tfrecord_has_name(const char *path) {
    return strstr(path_name(path), ".tfrecord") != NULL;
}

bool tfrecord_recognise(const char *path) {
    FileMap file;
    Error unreadable; /* reading it as text reports that */
    if (!file_map(&file, path, &unreadable) || file.size == 0)
        return false;
    bool found = (file.size >= HEADER_SIZE && has_crc(file.data, LENGTH_SIZE)) ||
                 (tfrecord_has_name(path) && memchr(file.data, 0, MIN(file.size, HEADER_SIZE)));
    file_unmap(&file);
    return found;
}

/* An encoder's rows */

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
