/* Holding out whole records. A hash of its text decides each one's fate, so the order of a table
 * does not matter, equal texts stay on one side, and an encoder that is pre-trained on a table
 * holds out nearly the rows that its classifier will. */
#include "content.h"

#include "packed_row.h"
#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/random.h"
#include "parxl/base/spool.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int32_t label;
    uint32_t hash;
    size_t number;
} Ticket;

/* Of the record at `at`, with the blank line after it. */
static size_t record_size(const Content *content, size_t at) {
    const unsigned char *text = content->bytes.data + at;
    return (size_t)((const unsigned char *)memchr(text, '\n', content->bytes.size - at) - text) + 2;
}

static int compare_tickets(const void *left, const void *right) {
    const Ticket *a = left, *b = right;
    return a->label != b->label ? a->label - b->label : (a->hash > b->hash) - (a->hash < b->hash);
}

/* Among the sorted tickets of one label. A text with many copies would take up the whole share. */
static void choose(bool *is_held, const Ticket *tickets, size_t count) {
    size_t share = (count + HOLD_OUT_DIVISOR / 2) / HOLD_OUT_DIVISOR;
    share = count < LABEL_FEWEST_TEXTS ? 0 : MAX(share, 1);
    for (size_t first = 0, end, held = 0; first < count && held < share; first = end) {
        for (end = first; end < count && tickets[end].hash == tickets[first].hash;)
            end++;
        if (held + end - first > 2 * share)
            continue;
        held += end - first;
        for (size_t i = first; i < end; i++)
            is_held[tickets[i].number] = true;
    }
}

static bool choose_all(bool *is_held, const Content *content) {
    size_t count = content->records;
    const int32_t *labels = (const void *)content->labels.data;
    Ticket *tickets = memory_array(count, sizeof *tickets);
    if (!tickets)
        return false;
    for (size_t i = 0, at = 0, size; i < count; i++, at += size) {
        size = record_size(content, at);
        uint32_t crc = crc32c(0, content->bytes.data + at, size);
        tickets[i] = (Ticket){labels ? labels[i] : 0, (uint32_t)random_at(0, crc), i};
    }
    qsort(tickets, count, sizeof *tickets, compare_tickets);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && tickets[end].label == tickets[first].label;)
            end++;
        choose(is_held, tickets + first, end - first);
    }
    free(tickets);
    return true;
}

static bool move_records(Content *content, const bool *is_held, Spool *spool, Buffer *labels,
                         Error *error) {
    for (int side = 0; side < 2; side++) {
        content->kept = (size_t)spool->size;
        for (size_t i = 0, at = 0, size; i < content->records; i++, at += size) {
            size = record_size(content, at);
            if (is_held[i] != side)
                continue;
            if (!spool_append(spool, content->bytes.data + at, size, error))
                return false;
            if (content->labels.data)
                buffer_append(labels, content->labels.data + i * sizeof(int32_t), sizeof(int32_t));
        }
    }
    file_unmap(&content->bytes);
    return spool_map(spool, &content->bytes, error) &&
           (!labels->failed || error_out_of_memory(error, "the labels"));
}

/* BERT's and ELECTRA's scripts have shuffled theirs. */
static void hold_last_rows(Content *content) {
    content->kept = 0;
    for (size_t i = CEIL_DIV(content->records, HOLD_OUT_DIVISOR); i < content->records; i++)
        content->kept += packed_row_size((const void *)(content->bytes.data + content->kept));
}

bool content_hold_out_records(Content *content, const char *near, Error *error) {
    if (content->id.rows > 0) {
        hold_last_rows(content);
        return true;
    }
    Spool spool;
    Buffer labels = {0};
    bool *is_held = memory_array(content->records, sizeof *is_held);
    if (!is_held || !choose_all(is_held, content)) {
        free(is_held);
        return error_out_of_memory(error, "holding out records");
    }
    bool ok =
        spool_open(&spool, near, error) && move_records(content, is_held, &spool, &labels, error);
    spool_close(&spool);
    free(is_held);
    buffer_free(&content->labels);
    content->labels = labels;
    return ok;
}
