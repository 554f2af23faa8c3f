/* One source's tokens as a mapped file: nameless when it is made, and part of the token cache once
 * it is saved. In order, with each part padded to 8 bytes:
 *
 *     ids           the vocabulary's own, in 1, 2 or 4 bytes; the held-out ones come last
 *     table         of an encoder's rows: see row_table.h. Such a file has a magic of its own
 *     counts        a uint64_t for each id of the vocabulary, without the held-out tokens
 *     shard starts  an int64_t for each file of records
 *     files         the content's list of them; release 1.0 wrote neither this nor the notes
 *     notes
 *     footer
 *
 * The ids and counts depend on the content and the vocabulary alone, and rows on seq_len too. */
#ifndef PARXL_DATA_TOKEN_FILE_H
#define PARXL_DATA_TOKEN_FILE_H

#include "content.h"
#include "parxl/base/spool.h"
#include "parxl/tokenizer/vocabulary.h"

#include <stdint.h>

enum { TOKEN_FILE_ALIGNMENT = 8 };

typedef enum { PART_KEPT, PART_HELD_OUT, PART_COUNT } Part;

typedef struct {
    char magic[8]; /* with the version: a cache from another release is just stale */
    ContentId content;
    uint64_t stamp; /* the source's, when it was last seen to have this content */
    int64_t tokens[PART_COUNT], text_bytes[PART_COUNT];
    uint32_t vocabulary_crc, vocabulary_size;
    uint32_t holds_out;  /* 0, or the data_rules by which it does */
    uint32_t notes_size; /* with the files */
    uint32_t body_crc;
    uint32_t crc; /* of the footer up to here */
} TokenFooter;

typedef struct {
    int64_t unknown[PART_COUNT]; /* tokens; -1 if they were not counted */
    float overlap;               /* the share of the scored part that is also training text */
    uint32_t overlap_key;        /* of that training text; 0 if it was not measured */
} TokenNotes;

/* Zeroed, it is closed. */
typedef struct {
    FileMap map;
    TokenFooter footer;
    int id_size;
    const void *table; /* NULL for a language model */
    size_t table_size;
    Labels labels; /* those of the table */
    const uint64_t *counts;
    const int64_t *shard_starts;
    TokenNotes notes;
    const char *files;
    size_t files_size;
    bool is_saved;
    bool is_shared; /* the mapping is of a file that others can change */
} TokenFile;

/* False if there is no sound file made with this vocabulary. Its ids may still be out of range, if
 * somebody has forged the checksums. */
bool token_file_load(TokenFile *file, const char *path, const Vocabulary *vocabulary);
/* Equal for the same content, held out the same way, whatever the vocabulary; never 0. */
uint32_t token_footer_key(const TokenFooter *footer);
/* False if the file has no sound footer. It checks nothing else. */
bool token_file_footer(TokenFooter *footer, const char *path);
/* Writes it durably, with the notes and the footer as they are now. */
bool token_file_save(TokenFile *file, const char *path, Error *error);
/* Maps a nameless copy instead, so that emptying the cache cannot kill the process. If there is no
 * room for one, it stays as it is. `near` is as for spool_open(). */
void token_file_detach(TokenFile *file, const char *near);
void token_file_close(TokenFile *file);

static inline uint32_t token_file_id(const TokenFile *file, int64_t index) {
    const void *ids = file->map.data;
    return file->id_size == 1   ? ((const uint8_t *)ids)[index]
           : file->id_size == 2 ? ((const uint16_t *)ids)[index]
                                : ((const uint32_t *)ids)[index];
}

typedef struct {
    Spool spool;
    TokenFooter footer; /* the caller fills in text_bytes */
    TokenNotes notes;   /* and unknown */
    uint64_t *counts;
    Buffer narrowed;
} TokenWriter;

/* token_writer_close() must follow, also after a failure. `near` is as for spool_open(). */
bool token_writer_open(TokenWriter *writer, const Vocabulary *vocabulary, const char *near,
                       Error *error);
bool token_writer_append(TokenWriter *writer, Part part, const int32_t *ids, size_t count,
                         Error *error);
/* Pads what has been written, so that a table may follow the ids. */
bool token_writer_align(TokenWriter *writer, Error *error);
bool token_writer_finish(TokenWriter *writer, TokenFile *file, const Content *content,
                         Error *error);
void token_writer_close(TokenWriter *writer);

#endif
