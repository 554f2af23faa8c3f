#include "tensorboard.h"

#include "parxl/base/checksum.h"
#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/plot/plots.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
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

/* Indented, so that nothing in it is taken for Markdown. */
static void add_text(GrowingFile *file, Stamp stamp, const char *tag, const char *text) {
    Buffer value = value_tagged(tag), markdown = {0}, tensor = {0}, metadata = {0}, plugin = {0};
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        buffer_printf(&markdown, "    %.*s\n", (int)length, text);
    }
    put_integer(&tensor, TENSOR_DTYPE, DTYPE_STRING);
    put_string(&tensor, TENSOR_SHAPE, "");
    put_message(&tensor, TENSOR_STRING, &markdown);
    put_message(&value, VALUE_TENSOR, &tensor);
    put_string(&plugin, PLUGIN_NAME, "text");
    put_message(&metadata, METADATA_PLUGIN, &plugin);
    put_message(&value, VALUE_METADATA, &metadata);
    Buffer record = {0};
    put_summary(&record, stamp, &value);
    growing_file_add(file, &record);
}

void tensorboard_log_open(TensorboardLog *tensorboard, const OutputFolder *destination,
                          const int64_t next_step[ROW_KINDS], bool is_fresh,
                          const char *settings_text) {
    double now = clock_wall_seconds();
    for (RowKind kind = 0; kind < ROW_KINDS; kind++) {
        GrowingFile *file = &tensorboard->files[kind];
        char folder[24];
        snprintf(folder, sizeof folder, RUN_EVENTS_FOLDER "/%s", ROW_KIND_NAMES[kind]);
        int64_t highest =
            output_folder_prune(destination, folder, RUN_EVENTS_PATTERN, is_fresh ? -1 : INT64_MAX);
        /* Readers go by name, so the new file must sort last even if the clock was set back. */
        snprintf(file->name, sizeof file->name, "%s/%s", folder,
                 run_file_name(RUN_EVENTS_PATTERN, MAX((int64_t)now, highest + 1)).text);
        tensorboard_start(&file->header, (Stamp){now, next_step[kind]});
        file->is_due = highest >= 0 && !is_fresh;
        tensorboard->next_step[kind] = next_step[kind];
    }
    tensorboard->next_image_step = next_step[ROW_TRAIN];
    add_text(&tensorboard->files[ROW_TRAIN], (Stamp){now, next_step[ROW_TRAIN]}, "settings",
             settings_text);
}

static void add_training(Buffer *records, Stamp stamp, const Row *row, const Status *status) {
    tensorboard_scalar(records, stamp, "lr", row->figures.lr);
    if (status->is_supernet)
        tensorboard_scalar(records, stamp, "tau", row->figures.tau);
    tensorboard_scalar(records, stamp, "grad_norm", row->figures.grad_norm);
    tensorboard_scalar(records, stamp, "tokens_per_second", row->figures.tokens_per_second);
    tensorboard_scalar(records, stamp, "progress/epoch", (double)row->epoch);
    tensorboard_scalar(records, stamp, "progress/overall_progress",
                       (double)row->step / (double)status->total_steps);
    for (int i = 0; status->is_supernet && i < row->blocks * BRANCH_COUNT; i++) {
        char tag[64];
        snprintf(tag, sizeof tag, "mixture/block_%d/%s", i / BRANCH_COUNT + 1,
                 BRANCHES[i % BRANCH_COUNT].name);
        tensorboard_scalar(records, stamp, tag, row->mixture[i]);
    }
}

void tensorboard_log_add_row(TensorboardLog *tensorboard, const Row *row, const Status *status) {
    if (row->step < tensorboard->next_step[row->kind])
        return;
    tensorboard->next_step[row->kind] = row->step + 1;
    Stamp stamp = {clock_wall_seconds(), row->step};
    Buffer records = {0};
    tensorboard_scalar(&records, stamp, "loss", row->figures.loss);
    if (!status->is_encoder)
        tensorboard_scalar(&records, stamp, "perplexity", row->figures.perplexity);
    if (row->kind == ROW_TRAIN)
        add_training(&records, stamp, row, status);
    for (int i = 0; i < row->figures.metrics.count; i++)
        if (isfinite(row->figures.metrics.items[i].value))
            tensorboard_scalar(&records, stamp, row->figures.metrics.items[i].name,
                               row->figures.metrics.items[i].value);
    growing_file_add(&tensorboard->files[row->kind], &records);
}

void tensorboard_log_add_sample(TensorboardLog *tensorboard, int64_t step, const char *text) {
    add_text(&tensorboard->files[ROW_TRAIN], (Stamp){clock_wall_seconds(), step}, "sample", text);
}

void tensorboard_log_add_plot(TensorboardLog *tensorboard, int64_t step, const Buffer *png) {
    if (step < tensorboard->next_image_step)
        return;
    tensorboard->next_image_step = step + 1;
    Buffer record = {0};
    tensorboard_image(&record, (Stamp){clock_wall_seconds(), step}, "mixture_plot", png, PLOT_WIDTH,
                      PLOT_HEIGHT);
    growing_file_add(&tensorboard->files[ROW_TRAIN], &record);
}
