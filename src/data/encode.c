/* In each round the workers encode a few chunks each, then the caller writes them out in order. */
#include "encode.h"

#include "parxl/base/machine.h"
#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "row_cut.h"
#include "token_writer.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_WORKERS = 48, /* bounds the heap; with so many, the writing is what takes the time */
    CHUNKS_A_WORKER = 4,
};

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
    atomic_int next_chunk;
    Workspace workspaces[MAX_WORKERS];
    Chunk chunks[MAX_WORKERS * CHUNKS_A_WORKER];
} Encoder;

static bool report(const Encoder *encoder, size_t done, Error *error) {
    const EncodeJob *job = encoder->job;
    return progress_advance(job->content->progress, PHASE_ENCODING,
                            (double)done / (double)job->content->bytes.size, error);
}

static void encode_chunks(void *context, int worker) {
    Encoder *encoder = context;
    for (int i; (i = atomic_fetch_add(&encoder->next_chunk, 1)) < encoder->chunk_count;) {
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
        atomic_store(&encoder->next_chunk, 0);
        pool_run(encoder->pool, encode_chunks, encoder);
        if (!write_chunks(encoder, part, error))
            return false;
    }
    for (int i = 0; i < encoder->workers; i++) {
        encoder->writer.notes.unknown[part] += encoder->workspaces[i].unknown;
        encoder->workspaces[i].unknown = 0;
    }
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
    size_t workers = (size_t)(job->threads > 0 ? job->threads : machine_cores());
    size_t chunks = job->content->bytes.size / VOCABULARY_CHUNK + 1;
    encoder->job = job;
    encoder->workers = (int)MIN(workers, MIN(chunks, MAX_WORKERS));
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
