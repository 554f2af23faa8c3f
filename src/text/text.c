#include "parxl/text/text.h"

#include "decode.h"
#include "lines.h"
#include "parxl/base/format.h"
#include "parxl/text/source_files.h"
#include "unpack.h"

typedef struct {
    const char *label;
    Buffer *content;
    size_t loaded, limit;
} Loader;

static bool take_loaded(void *context, const char *text, size_t size, Error *error) {
    Loader *loader = context;
    loader->loaded += size;
    if (loader->loaded > loader->limit)
        return error_set(error, "%s holds more text than the limit of %s. Is it the right file?",
                         loader->label, format_bytes((double)loader->limit).text);
    buffer_append(loader->content, text, size);
    return !loader->content->failed || error_out_of_memory(error, loader->label);
}

static bool load_unpacked(void *loader, Input *input, Error *error) {
    const char *encoding;
    return decode_input(input, (TextSink){take_loaded, loader}, &encoding, error);
}

static bool load_stored(void *loader, Input *input, Error *error) {
    if (!input_peek(input, error))
        return false;
    return packing_of(input) == PACKING_GZIP
               ? unpack_stream(input, PACKING_GZIP, (InputSink){load_unpacked, loader}, error)
               : load_unpacked(loader, input, error);
}

bool text_load(Buffer *content, const char *path, size_t limit, Error *error) {
    Loader loader = {.label = input_label(path), .content = content, .limit = limit};
    return input_from_file(path, &(Reading){.encoding = ""}, (InputSink){load_stored, &loader},
                           error);
}

typedef struct {
    Reading reading;
    TextUnit unit;
    ItemSink sink;
    Lines lines;
} Stream;

static bool take_line(void *context, const char *text, size_t size, Error *error) {
    const Stream *stream = context;
    const TextItem item = {text, size, stream->lines.number, stream->reading.record};
    return stream->sink.take(stream->sink.context, &item, error);
}

static bool take_piece(void *context, const char *text, size_t size, Error *error) {
    Stream *stream = context;
    if (stream->unit == TEXT_LINES || stream->reading.record == 0)
        return lines_take(&stream->lines, text, size, error);
    const TextItem item = {text, size - 1, stream->lines.number + 1, stream->reading.record};
    for (size_t at = 0; at < size; at++)
        stream->lines.number += text[at] == '\n';
    return stream->sink.take(stream->sink.context, &item, error);
}

static bool pause_stream(void *context, Error *error) {
    const ItemSink *sink = &((const Stream *)context)->sink;
    return !sink->pause || sink->pause(sink->context, error);
}

bool text_read_items(const char *path, const Settings *flags, TextUnit unit, ItemSink sink,
                     const Progress *progress, Error *error) {
    Source source = {0};
    Stream stream = {.unit = unit, .sink = sink};
    Reading *reading = &stream.reading;
    stream.lines = (Lines){.label = source.label, .sink = {take_line, &stream}};
    bool ok = reading_start(reading, flags, progress, error);
    reading->label_field = NULL;
    ok = ok && source_find(&source, path, SPLIT_VALID, reading, error);
    reading->pause = pause_stream;
    reading->context = &stream;
    if (ok && source.is_records)
        ok = error_set(error, "%s holds TFRecords, which have no lines. Name a text.", path);
    ok = ok && source_read_text(&source, reading, (TextSink){take_piece, &stream}, error);
    ok = lines_finish(&stream.lines, ok, error);
    if (ok && stream.lines.number == 0)
        ok = source_fail_empty(&source, error);
    if (ok)
        reading_warn(reading);
    source_free(&source);
    return ok;
}
