#include "content.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/spool.h"
#include "parxl/tokenizer/row.h"
#include "prepared.h"

#include <string.h>

typedef struct {
    Content *content;
    Spool spool, documents;
    int id_limit;
    const Source *source;
    Reading *reading;
    bool is_inside_line, is_inside_file, owes_blank_line;
    Buffer line;
    Example example;
} Reader;

static bool start_document(Reader *reader, Error *error) {
    Document document = {reader->spool.size, reader->reading->record > 0};
    reader->is_inside_file = true;
    return spool_append(&reader->documents, &document, sizeof document, error);
}

static bool take_label(Content *content, const char *name, const char *origin, Error *error) {
    int32_t label = labels_add(&content->label_names, name, origin, error);
    if (label < 0)
        return false;
    if ((size_t)label == content->label_counts.size / sizeof(int64_t))
        buffer_append(&content->label_counts, &(int64_t){0}, sizeof(int64_t));
    buffer_append(&content->labels, &label, sizeof label);
    if (content->labels.failed || content->label_counts.failed)
        return error_out_of_memory(error, "the labels");
    ((int64_t *)(void *)content->label_counts.data)[label]++;
    return true;
}

/* The space in front lets a tokenizer learn a field's first word as it will meet it. */
static bool take_row(Reader *reader, const char *text, size_t size, Error *error) {
    const Reading *reading = reader->reading;
    Buffer *line = &reader->line;
    while (size > 0 && row_is_space(text[size - 1]))
        size--;
    while (size > 0 && row_is_space(*text))
        text++, size--;
    if (size == 0)
        return true;
    buffer_truncate(line, 0);
    buffer_append(line, " ", 1);
    for (const char *mark; (mark = memchr(text, FIELD_MARK, size)); text = mark + 1) {
        buffer_printf(line, "%.*s %c ", (int)(mark - text), text, FIELD_MARK);
        size -= (size_t)(mark + 1 - text);
    }
    buffer_append(line, text, size);
    for (char *at = line->data; !line->failed && (at = strchr(at, '\n'));)
        *at = ' ';
    buffer_append(line, "\n\n", 2);
    return (!line->failed || error_out_of_memory(error, "a record")) &&
           (!reading->label_field ||
            take_label(reader->content, reading->label, reader->source->label, error)) &&
           start_document(reader, error) &&
           spool_append(&reader->spool, line->data, line->size, error);
}

static bool take_text(void *context, const char *text, size_t size, Error *error) {
    Reader *reader = context;
    bool is_record = reader->reading->record > 0;
    /* The newline that a file lacked comes after its report, and is still part of it. */
    bool starts = !reader->is_inside_line && (is_record || !reader->is_inside_file);
    reader->is_inside_line = text[size - 1] != '\n';
    if (reader->owes_blank_line && !spool_append(&reader->spool, "\n", 1, error))
        return false;
    reader->owes_blank_line = false;
    if (reader->content->is_for_rows && is_record)
        return take_row(reader, text, size, error);
    return (!starts || start_document(reader, error)) &&
           spool_append(&reader->spool, text, size, error);
}

static void note_file(void *context, const FileReport *file) {
    Reader *reader = context;
    const char *name =
        reader->source->is_folder ? file->path + reader->source->root_size : path_name(file->path);
    if (file->omission == OMIT_NOTHING)
        manifest_add_file(&reader->content->files, name, file);
    reader->is_inside_file = false;
    reader->owes_blank_line |=
        reader->content->is_for_rows && file->bytes > 0 && file->records == 0;
}

static bool take_record(Reader *reader, const RecordCursor *cursor, const Record *record,
                        Error *error) {
    Content *content = reader->content;
    if (content->records++ == 0) {
        content->id.rows = record->rows;
        content->id.width = record->width;
    }
    if (record->rows != content->id.rows || record->width != content->id.width)
        return tfrecord_fail(cursor, error,
                             "is %d x %d, but those before it are %d x %d. Keep one batch shape "
                             "in a folder.",
                             record->rows, record->width, content->id.rows, content->id.width);
    for (size_t i = 0; i < (size_t)record->rows * (size_t)record->width; i++) {
        int64_t id = record_id(record, i);
        if (id < 0 || id >= reader->id_limit)
            return tfrecord_fail(cursor, error,
                                 "has the id %lld, outside the vocabulary of %d. Use the tokenizer "
                                 "that wrote the records (--sp_model_prefix), or its --vocab_size.",
                                 (long long)id, reader->id_limit);
        int32_t narrow = (int32_t)id;
        content->largest_id = MAX(content->largest_id, narrow);
        if (!spool_append(&reader->spool, &narrow, sizeof narrow, error))
            return false;
    }
    return true;
}

static bool take_example(Reader *reader, RecordCursor *cursor, Error *error) {
    Example *example = &reader->example;
    ContentId *id = &reader->content->id;
    bool was_masked = example->is_masked, had_label = example->label >= 0;
    if (!example_next(cursor, example, reader->id_limit, error))
        return false;
    if (reader->content->records++ > 0 &&
        (was_masked != example->is_masked || had_label != (example->label >= 0)))
        return tfrecord_fail(cursor, error,
                             "and those before it differ in having the feature \"%s\". Keep one "
                             "kind of record in a folder.",
                             was_masked != example->is_masked ? "masked_lm_positions"
                                                              : "next_sentence_labels");
    id->rows = 1;
    id->width = MAX(id->width, example->width);
    const RowHead head = {example->length, example->second, example->label,
                          example->is_masked ? (int32_t)(example->masks.size / sizeof(StoredMask))
                                             : ROW_DRAWS_MASKS};
    return spool_append(&reader->spool, &head, sizeof head, error) &&
           spool_append(&reader->spool, example->ids.data, example->ids.size, error) &&
           spool_append(&reader->spool, example->masks.data, example->masks.size, error);
}

static bool read_shard(Reader *reader, const char *path, Error *error) {
    Content *content = reader->content;
    Reading *reading = reader->reading;
    RecordCursor cursor = {.path = path};
    bool ok = file_map(&cursor.file, path, error);
    if (cursor.file.size > 0) {
        buffer_append(&content->shard_starts, &(int64_t){(int64_t)content->records},
                      sizeof(int64_t));
        content->id.shards++;
    }
    while (ok && cursor.end < cursor.file.size) {
        Record record;
        double fraction =
            MIN((reading->done + (double)cursor.end) / MAX(reader->source->bytes, 1), 1);
        ok = progress_advance(content->progress, PHASE_READING, fraction, error) &&
             (content->is_for_rows ? take_example(reader, &cursor, error)
                                   : tfrecord_next(&cursor, &record, error) &&
                                         take_record(reader, &cursor, &record, error));
    }
    reading->done += (double)cursor.file.size;
    file_limit_readers(path);
    reading_report(
        reading,
        &(FileReport){.path = path,
                      .role = reader->source->role,
                      .format = "TFRecords",
                      .bytes = (int64_t)cursor.file.size,
                      .crc = cursor.file.size ? crc32c(0, cursor.file.data, cursor.file.size) : 0});
    file_unmap(&cursor.file);
    return ok;
}

static bool read_shards(Reader *reader, Error *error) {
    reader->reading->done = 0;
    for (const char *path = NULL; (path = source_next(reader->source, path));) {
        if (!tfrecord_has_name(path) && !tfrecord_recognise(path))
            reading_omit(reader->reading, path, OMIT_BESIDE_RECORDS);
        else if (!read_shard(reader, path, error))
            return false;
    }
    return true;
}

bool content_read(Content *content, const Source *source, int id_limit, Reading *reading,
                  Error *error) {
    Reader reader = {content, .documents.fd = -1, .id_limit = id_limit, .source = source,
                     .reading = reading};
    reading->observe = note_file;
    reading->context = &reader;
    bool ok = spool_open(&reader.spool, content->near, error) &&
              spool_open(&reader.documents, content->near, error) &&
              (source->is_records
                   ? read_shards(&reader, error)
                   : source_read_text(source, reading, (TextSink){take_text, &reader}, error)) &&
              spool_map(&reader.spool, &content->bytes, error) &&
              spool_map(&reader.documents, &content->documents, error) &&
              (!(content->files.failed || content->shard_starts.failed) ||
               error_out_of_memory(error, "the list of files"));
    reading->observe = NULL;
    content->id.size = content->kept = content->bytes.size;
    content->id.crc = reader.spool.crc;
    const Buffer *parts[] = {&content->shard_starts, &content->labels, &content->label_names.names};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        content->id.crc = crc32c(content->id.crc, buffer_text(parts[i]), parts[i]->size);
    spool_close(&reader.spool);
    spool_close(&reader.documents);
    buffer_free(&reader.line);
    example_free(&reader.example);
    return ok;
}

void content_free(Content *content) {
    Buffer *buffers[] = {&content->shard_starts, &content->files, &content->labels,
                         &content->label_counts};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    file_unmap(&content->bytes);
    file_unmap(&content->documents);
    labels_free(&content->label_names);
    *content = (Content){0};
}
