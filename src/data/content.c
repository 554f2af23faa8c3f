#include "content.h"

#include "packed_row.h"
#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/spool.h"
#include "parxl/text/boundary.h"
#include "parxl/text/tfrecord.h"
#include "parxl/tokenizer/row.h"

#include <math.h>
#include <string.h>

enum {
    NEAR_DIVISOR = 100, /* a line end is near if it moves the cut by at most 1% of the text */
    SHORTEST_STRETCH = 200,
    MAX_STRETCHES = 256,
    CRC_DIGITS = 8,
};

typedef struct {
    Content *content;
    Spool spool;
    int id_limit;
    int64_t records;
    double done, total; /* bytes of the files */
    const Source *source;
    Reading *reading;
    uint32_t file_crc;
    /* For rows. */
    bool is_for_rows, has_plain_text, owes_blank_line;
    Buffer line;
    Example example;
} Reader;

/* The space in front lets a tokenizer learn the first word as it will meet it. */
static bool take_document(Reader *reader, const char *text, size_t size, Error *error) {
    Content *content = reader->content;
    Buffer *line = &reader->line;
    while (size > 0 && row_is_space(text[size - 1]))
        size--;
    while (size > 0 && row_is_space(*text))
        text++, size--;
    if (size == 0)
        return true;
    buffer_truncate(line, 0);
    buffer_append(line, " ", 1);
    buffer_append(line, text, size);
    for (char *at = line->data; !line->failed && (at = strchr(at, '\n'));)
        *at = ' ';
    buffer_append(line, "\n\n", 2);
    if (reader->reading->label_field) {
        int32_t label =
            labels_add(&content->label_names, reader->reading->label, reader->source->label, error);
        if (label < 0)
            return false;
        buffer_append(&content->labels, &label, sizeof label);
    }
    reader->records++;
    return (!(line->failed || content->labels.failed) || error_out_of_memory(error, "a record")) &&
           spool_append(&reader->spool, line->data, line->size, error);
}

static bool take_text(void *context, const char *text, size_t size, Error *error) {
    Reader *reader = context;
    if (reader->source->is_folder)
        reader->file_crc = crc32c(reader->file_crc, text, size);
    if (reader->owes_blank_line && !spool_append(&reader->spool, "\n", 1, error))
        return false;
    reader->owes_blank_line = false;
    if (reader->is_for_rows && reader->reading->record > 0)
        return take_document(reader, text, size, error);
    reader->has_plain_text = true;
    return spool_append(&reader->spool, text, size, error);
}

static void note_file(void *context, const FileReport *file) {
    Reader *reader = context;
    if (file->omission == OMIT_NOTHING && reader->source->is_folder)
        buffer_printf(&reader->content->files, "%08x%s%c", reader->file_crc,
                      file->path + reader->source->root_size, '\0');
    reader->file_crc = 0;
    reader->owes_blank_line |= reader->is_for_rows && file->bytes > 0 && file->records == 0;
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

static bool take_example(Reader *reader, RecordCursor *cursor, Error *error) {
    Example *example = &reader->example;
    ContentId *id = &reader->content->id;
    bool was_masked = example->is_masked, had_label = example->label >= 0;
    if (!example_next(cursor, example, reader->id_limit, error))
        return false;
    if (reader->records++ > 0 &&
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
    RecordCursor cursor = {.path = path};
    bool ok = file_map(&cursor.file, path, error);
    if (cursor.file.size > 0) {
        buffer_append(&reader->content->shard_starts, &reader->records, sizeof reader->records);
        reader->content->id.shards++;
    }
    while (ok && cursor.end < cursor.file.size) {
        Record record;
        double fraction = MIN((reader->done + (double)cursor.end) / MAX(reader->total, 1), 1);
        ok = progress_advance(reader->reading->progress, PHASE_READING, fraction, error) &&
             (reader->is_for_rows ? take_example(reader, &cursor, error)
                                  : tfrecord_next(&cursor, &record, error) &&
                                        take_record(reader, &cursor, &record, error));
    }
    reader->done += (double)cursor.file.size;
    reader->file_crc = ok && cursor.file.size ? crc32c(0, cursor.file.data, cursor.file.size) : 0;
    reading_report(reader->reading, &(FileReport){.path = path,
                                                  .role = reader->source->role,
                                                  .bytes = (int64_t)cursor.file.size});
    file_unmap(&cursor.file);
    return ok && (!reader->content->shard_starts.failed || error_out_of_memory(error, path));
}

static bool read_shards(Reader *reader, const Source *source, Error *error) {
    for (const char *path = NULL; (path = source_next(source, path));) {
        if (!tfrecord_has_name(path) && !tfrecord_recognise(path))
            reading_omit(reader->reading, path, OMIT_BESIDE_RECORDS);
        else if (!read_shard(reader, path, error))
            return false;
    }
    return true;
}

bool content_read(Content *content, const Source *source, bool is_for_rows, int id_limit,
                  const char *near, Reading *reading, Error *error) {
    *content = (Content){0};
    Reader reader = {.content = content,
                     .id_limit = id_limit,
                     .total = source->bytes,
                     .source = source,
                     .reading = reading,
                     .is_for_rows = is_for_rows};
    reading->observe = note_file;
    reading->context = &reader;
    TextSink sink = {take_text, &reader};
    bool ok = spool_open(&reader.spool, near, error) &&
              (source->is_records ? read_shards(&reader, source, error)
                                  : source_read_text(source, reading, sink, error)) &&
              spool_map(&reader.spool, &content->bytes, error) &&
              (!content->files.failed || error_out_of_memory(error, "the list of files"));
    reading->observe = NULL;
    reading->context = NULL;
    content->kept = content->bytes.size;
    content->id.size = reader.spool.size;
    content->id.crc =
        crc32c(reader.spool.crc, buffer_text(&content->shard_starts), content->shard_starts.size);
    const Buffer *labels[] = {&content->labels, &content->label_names.names};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        content->id.crc = crc32c(content->id.crc, buffer_text(labels[i]), labels[i]->size);
    content->records = is_for_rows && !reader.has_plain_text ? (size_t)reader.records : 0;
    spool_close(&reader.spool);
    buffer_free(&reader.line);
    example_free(&reader.example);
    return ok;
}

void content_free(Content *content) {
    file_unmap(&content->bytes);
    buffer_free(&content->shard_starts);
    buffer_free(&content->files);
    buffer_free(&content->labels);
    labels_free(&content->label_names);
    *content = (Content){0};
}

/* The nearest start of a line within `reach`; else that of a word, or of a character. */
static size_t cut_near(const char *text, size_t cut, size_t reach) {
    for (size_t distance = 0; distance < reach; distance++) {
        if (text[cut - distance - 1] == '\n')
            return cut - distance;
        if (text[cut + distance - 1] == '\n')
            return cut + distance;
    }
    return boundary_before(text, cut - reach, cut);
}

static size_t start_of_end(const Content *content) {
    size_t size = content->bytes.size;
    if (content->id.rows > 0) {
        size_t record = (size_t)content->id.rows * (size_t)content->id.width * sizeof(int32_t);
        return size - CEIL_DIV(size / record, HOLD_OUT_DIVISOR) * record;
    }
    return cut_near((const char *)content->bytes.data, size - CEIL_DIV(size, HOLD_OUT_DIVISOR),
                    size / NEAR_DIVISOR);
}

/* Their number and their length both grow as the root of the text: each seam costs the score a
 * little context. One lies in each equal part, at a fixed but irregular place, so that files of
 * equal length do not all give the same passage. Returns the number of cuts. */
static size_t cut_stretches(size_t cuts[2 * MAX_STRETCHES], const char *text, size_t size) {
    size_t held = CEIL_DIV(size, HOLD_OUT_DIVISOR);
    size_t count = MIN((size_t)sqrt((double)held) / 4, held / SHORTEST_STRETCH);
    count = MIN(MAX(count, 1), MAX_STRETCHES);
    size_t part = size / count, length = held / count;
    for (size_t i = 0; i < count; i++) {
        size_t place = 2 * length + (size_t)(random_at(0, i) % (part - 6 * length));
        cuts[2 * i] = cut_near(text, i * part + place, 2 * length);
        cuts[2 * i + 1] = cut_near(text, cuts[2 * i] + length, length / 2);
    }
    return 2 * count;
}

static bool move_stretches(Content *content, Spool *spool, Error *error) {
    const char *text = (const char *)content->bytes.data;
    size_t size = content->bytes.size, cuts[2 * MAX_STRETCHES + 2] = {0};
    size_t count = 1 + cut_stretches(cuts + 1, text, size);
    cuts[count] = size;
    for (size_t is_held = 0; is_held < 2; is_held++) {
        content->kept = (size_t)spool->size;
        for (size_t i = is_held; i < count; i += 2)
            if (!spool_append(spool, text + cuts[i], cuts[i + 1] - cuts[i], error))
                return false;
    }
    file_unmap(&content->bytes);
    return spool_map(spool, &content->bytes, error);
}

bool content_hold_out(Content *content, bool is_spread, const char *near, Error *error) {
    if (content->records > 0)
        return content_hold_out_records(content, near, error);
    content->is_spread =
        is_spread && content->id.rows == 0 && content->bytes.size >= SHORTEST_STRETCH;
    if (!content->is_spread) {
        content->kept = start_of_end(content);
        return true;
    }
    Spool spool;
    bool ok = spool_open(&spool, near, error) && move_stretches(content, &spool, error);
    spool_close(&spool);
    return ok;
}

static bool has_file(const char *list, const char *end, const char *file) {
    for (; list < end; list += strlen(list) + 1)
        if (strcmp(list + CRC_DIGITS, file + CRC_DIGITS) == 0)
            return true;
    return false;
}

/* Where the whole entries of a stored list end. */
static const char *end_of_list(const char *list, size_t size) {
    const char *end = list + size;
    for (size_t length;
         (length = strnlen(list, (size_t)(end - list))) > CRC_DIGITS && list + length < end;)
        list += length + 1;
    return list;
}

void content_name_change(Buffer *clause, const char *before, size_t before_size,
                         const Content *now) {
    const char *before_end = end_of_list(before, before_size);
    const char *file = buffer_text(&now->files), *end = file + now->files.size;
    while (before < before_end && file < end && strcmp(before, file) == 0) {
        before += strlen(before) + 1;
        file += strlen(file) + 1;
    }
    if (before < before_end && !has_file(file, end, before))
        buffer_printf(clause, "%s is no longer there", before + CRC_DIGITS);
    else if (file < end)
        buffer_printf(clause, "%s %s", file + CRC_DIGITS,
                      has_file(before, before_end, file) ? "has changed" : "is new");
}
