#include "parxl/text/text.h"

#include "decode.h"
#include "document.h"
#include "lines.h"
#include "parxl/base/format.h"
#include "parxl/text/source_files.h"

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

bool text_load(Buffer *content, const char *path, size_t limit, Error *error) {
    Loader loader = {.label = input_label(path), .content = content, .limit = limit};
    Reading reading = {0};
    return decode_file(path, (TextSink){take_loaded, &loader}, &reading, error);
}

typedef struct {
    TextSink sink;
    bool ends_line, starts_file;
} Joiner;

static bool take_joined(void *context, const char *text, size_t size, Error *error) {
    Joiner *joiner = context;
    TextSink sink = joiner->sink;
    if (joiner->starts_file && !joiner->ends_line && !sink.take(sink.context, "\n", 1, error))
        return false;
    joiner->starts_file = false;
    joiner->ends_line = text[size - 1] == '\n';
    return sink.take(sink.context, text, size, error);
}

bool source_read_text(const Source *source, TextSink sink, const Progress *progress, Error *error) {
    Reading reading = {
        .progress = progress, .total = source->bytes, .has_many_files = source->count > 1};
    Joiner joiner = {.sink = sink, .ends_line = true};
    for (const char *path = NULL; (path = source_next(source, path));) {
        joiner.starts_file = true;
        if (document_read(path, (TextSink){take_joined, &joiner}, &reading, error))
            continue;
        if (!reading.met_binary || !reading.has_many_files)
            return false;
        if (reading_may_notice(&reading))
            progress_notice(progress, NOTICE_INFO, "skipped %s, which is not text", path);
    }
    return true;
}

bool source_fail_empty(const Source *source, Error *error) {
    if (source->is_folder && source->count != 1)
        return error_set(error,
                         "%s holds no text: it is empty, or its files are empty, binary, or JSON "
                         "without \"text\" lines. Name a folder of text files.",
                         source->label);
    return error_set(error, "%s is empty. Give a text that has something in it.", source->label);
}

bool text_read_lines(const char *path, TextSink sink, const Progress *progress, Error *error) {
    Source source = {0};
    Lines lines = {.label = source.label, .sink = sink};
    bool ok = source_find(&source, path, SPLIT_VALID, progress, error);
    if (ok && source.is_records)
        ok = error_set(error, "%s holds TFRecords, which have no lines. Name a text.", path);
    ok = ok && source_read_text(&source, (TextSink){lines_take, &lines}, progress, error);
    ok = lines_finish(&lines, ok, error);
    if (ok && lines.number == 0)
        ok = source_fail_empty(&source, error);
    source_free(&source);
    return ok;
}
