#include "parxl/text/text.h"

#include "parxl/base/format.h"
#include "parxl/base/utf8.h"
#include "parxl/text/source_files.h"
#include "records.h"

#include <string.h>

enum { MAX_LINE_SIZE = 200 * 1000 * 1000 };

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

static bool load_decoded(void *loader, Input *input, Error *error) {
    const char *encoding;
    return decode_input(input, (TextSink){take_loaded, loader}, &encoding, error);
}

bool text_load(Buffer *content, const char *path, size_t limit, Error *error) {
    Loader loader = {.label = input_label(path), .content = content, .limit = limit};
    return input_from_file(path, &(Reading){.encoding = ""}, (InputSink){load_decoded, &loader},
                           error);
}

typedef struct {
    Reading reading;
    Source source;
    TextUnit unit;
    ItemSink sink;
    int64_t lines; /* so far */
    Buffer unfinished;
} Stream;

static bool take_line(Stream *stream, Error *error) {
    Buffer *line = &stream->unfinished;
    const TextItem item = {buffer_text(line), line->size, ++stream->lines, stream->reading.record,
                           NULL};
    bool ok = stream->sink.take(stream->sink.context, &item, error);
    buffer_truncate(line, 0);
    return ok;
}

static bool take_lines(Stream *stream, const char *text, const char *end, Error *error) {
    for (const char *newline = text; newline; text = newline ? newline + 1 : end) {
        newline = memchr(text, '\n', (size_t)(end - text));
        size_t size = (size_t)((newline ? newline : end) - text);
        if (stream->unfinished.size + size > MAX_LINE_SIZE)
            return error_set(error, "%s, line %s, is longer than the limit of %s. Split it.",
                             stream->source.label, format_count(stream->lines + 1).text,
                             format_bytes(MAX_LINE_SIZE).text);
        buffer_append(&stream->unfinished, text, size);
        if (stream->unfinished.failed)
            return error_out_of_memory(error, stream->source.label);
        if (newline && !take_line(stream, error))
            return false;
    }
    return true;
}

static bool take_piece(void *context, const char *text, size_t size, Error *error) {
    Stream *stream = context;
    if (stream->unit == TEXT_LINES || stream->reading.record == 0)
        return take_lines(stream, text, text + size, error);
    const TextItem item = {text, size - 1, stream->lines + 1, stream->reading.record,
                           stream->reading.whole_file};
    stream->lines += utf8_count(text, size, '\n');
    return stream->sink.take(stream->sink.context, &item, error);
}

static bool pause_stream(void *context, Error *error) {
    const ItemSink *sink = &((const Stream *)context)->sink;
    return !sink->pause || sink->pause(sink->context, error);
}

bool text_read_items(const char *path, const Settings *flags, TextUnit unit, ItemSink sink,
                     const Progress *progress, Error *error) {
    Stream stream = {.unit = unit, .sink = sink};
    Source *source = &stream.source;
    Reading *reading = &stream.reading;
    bool ok = reading_start(reading, flags, progress, error);
    reading->label_field = NULL;
    reading->needs_fields = settings_is_given(flags, OPTION_text_field) && flags->text_field[0];
    reading->takes_tables = reading->keeps_empty = unit == TEXT_RECORDS;
    ok = ok && source_find(source, path, SPLIT_VALID, reading, error);
    /* As a classifier learns from a folder. An archive of one file is only that file, packed. */
    reading->takes_files = reading->keeps_empty && reading->marks_fields &&
                           !reading->needs_fields && source->is_folder &&
                           !(source->is_archive && source->count == 1);
    reading->pause = pause_stream;
    reading->context = &stream;
    if (ok && source->is_records)
        ok = error_set(error, "%s holds TFRecords, which have no lines. Name a text.", path);
    ok = ok && source_read_text(source, reading, (TextSink){take_piece, &stream}, error) &&
         (stream.unfinished.size == 0 || take_line(&stream, error)) &&
         (stream.lines > 0 || source_fail_empty(source, error));
    if (ok)
        reading_warn(reading);
    buffer_free(&stream.unfinished);
    source_free(source);
    return ok;
}
