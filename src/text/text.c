#include "parxl/text/text.h"

#include "decode.h"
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
