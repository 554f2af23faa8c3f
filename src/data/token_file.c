#include "token_file.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/spool.h"

#include <string.h>

_Static_assert(sizeof(TokenFooter) == 96, "the footer has no padding");

static uint64_t ids_size(const TokenFooter *footer) {
    uint64_t tokens = (uint64_t)(footer->tokens[PART_KEPT] + footer->tokens[PART_HELD_OUT]);
    return ROUND_UP(tokens * (uint64_t)token_id_size(footer->vocabulary_size),
                    TOKEN_FILE_ALIGNMENT);
}

static bool has_rows(const TokenFooter *footer) {
    return memcmp(footer->magic, ROWS_MAGIC, sizeof footer->magic) == 0;
}

static uint64_t size_without_table(const TokenFooter *footer) {
    uint64_t entries = (uint64_t)footer->vocabulary_size + footer->content.shards;
    return ids_size(footer) + entries * sizeof(uint64_t) + footer->notes_size;
}

static bool fits(const TokenFooter *footer, size_t body_size) {
    const ContentId *content = &footer->content;
    bool is_text = content->rows == 0;
    if (is_text && content->width != 0)
        return false;
    if (!is_text &&
        (content->rows < 1 || content->rows > MAX_ROWS ||
         content->width < (has_rows(footer) ? 1 : 2) || content->width > MAX_LENGTH + 1))
        return false;
    for (int part = 0; part < PART_COUNT; part++)
        if ((uint64_t)footer->tokens[part] > body_size ||
            (!is_text && !has_rows(footer) &&
             footer->tokens[part] % ((int64_t)content->rows * content->width) != 0))
            return false;
    uint64_t size = size_without_table(footer);
    return (has_rows(footer) ? size < body_size && (body_size - size) % TOKEN_FILE_ALIGNMENT == 0
                             : size == body_size) &&
           (footer->notes_size == 0 || footer->notes_size >= sizeof(TokenNotes));
}

uint32_t token_footer_key(const TokenFooter *footer) {
    /* One rule holds out other parts of a text that is cut into other files or records. */
    uint32_t held =
        footer->holds_out >= RULE_BY_CONTENT ? (uint32_t)footer->text_bytes[PART_HELD_OUT] : 0;
    return crc32c(footer->holds_out + (held << 8), &footer->content, sizeof footer->content) | 1;
}

static bool read_footer(TokenFooter *footer, const FileMap *map) {
    if (map->size < sizeof *footer)
        return false;
    memcpy(footer, map->data + map->size - sizeof *footer, sizeof *footer);
    return (memcmp(footer->magic, TOKENS_MAGIC, sizeof footer->magic) == 0 || has_rows(footer)) &&
           footer->crc == crc32c(0, footer, offsetof(TokenFooter, crc));
}

bool token_file_footer(TokenFooter *footer, const char *path) {
    FileMap map;
    Error unreadable;
    bool ok = file_map(&map, path, &unreadable) && read_footer(footer, &map);
    file_unmap(&map);
    return ok;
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

static bool is_sound_row(const TokenFile *file, const Row *row) {
    const RowTable *table = &file->table;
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

static bool index_table(TokenFile *file, const RowSummary *summary, size_t size) {
    if (size < sizeof *summary || !fills(summary, size))
        return false;
    int64_t kept = summary->rows[PART_KEPT], all = kept + summary->rows[PART_HELD_OUT];
    RowTable *table = &file->table;
    *table = (RowTable){summary, .rows = (const void *)(summary + 1)};
    table->masks = (const void *)(table->rows + all);
    table->by_length = (const void *)(table->masks + summary->masks);
    table->labels = (const void *)(table->by_length + kept);
    Error damaged;
    bool ok = labels_load(&file->labels, table->labels, (size_t)summary->labels_size, "", &damaged);
    for (int64_t i = 0; ok && i < all; i++)
        ok = is_sound_row(file, &table->rows[i]) && (i >= kept || table->by_length[i] < kept);
    return ok;
}

bool token_file_index(TokenFile *file) {
    const TokenFooter *footer = &file->footer;
    size_t body_size = file->map.size - sizeof *footer;
    if (!read_footer(&file->footer, &file->map) || !fits(footer, body_size))
        return false;
    const unsigned char *table = file->map.data + ids_size(footer);
    size_t table_size = body_size - size_without_table(footer);
    file->id_size = token_id_size(footer->vocabulary_size);
    file->counts = (const void *)(table + table_size);
    file->shard_starts = (const int64_t *)(file->counts + footer->vocabulary_size);
    file->notes = (TokenNotes){.unknown = {-1, -1}};
    if (footer->notes_size)
        memcpy(&file->notes, file->map.data + body_size - sizeof file->notes, sizeof file->notes);
    return !has_rows(footer) || index_table(file, (const void *)table, table_size);
}

bool token_file_load(TokenFile *file, const char *path, const Vocabulary *vocabulary) {
    *file = (TokenFile){.is_shared = true};
    const TokenFooter *footer = &file->footer;
    Error unreadable; /* like a damaged file, it is made again */
    bool ok = file_map(&file->map, path, &unreadable) && token_file_index(file) &&
              footer->vocabulary_crc == vocabulary->crc &&
              footer->vocabulary_size == (uint32_t)vocabulary->size &&
              footer->body_crc == crc32c(0, file->map.data, file->map.size - sizeof *footer);
    if (!ok)
        token_file_close(file);
    return ok;
}

void token_file_detach(TokenFile *file, const char *near) {
    Spool spool = {.fd = -1};
    TokenFile copy = {0};
    Error no_room;
    if (file->is_shared && spool_open(&spool, near, &no_room) &&
        spool_append(&spool, file->map.data, file->map.size, &no_room) &&
        spool_map(&spool, &copy.map, &no_room) && token_file_index(&copy)) {
        TokenFile shared = *file;
        *file = copy;
        copy = shared;
    }
    token_file_close(&copy);
    spool_close(&spool);
}

void token_file_close(TokenFile *file) {
    file_unmap(&file->map);
    labels_free(&file->labels);
    *file = (TokenFile){0};
}
