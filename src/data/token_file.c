#include "token_file.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "row_table.h"

#include <stdlib.h>
#include <string.h>

static const TokenFooter FOOTER_START = {.magic = "parxlc1"}, ROWS_START = {.magic = "parxlr1"};

_Static_assert(sizeof(TokenFooter) == 96, "the footer has no padding");

static int id_size(uint32_t vocabulary_size) {
    return vocabulary_size <= 1U << 8 ? 1 : vocabulary_size <= 1U << 16 ? 2 : 4;
}

static uint32_t footer_crc(const TokenFooter *footer) {
    return crc32c(0, footer, offsetof(TokenFooter, crc));
}

static uint64_t ids_size(const TokenFooter *footer) {
    uint64_t tokens = (uint64_t)(footer->tokens[PART_KEPT] + footer->tokens[PART_HELD_OUT]);
    return ROUND_UP(tokens * (uint64_t)id_size(footer->vocabulary_size), TOKEN_FILE_ALIGNMENT);
}

static bool has_rows(const TokenFooter *footer) {
    return memcmp(footer->magic, ROWS_START.magic, sizeof footer->magic) == 0;
}

static uint64_t size_without_table(const TokenFooter *footer) {
    uint64_t entries = (uint64_t)footer->vocabulary_size + footer->content.shards;
    return ids_size(footer) + entries * sizeof(uint64_t) + footer->notes_size;
}

static void locate_parts(TokenFile *file) {
    file->id_size = id_size(file->footer.vocabulary_size);
    const unsigned char *table = file->map.data + ids_size(&file->footer);
    file->table = has_rows(&file->footer) ? table : NULL;
    file->table_size = file->map.size - sizeof file->footer - size_without_table(&file->footer);
    file->counts = (const uint64_t *)(const void *)(table + file->table_size);
    file->shard_starts = (const int64_t *)(file->counts + file->footer.vocabulary_size);
    file->files = (const char *)(file->shard_starts + file->footer.content.shards);
    file->files_size = file->footer.notes_size ? file->footer.notes_size - sizeof file->notes : 0;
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
    return crc32c(footer->holds_out, &footer->content, sizeof footer->content) | 1;
}

static bool read_footer(TokenFooter *footer, const FileMap *map) {
    if (map->size < sizeof *footer)
        return false;
    memcpy(footer, map->data + map->size - sizeof *footer, sizeof *footer);
    return (memcmp(footer->magic, FOOTER_START.magic, sizeof footer->magic) == 0 ||
            has_rows(footer)) &&
           footer->crc == footer_crc(footer);
}

bool token_file_footer(TokenFooter *footer, const char *path) {
    FileMap map;
    Error unreadable;
    bool ok = file_map(&map, path, &unreadable) && read_footer(footer, &map);
    file_unmap(&map);
    return ok;
}

static bool is_sound(TokenFile *file, const Vocabulary *vocabulary) {
    TokenFooter *footer = &file->footer;
    size_t body_size = file->map.size - sizeof *footer;
    return read_footer(footer, &file->map) && footer->vocabulary_crc == vocabulary->crc &&
           footer->vocabulary_size == (uint32_t)vocabulary->size && fits(footer, body_size) &&
           footer->body_crc == crc32c(0, file->map.data, body_size);
}

bool token_file_load(TokenFile *file, const char *path, const Vocabulary *vocabulary) {
    *file = (TokenFile){.is_saved = true, .is_shared = true};
    Error unreadable; /* like a damaged file, it is made again */
    bool ok = file_map(&file->map, path, &unreadable) && is_sound(file, vocabulary);
    if (ok)
        locate_parts(file);
    if (!ok || (file->table && !row_table_load(file))) {
        token_file_close(file);
        return false;
    }
    file->notes = (TokenNotes){.unknown = {-1, -1}};
    if (file->footer.notes_size)
        memcpy(&file->notes, file->files + file->files_size, sizeof file->notes);
    return true;
}

bool token_file_save(TokenFile *file, const char *path, Error *error) {
    TokenFooter *footer = &file->footer;
    size_t noted = footer->notes_size ? sizeof file->notes : 0;
    size_t fixed = file->map.size - sizeof *footer - noted;
    footer->body_crc = crc32c(crc32c(0, file->map.data, fixed), &file->notes, noted);
    footer->crc = footer_crc(footer);
    FileWriter writer;
    if (!file_writer_open(&writer, path, error) ||
        !file_writer_append(&writer, file->map.data, fixed, error) ||
        !file_writer_append(&writer, &file->notes, noted, error) ||
        !file_writer_append(&writer, footer, sizeof *footer, error) ||
        !file_writer_commit(&writer, FILE_DURABLE, error))
        return false;
    file->is_saved = true;
    return true;
}

void token_file_detach(TokenFile *file, const char *near) {
    Spool spool;
    FileMap copy;
    Error no_room;
    if (!file->is_shared)
        return;
    if (spool_open(&spool, near, &no_room) &&
        spool_append(&spool, file->map.data, file->map.size, &no_room) &&
        spool_map(&spool, &copy, &no_room)) {
        file_unmap(&file->map);
        file->map = copy;
        file->is_shared = false;
        locate_parts(file);
    }
    spool_close(&spool);
}

void token_file_close(TokenFile *file) {
    file_unmap(&file->map);
    labels_free(&file->labels);
    *file = (TokenFile){0};
}

bool token_writer_open(TokenWriter *writer, const Vocabulary *vocabulary, const char *near,
                       Error *error) {
    *writer = (TokenWriter){.footer = FOOTER_START};
    writer->footer.vocabulary_crc = vocabulary->crc;
    writer->footer.vocabulary_size = (uint32_t)vocabulary->size;
    writer->counts = memory_array((size_t)vocabulary->size, sizeof *writer->counts);
    return spool_open(&writer->spool, near, error) &&
           (writer->counts || error_out_of_memory(error, "the token counts"));
}

bool token_writer_append(TokenWriter *writer, Part part, const int32_t *ids, size_t count,
                         Error *error) {
    size_t size = (size_t)id_size(writer->footer.vocabulary_size);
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

bool token_writer_align(TokenWriter *writer, Error *error) {
    static const char padding[TOKEN_FILE_ALIGNMENT] = {0};
    return spool_append(&writer->spool, padding, -writer->spool.size % sizeof padding, error);
}

bool token_writer_finish(TokenWriter *writer, TokenFile *file, const Content *content,
                         Error *error) {
    Spool *spool = &writer->spool;
    TokenFooter *footer = &writer->footer;
    const Buffer *shard_starts = &content->shard_starts;
    size_t files_size = content->files.size < INT32_MAX ? content->files.size : 0;
    footer->notes_size =
        (uint32_t)(sizeof writer->notes + ROUND_UP(files_size, TOKEN_FILE_ALIGNMENT));
    if (spool->size > ids_size(footer))
        memcpy(footer->magic, ROWS_START.magic, sizeof footer->magic);
    if (!token_writer_align(writer, error) ||
        !spool_append(spool, writer->counts, footer->vocabulary_size * sizeof(uint64_t), error) ||
        !spool_append(spool, shard_starts->data, shard_starts->size, error) ||
        !spool_append(spool, content->files.data, files_size, error) ||
        !token_writer_align(writer, error) ||
        !spool_append(spool, &writer->notes, sizeof writer->notes, error))
        return false;
    footer->content = content->id;
    *file = (TokenFile){.footer = *footer, .notes = writer->notes};
    if (!spool_append(spool, footer, sizeof *footer, error) || !spool_map(spool, &file->map, error))
        return false;
    locate_parts(file);
    return !file->table || row_table_load(file) || error_out_of_memory(error, "the labels");
}

void token_writer_close(TokenWriter *writer) {
    spool_close(&writer->spool);
    free(writer->counts);
    buffer_free(&writer->narrowed);
}
