#include "content.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/text/boundary.h"
#include "parxl/text/tfrecord.h"
#include "spool.h"

enum {
    HOLD_OUT_DIVISOR = 20,
    NEAR_DIVISOR = 100, /* a line end is near if it moves the cut by at most 1% of the text */
};

typedef struct {
    Content *content;
    Spool spool;
    int id_limit;
    int64_t records;
    double done, total; /* bytes of the files */
    const Progress *progress;
} Reader;

static bool take_text(void *context, const char *text, size_t size, Error *error) {
    return spool_append(context, text, size, error);
}

static bool take_record(Reader *reader, const RecordCursor *cursor, const Record *record,
                        Error *error) {
    Content *content = reader->content;
    if (reader->records++ == 0) {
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

static bool read_shard(Reader *reader, const char *path, Error *error) {
    RecordCursor cursor = {.path = path};
    bool ok = file_map(&cursor.file, path, error);
    if (cursor.file.size > 0) {
        buffer_append(&reader->content->shard_starts, &reader->records, sizeof reader->records);
        reader->content->id.shards++;
    }
    while (ok && cursor.end < cursor.file.size) {
        Record record;
        double fraction = MIN((reader->done + (double)cursor.end) / MAX(reader->total, 1), 1);
        ok = progress_advance(reader->progress, PHASE_READING, fraction, error) &&
             tfrecord_next(&cursor, &record, error) && take_record(reader, &cursor, &record, error);
    }
    reader->done += (double)cursor.file.size;
    file_unmap(&cursor.file);
    return ok && (!reader->content->shard_starts.failed || error_out_of_memory(error, path));
}

static bool read_shards(Reader *reader, const Source *source, Error *error) {
    for (const char *path = NULL; (path = source_next(source, path));) {
        if (!tfrecord_has_name(path) && !tfrecord_recognise(path))
            progress_notice(reader->progress, NOTICE_INFO, "skipped %s, which holds no TFRecords",
                            path);
        else if (!read_shard(reader, path, error))
            return false;
    }
    return true;
}

bool content_read(Content *content, const Source *source, int id_limit, const char *near,
                  const Progress *progress, Error *error) {
    *content = (Content){0};
    Reader reader = {
        .content = content, .id_limit = id_limit, .total = source->bytes, .progress = progress};
    TextSink sink = {take_text, &reader.spool};
    bool ok = spool_open(&reader.spool, near, error) &&
              (source->is_records ? read_shards(&reader, source, error)
                                  : source_read_text(source, sink, progress, error)) &&
              spool_map(&reader.spool, &content->bytes, error);
    content->id.size = reader.spool.size;
    content->id.crc =
        crc32c(reader.spool.crc, buffer_text(&content->shard_starts), content->shard_starts.size);
    spool_close(&reader.spool);
    return ok;
}

void content_free(Content *content) {
    file_unmap(&content->bytes);
    buffer_free(&content->shard_starts);
    *content = (Content){0};
}

size_t content_hold_out(const Content *content) {
    size_t size = content->bytes.size;
    if (content->id.rows > 0) {
        size_t record = (size_t)content->id.rows * (size_t)content->id.width * sizeof(int32_t);
        return size - CEIL_DIV(size / record, HOLD_OUT_DIVISOR) * record;
    }
    const char *text = (const char *)content->bytes.data;
    size_t cut = size - CEIL_DIV(size, HOLD_OUT_DIVISOR), reach = size / NEAR_DIVISOR;
    for (size_t distance = 0; distance < reach; distance++) {
        if (text[cut - distance - 1] == '\n')
            return cut - distance;
        if (text[cut + distance - 1] == '\n')
            return cut + distance;
    }
    return boundary_before(text, cut - reach, cut);
}
