#include "token_writer.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/tokenizer/row.h"

#include <stdlib.h>
#include <string.h>

bool token_writer_open(TokenWriter *writer, const Content *content, const Vocabulary *vocabulary,
                       Error *error) {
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

bool token_writer_append(TokenWriter *writer, Part part, const void *ids, size_t size,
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

bool token_writer_finish(TokenWriter *writer, TokenFile *file, Error *error) {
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

void token_writer_close(TokenWriter *writer) {
    spool_close(&writer->spool);
    spool_close(&writer->rows);
    spool_close(&writer->masks);
    free(writer->counts);
    buffer_free(&writer->narrowed);
}
