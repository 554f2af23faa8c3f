#include "tensorboard_events.h"

#include "parxl/base/checksum.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef enum { WIRE_VARINT = 0, WIRE_DOUBLE = 1, WIRE_BYTES = 2, WIRE_FLOAT = 5 } Wire;

/* Field numbers and constants of TensorFlow's event.proto, summary.proto and tensor.proto. */
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum { SESSION_STATUS = 1, SESSION_START = 1, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SCALAR = 2, VALUE_IMAGE = 4, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { IMAGE_HEIGHT = 1, IMAGE_WIDTH = 2, IMAGE_COLORSPACE = 3, IMAGE_PNG = 4, COLORSPACE_RGB = 3 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_STRING = 8, DTYPE_STRING = 7 };

static void put_little_endian(Buffer *out, uint64_t value, int size) {
    for (int i = 0; i < size; i++, value >>= 8)
        buffer_append(out, &(unsigned char){value & 0xFF}, 1);
}

static void put_varint(Buffer *out, uint64_t value) {
    for (; value > 0x7F; value >>= 7)
        put_little_endian(out, value | 0x80, 1);
    put_little_endian(out, value, 1);
}

static void put_key(Buffer *out, int field, Wire wire) {
    put_varint(out, (uint64_t)field << 3 | wire);
}

static void put_integer(Buffer *out, int field, int64_t value) {
    put_key(out, field, WIRE_VARINT);
    put_varint(out, (uint64_t)value);
}

static void put_bytes(Buffer *out, int field, const void *bytes, size_t size) {
    put_key(out, field, WIRE_BYTES);
    put_varint(out, size);
    buffer_append(out, bytes, size);
}

static void put_string(Buffer *out, int field, const char *text) {
    put_bytes(out, field, text, strlen(text));
}

/* Frees the message. */
static void put_message(Buffer *out, int field, Buffer *message) {
    put_bytes(out, field, message->data, message->size);
    out->failed |= message->failed;
    buffer_free(message);
}

/* One framed record. Frees the content. */
static void put_event(Buffer *file, Stamp stamp, int field, Buffer *content) {
    Buffer event = {0}, length = {0};
    uint64_t time_bits;
    memcpy(&time_bits, &stamp.time, sizeof time_bits);
    put_key(&event, EVENT_TIME, WIRE_DOUBLE);
    put_little_endian(&event, time_bits, 8);
    if (stamp.step != 0)
        put_integer(&event, EVENT_STEP, stamp.step);
    put_message(&event, field, content);
    put_little_endian(&length, event.size, 8);

    Buffer *parts[] = {&length, &event};
    for (int i = 0; i < 2; i++) {
        buffer_append(file, parts[i]->data, parts[i]->size);
        put_little_endian(file, crc32c_masked(buffer_text(parts[i]), parts[i]->size), 4);
        file->failed |= parts[i]->failed;
        buffer_free(parts[i]);
    }
}

static Buffer value_tagged(const char *tag) {
    Buffer value = {0};
    put_string(&value, VALUE_TAG, tag);
    return value;
}

/* Frees the value. */
static void put_summary(Buffer *file, Stamp stamp, Buffer *value) {
    Buffer summary = {0};
    put_message(&summary, SUMMARY_VALUE, value);
    put_event(file, stamp, EVENT_SUMMARY, &summary);
}

void tensorboard_start(Buffer *file, Stamp stamp) {
    Buffer version = {0}, session = {0};
    buffer_printf(&version, "brain.Event:2");
    put_event(file, (Stamp){stamp.time, 0}, EVENT_VERSION, &version);
    put_integer(&session, SESSION_STATUS, SESSION_START);
    put_event(file, stamp, EVENT_SESSION, &session);
}

void tensorboard_scalar(Buffer *file, Stamp stamp, const char *tag, double value) {
    float single = (float)(fabs(value) > FLT_MAX ? copysign(INFINITY, value) : value);
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    Buffer scalar = value_tagged(tag);
    put_key(&scalar, VALUE_SCALAR, WIRE_FLOAT);
    put_little_endian(&scalar, bits, 4);
    put_summary(file, stamp, &scalar);
}

void tensorboard_image(Buffer *file, Stamp stamp, const char *tag, const Buffer *png, int width,
                       int height) {
    Buffer value = value_tagged(tag), image = {.failed = png->failed};
    put_integer(&image, IMAGE_HEIGHT, height);
    put_integer(&image, IMAGE_WIDTH, width);
    put_integer(&image, IMAGE_COLORSPACE, COLORSPACE_RGB);
    put_bytes(&image, IMAGE_PNG, png->data, png->size);
    put_message(&value, VALUE_IMAGE, &image);
    put_summary(file, stamp, &value);
}

void tensorboard_text(Buffer *file, Stamp stamp, const char *tag, const char *markdown) {
    Buffer value = value_tagged(tag), tensor = {0}, metadata = {0}, plugin = {0};
    put_integer(&tensor, TENSOR_DTYPE, DTYPE_STRING);
    put_string(&tensor, TENSOR_SHAPE, "");
    put_string(&tensor, TENSOR_STRING, markdown);
    put_message(&value, VALUE_TENSOR, &tensor);
    put_string(&plugin, PLUGIN_NAME, "text");
    put_message(&metadata, METADATA_PLUGIN, &plugin);
    put_message(&value, VALUE_METADATA, &metadata);
    put_summary(file, stamp, &value);
}
