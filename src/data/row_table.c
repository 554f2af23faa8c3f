#include "row_table.h"

#include "parxl/base/memory.h"
#include "parxl/tokenizer/row.h"
#include "shuffle.h"

#include <stdlib.h>

static int64_t all_rows(const RowSummary *summary) {
    return summary->rows[PART_KEPT] + summary->rows[PART_HELD_OUT];
}

RowTable row_table_of(const TokenFile *file) {
    RowTable table = {.summary = file->table};
    table.rows = (const void *)(table.summary + 1);
    table.masks = (const void *)(table.rows + all_rows(table.summary));
    table.by_length = (const void *)(table.masks + table.summary->masks);
    table.labels = (const void *)(table.by_length + table.summary->rows[PART_KEPT]);
    return table;
}

static bool fills(const RowSummary *summary, size_t size) {
    const int64_t counts[] = {summary->rows[PART_KEPT], summary->rows[PART_HELD_OUT],
                              summary->masks, summary->labels_size};
    const size_t sizes[] = {sizeof(Row) + sizeof(uint32_t), sizeof(Row), sizeof(StoredMask), 1};
    uint64_t total = sizeof *summary;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if ((uint64_t)counts[i] > size)
            return false;
        total += (uint64_t)counts[i] * sizes[i];
    }
    return ROUND_UP(total, TOKEN_FILE_ALIGNMENT) == size && summary->longest <= MAX_LENGTH;
}

static bool is_within(int64_t first, int64_t count, int64_t all) {
    return first >= 0 && count >= 0 && first <= all - count;
}

static bool is_sound(const TokenFile *file, const RowTable *table, const Row *row) {
    const RowHead *head = &row->head;
    const int64_t *tokens = file->footer.tokens;
    int labels = file->labels.count;
    bool ok = is_within(row->first_id, head->length, tokens[PART_KEPT] + tokens[PART_HELD_OUT]) &&
              is_within(row->first_mask, MAX(head->masks, 0), table->summary->masks) &&
              head->length <= table->summary->longest &&
              (labels ? is_within(head->label, 1, labels) : is_within(head->label + 1LL, 1, 3));
    for (int i = 0; ok && i < head->masks; i++)
        ok = is_within(table->masks[row->first_mask + i].position, 1, head->length);
    return ok;
}

bool row_table_load(TokenFile *file) {
    if (file->table_size < sizeof(RowSummary) || !fills(file->table, file->table_size))
        return false;
    RowTable table = row_table_of(file);
    int64_t kept = table.summary->rows[PART_KEPT];
    Error damaged;
    bool ok =
        labels_load(&file->labels, table.labels, (size_t)table.summary->labels_size, "", &damaged);
    for (int64_t i = 0; ok && i < all_rows(table.summary); i++)
        ok = is_sound(file, &table, &table.rows[i]) && (i >= kept || table.by_length[i] < kept);
    return ok;
}

bool row_writer_open(RowWriter *writer, TokenWriter *tokens, const Content *content,
                     const char *near, Error *error) {
    *writer = (RowWriter){.tokens = tokens, .content = content, .masks.fd = -1};
    return spool_open(&writer->rows, near, error) && spool_open(&writer->masks, near, error);
}

static bool append_row(RowWriter *writer, Part part, const RowHead *head, Error *error) {
    RowSummary *summary = &writer->summary;
    const int64_t *tokens = writer->tokens->footer.tokens;
    const int32_t *ids = (const int32_t *)(head + 1);
    const int32_t *labels = (const void *)writer->content->labels.data;
    Row row = {*head, tokens[PART_KEPT] + tokens[PART_HELD_OUT], summary->masks};
    if (labels)
        row.head.label = labels[writer->documents++];
    if (head->length <= (labels ? ROW_FRAME : 0)) {
        summary->empty++;
        return true;
    }
    if (all_rows(summary) == UINT32_MAX)
        return error_set(error, "the text has more rows than the limit of 4 billion. Use a part.");
    size_t masks = (size_t)MAX(head->masks, 0);
    summary->rows[part]++;
    summary->masks += (int64_t)masks;
    summary->longest = MAX(summary->longest, head->length);
    return token_writer_append(writer->tokens, part, ids, (size_t)head->length, error) &&
           spool_append(&writer->rows, &row, sizeof row, error) &&
           spool_append(&writer->masks, ids + head->length, masks * sizeof(StoredMask), error);
}

bool row_writer_append(RowWriter *writer, Part part, const void *rows, size_t size, Error *error) {
    for (size_t at = 0; at < size;) {
        const RowHead *head = (const void *)((const char *)rows + at);
        if (!append_row(writer, part, head, error))
            return false;
        at += packed_row_size(head);
    }
    return true;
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
        int64_t row = shuffled(0, (int64_t)count, (int64_t)i);
        order[starts[rows[row].head.length]++] = (uint32_t)row;
    }
    bool ok = spool_append(spool, order, count * sizeof *order, error);
    free(order);
    return ok;
}

bool row_writer_finish(RowWriter *writer, Error *error) {
    Spool *spool = &writer->tokens->spool;
    const Buffer *names = &writer->content->label_names.names;
    FileMap rows = {0}, masks = {0};
    writer->summary.labels_size = (int64_t)names->size;
    bool ok = spool_map(&writer->rows, &rows, error) && spool_map(&writer->masks, &masks, error) &&
              token_writer_align(writer->tokens, error) &&
              spool_append(spool, &writer->summary, sizeof writer->summary, error) &&
              spool_append(spool, rows.data, rows.size, error) &&
              spool_append(spool, masks.data, masks.size, error) &&
              append_by_length(spool, (const void *)rows.data, &writer->summary, error) &&
              spool_append(spool, names->data, names->size, error);
    file_unmap(&rows);
    file_unmap(&masks);
    return ok;
}

void row_writer_close(RowWriter *writer) {
    spool_close(&writer->rows);
    spool_close(&writer->masks);
}
