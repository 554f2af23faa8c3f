/* In each round the workers encode a few chunks each, then the caller writes them out in order. */
#include "encode.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/base/random.h"
#include "parxl/base/spool.h"
#include "parxl/tokenizer/row.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORKERS = 48, /* bounds the heap; with so many, the writing is what takes the time */
    CHUNKS_A_WORKER = 4,
};

/* Makes a nameless token file. */
typedef struct {
    const Content *content;
    const Vocabulary *vocabulary;
    TokenFooter footer; /* the caller fills in text_bytes */
    TokenNotes notes;   /* and unknown */
    RowSummary summary; /* and limit and shortened */
    Spool spool, rows, masks;
    uint64_t *counts;
    Buffer narrowed;
    size_t documents; /* so far */
} TokenWriter;

/* token_writer_close() must follow, also after a failure. */
static bool token_writer_open(TokenWriter *writer, const Content *content,
                              const Vocabulary *vocabulary, Error *error) {
    *writer = (TokenWriter){content, vocabulary, .rows.fd = -1, .masks.fd = -1};
    writer->footer = (TokenFooter){TOKENS_MAGIC,
                                   content->id,
                                   .vocabulary_crc = vocabulary->crc,
                                   .vocabulary_size = (uint32_t)vocabulary->size,
                                   .holds_out = (uint32_t)content->rule,
                                   .notes_size = sizeof writer->notes};
    writer->counts = memory_array((size_t)vocabulary->size, sizeof *writer->counts);
    return spool_open(&writer->spool, content->near, error) &&
           spool_open(&writer->rows, content->near, error) &&
           spool_open(&writer->masks, content->near, error) &&
           (writer->counts || error_out_of_memory(error, "the token counts"));
}

static bool append_ids(TokenWriter *writer, Part part, const int32_t *ids, size_t count,
                       Error *error) {
    size_t size = (size_t)token_id_size(writer->footer.vocabulary_size);
    buffer_truncate(&writer->narrowed, 0);
    void *narrowed = buffer_extend(&writer->narrowed, count * size);
    if (!narrowed)
        return error_out_of_memory(error, "the tokens");
    for (size_t i = 0; i < count; i++) {
        writer->counts[ids[i]] += part == PART_KEPT;
        if (size == 1)
            ((uint8_t *)narrowed)[i] = (uint8_t)ids[i];
        else if (size == 2)
            ((uint16_t *)narrowed)[i] = (uint16_t)ids[i];
        else
            ((int32_t *)narrowed)[i] = ids[i];
    }
    writer->footer.tokens[part] += (int64_t)count;
    return spool_append(&writer->spool, narrowed, count * size, error);
}

static bool append_row(TokenWriter *writer, Part part, const RowHead *head, Error *error) {
    RowSummary *summary = &writer->summary;
    const int64_t *tokens = writer->footer.tokens;
    const int32_t *ids = (const int32_t *)(head + 1);
    const int32_t *labels = (const void *)writer->content->labels.data;
    Row row = {*head, tokens[PART_KEPT] + tokens[PART_HELD_OUT], summary->masks};
    if (labels)
        row.head.label = labels[writer->documents++];
    if (labels && row.head.label == ROW_NO_LABEL)
        return true;
    if (head->length <= (labels ? ROW_FRAME : 0)) {
        summary->empty++;
        return true;
    }
    if (summary->rows[PART_KEPT] + summary->rows[PART_HELD_OUT] == UINT32_MAX)
        return error_set(error, "the text has more rows than the limit of 4 billion. Use a part.");
    size_t masks = (size_t)MAX(head->masks, 0);
    summary->rows[part]++;
    summary->masks += (int64_t)masks;
    summary->longest = MAX(summary->longest, head->length);
    return append_ids(writer, part, ids, (size_t)head->length, error) &&
           spool_append(&writer->rows, &row, sizeof row, error) &&
           spool_append(&writer->masks, ids + head->length, masks * sizeof(StoredMask), error);
}

/* Takes `size` bytes of int32_t ids, or of packed rows. If the content has labels, the rows are its
 * records, in order. */
static bool token_writer_append(TokenWriter *writer, Part part, const void *ids, size_t size,
                                Error *error) {
    if (!writer->content->is_for_rows)
        return append_ids(writer, part, ids, size / sizeof(int32_t), error);
    for (size_t at = 0; at < size; at += packed_row_size((const void *)((const char *)ids + at)))
        if (!append_row(writer, part, (const void *)((const char *)ids + at), error))
            return false;
    return true;
}

static bool align(Spool *spool, Error *error) {
    static const char padding[TOKEN_FILE_ALIGNMENT] = {0};
    return spool_append(spool, padding, -spool->size % sizeof padding, error);
}

/* Rows of equal length are shuffled, for a source may be sorted by subject. */
static bool append_by_length(Spool *spool, const Row *rows, const RowSummary *summary,
                             Error *error) {
    size_t count = (size_t)summary->rows[PART_KEPT], lengths = (size_t)summary->longest + 2;
    uint32_t *order = memory_array(count + lengths, sizeof *order);
    if (!order)
        return error_out_of_memory(error, "the order of the rows");
    uint32_t *starts = order + count;
    for (size_t i = 0; i < count; i++)
        starts[rows[i].head.length + 1]++;
    for (size_t length = 1; length < lengths; length++)
        starts[length] += starts[length - 1];
    for (size_t i = 0; i < count; i++) {
        int64_t row = random_shuffled(0, (int64_t)count, (int64_t)i);
        order[starts[rows[row].head.length]++] = (uint32_t)row;
    }
    bool ok = spool_append(spool, order, count * sizeof *order, error);
    free(order);
    return ok;
}

static bool append_table(TokenWriter *writer, Error *error) {
    Spool *spool = &writer->spool;
    const Buffer *names = &writer->content->label_names.names;
    FileMap rows = {0}, masks = {0};
    memcpy(writer->footer.magic, ROWS_MAGIC, sizeof writer->footer.magic);
    writer->summary.labels_size = (int64_t)names->size;
    /* Special tokens are never guessed, so they count for nothing in the softmax. */
    for (Special special = 0; special < SPECIAL_COUNT; special++)
        if (writer->vocabulary->specials[special] >= 0)
            writer->counts[writer->vocabulary->specials[special]] = 0;
    bool ok = spool_map(&writer->rows, &rows, error) && spool_map(&writer->masks, &masks, error) &&
              spool_append(spool, &writer->summary, sizeof writer->summary, error) &&
              spool_append(spool, rows.data, rows.size, error) &&
              spool_append(spool, masks.data, masks.size, error) &&
              append_by_length(spool, (const void *)rows.data, &writer->summary, error) &&
              spool_append(spool, names->data, names->size, error) && align(spool, error);
    file_unmap(&rows);
    file_unmap(&masks);
    return ok;
}

static bool token_writer_finish(TokenWriter *writer, TokenFile *file, Error *error) {
    Spool *spool = &writer->spool;
    TokenFooter *footer = &writer->footer;
    const Buffer *shard_starts = &writer->content->shard_starts;
    if (!align(spool, error) || (writer->content->is_for_rows && !append_table(writer, error)) ||
        !spool_append(spool, writer->counts, footer->vocabulary_size * sizeof(uint64_t), error) ||
        !spool_append(spool, shard_starts->data, shard_starts->size, error) ||
        !spool_append(spool, &writer->notes, sizeof writer->notes, error) ||
        !spool_flush(spool, error))
        return false;
    footer->body_crc = spool->crc;
    footer->crc = crc32c(0, footer, offsetof(TokenFooter, crc));
    *file = (TokenFile){0};
    return spool_append(spool, footer, sizeof *footer, error) &&
           spool_map(spool, &file->map, error) &&
           (token_file_index(file) || error_out_of_memory(error, "the labels"));
}

static void token_writer_close(TokenWriter *writer) {
    spool_close(&writer->spool);
    spool_close(&writer->rows);
    spool_close(&writer->masks);
    free(writer->counts);
    buffer_free(&writer->narrowed);
}

typedef struct {
    const char *text;
    size_t size;
    Buffer ids; /* or packed rows */
    int64_t shortened;
    bool ok;
    Error error;
} Chunk;

typedef struct {
    const EncodeJob *job;
    TokenWriter writer;
    RowCut cut;
    Pool *pool;
    int workers, chunk_count;
    Workspace workspaces[MAX_WORKERS];
    Chunk chunks[MAX_WORKERS * CHUNKS_A_WORKER];
} Encoder;

static bool report(const Encoder *encoder, size_t done, Error *error) {
    const EncodeJob *job = encoder->job;
    return progress_advance(job->content->progress, PHASE_ENCODING,
                            (double)done / (double)job->content->bytes.size, error);
}

static void encode_chunk(void *context, int i, int worker) {
    Encoder *encoder = context;
    Chunk *chunk = &encoder->chunks[i];
    buffer_truncate(&chunk->ids, 0);
    Workspace *workspace = &encoder->workspaces[worker];
    chunk->shortened = 0;
    chunk->ok = encoder->job->row_length
                    ? row_cut_text(&encoder->cut, workspace, &chunk->ids, &chunk->shortened,
                                   chunk->text, chunk->size, &chunk->error)
                    : vocabulary_encode(encoder->job->vocabulary, workspace, &chunk->ids,
                                        chunk->text, chunk->size, &chunk->error);
}

static bool write_chunks(Encoder *encoder, Part part, Error *error) {
    for (int i = 0; i < encoder->chunk_count; i++) {
        const Chunk *chunk = &encoder->chunks[i];
        if (!chunk->ok) {
            *error = chunk->error;
            return false;
        }
        encoder->writer.summary.shortened += chunk->shortened;
        if (!token_writer_append(&encoder->writer, part, chunk->ids.data, chunk->ids.size, error))
            return false;
    }
    return true;
}

static bool encode_text(Encoder *encoder, Part part, size_t start, size_t end, Error *error) {
    const char *text = (const char *)encoder->job->content->bytes.data;
    encoder->writer.footer.text_bytes[part] = (int64_t)(end - start);
    for (size_t at = start; at < end;) {
        if (!report(encoder, at, error))
            return false;
        int count = 0;
        for (; count < encoder->workers * CHUNKS_A_WORKER && at < end; count++) {
            encoder->chunks[count].text = text + at;
            encoder->chunks[count].size = encoder->job->row_length
                                              ? row_cut_chunk(&encoder->cut, text + at, end - at)
                                              : vocabulary_chunk(text + at, end - at);
            at += encoder->chunks[count].size;
        }
        encoder->chunk_count = count;
        pool_run(encoder->pool, count, encode_chunk, encoder);
        if (!write_chunks(encoder, part, error))
            return false;
    }
    int64_t unknown_bytes = 0;
    for (int i = 0; i < encoder->workers; i++) {
        encoder->writer.notes.unknown[part] += encoder->workspaces[i].unknown;
        unknown_bytes += encoder->workspaces[i].unknown_bytes;
        encoder->workspaces[i].unknown = encoder->workspaces[i].unknown_bytes = 0;
    }
    if (end > start)
        encoder->writer.notes.unknown_byte_share =
            (float)((double)unknown_bytes / (double)(end - start));
    /* Every line of words ends in <eos>, also a last one that has no newline. */
    const Vocabulary *vocabulary = encoder->job->vocabulary;
    const Content *content = encoder->job->content;
    bool is_open = end > start &&
                   (content->rule >= RULE_BY_CONTENT || end == content->bytes.size) &&
                   text[end - 1] != '\n';
    return !is_open || vocabulary->id != SCHEME_WORDS || encoder->job->row_length ||
           token_writer_append(&encoder->writer, part, &vocabulary->line_end, sizeof(int32_t),
                               error);
}

static bool copy_ids(Encoder *encoder, Part part, size_t start, size_t end, Error *error) {
    const unsigned char *bytes = encoder->job->content->bytes.data;
    for (size_t at = start, size; at < end; at += size) {
        size = encoder->job->row_length ? 0 : MIN(end - at, VOCABULARY_CHUNK);
        while (at + size < end && size < VOCABULARY_CHUNK)
            size += packed_row_size((const void *)(bytes + at + size));
        if (!report(encoder, at, error) ||
            !token_writer_append(&encoder->writer, part, bytes + at, size, error))
            return false;
    }
    return true;
}

static bool encode_parts(Encoder *encoder, TokenFile *file, Error *error) {
    const EncodeJob *job = encoder->job;
    size_t size = job->content->bytes.size;
    size_t cut = job->content->kept;
    encoder->writer.summary.limit = job->content->id.rows > 0 ? 0 : job->row_length;
    bool (*encode)(Encoder *, Part, size_t, size_t, Error *) =
        job->content->id.rows > 0 ? copy_ids : encode_text;
    return encode(encoder, PART_KEPT, 0, cut, error) &&
           encode(encoder, PART_HELD_OUT, cut, size, error) &&
           token_writer_finish(&encoder->writer, file, error);
}

/* No records were written with a vocabulary that parxl learned, so their ids would mean nothing. */
static bool check_records(const EncodeJob *job, Error *error) {
    SchemeId scheme = job->vocabulary->id;
    return job->content->id.rows == 0 || (scheme != SCHEME_WORDS && scheme != SCHEME_SUBWORDS) ||
           error_usage(error,
                       "%s holds TFRecords, but this model's tokenizer was learned from text and "
                       "did not write their ids. Give the text instead, or train with their "
                       "--sp_model_prefix.",
                       job->label);
}

bool encode_content(TokenFile *file, const EncodeJob *job, Error *error) {
    if (!check_records(job, error))
        return false;
    Encoder *encoder = memory_array(1, sizeof *encoder);
    if (!encoder)
        return error_out_of_memory(error, "encoding");
    size_t chunks = job->content->bytes.size / VOCABULARY_CHUNK + 1;
    encoder->job = job;
    encoder->workers = pool_size_for(MIN(chunks, MAX_WORKERS), job->content->threads);
    for (int i = 0; i < encoder->workers; i++)
        encoder->workspaces[i].remembers = true;
    bool ok = token_writer_open(&encoder->writer, job->content, job->vocabulary, error);
    encoder->cut = (RowCut){job->vocabulary, job->row_length, job->content->labels.size > 0};
    encoder->pool = ok ? pool_create(encoder->workers, error) : NULL;
    ok = encoder->pool && encode_parts(encoder, file, error);
    pool_free(encoder->pool);
    token_writer_close(&encoder->writer);
    for (size_t i = 0; i < COUNT_OF(encoder->workspaces); i++)
        workspace_free(&encoder->workspaces[i]);
    for (size_t i = 0; i < COUNT_OF(encoder->chunks); i++)
        buffer_free(&encoder->chunks[i].ids);
    free(encoder);
    return ok;
}
