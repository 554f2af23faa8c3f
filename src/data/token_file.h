/* One source's tokens as a mapped file: nameless when it is made, and part of the token cache once
 * it is saved. In order, with each part padded to 8 bytes:
 *
 *     ids           the vocabulary's own, in 1, 2 or 4 bytes; the held-out ones come last
 *     table         of an encoder's rows: see RowTable. Such a file has a magic of its own
 *     counts        a uint64_t for each id of the vocabulary, without the held-out tokens
 *     shard starts  an int64_t for each file of records
 *     notes         stored files may have none, or other bytes before them
 *     footer
 *
 * The ids and counts depend on the content and the vocabulary alone, and rows on seq_len too. */
#ifndef PARXL_DATA_TOKEN_FILE_H
#define PARXL_DATA_TOKEN_FILE_H

#include "content.h"
#include "parxl/tokenizer/vocabulary.h"

enum { TOKEN_FILE_ALIGNMENT = 8 };
#define TOKENS_MAGIC "parxlc1"
#define ROWS_MAGIC "parxlr1"

typedef enum { PART_KEPT, PART_HELD_OUT, PART_COUNT } Part;

typedef struct {
    char magic[8];
    ContentId content;
    uint64_t unused;
    int64_t tokens[PART_COUNT], text_bytes[PART_COUNT];
    uint32_t vocabulary_crc, vocabulary_size;
    uint32_t holds_out; /* 0, or the data_rules by which it does */
    uint32_t notes_size;
    uint32_t body_crc;
    uint32_t crc; /* of the footer up to here */
} TokenFooter;

typedef struct {
    int64_t unknown[PART_COUNT]; /* tokens; -1 if they were not counted */
    float unknown_byte_share;    /* of the last part that has text, which is the one to score */
    uint32_t is_stale;           /* then that is some other figure */
} TokenNotes;

typedef struct {
    int64_t rows[PART_COUNT], masks, labels_size;
    int64_t shortened, empty; /* labelled texts that lost their ends, or were left out */
    int32_t limit;            /* the seq_len for which text was cut; 0 for TFRecords */
    int32_t longest;
} RowSummary;

typedef struct {
    RowHead head;
    int64_t first_id, first_mask;
} Row;

/* Its parts lie in this order, and are borrowed from the file. */
typedef struct {
    const RowSummary *summary;
    const Row *rows; /* in the source's order; the held-out ones come last */
    const StoredMask *masks;
    const uint32_t *by_length; /* the numbers of the rows that are kept, the shortest first */
    const char *labels;        /* the source's names for them */
} RowTable;

/* Zeroed, it is closed. */
typedef struct {
    FileMap map;
    TokenFooter footer;
    int id_size;
    RowTable table; /* zeroed for a language model */
    Labels labels;  /* those of the table */
    const uint64_t *counts;
    const int64_t *shard_starts;
    TokenNotes notes;
    bool is_shared; /* the mapping is of a file that others can change */
} TokenFile;

static inline int token_id_size(uint32_t vocabulary_size) {
    return vocabulary_size <= 1U << 8 ? 1 : vocabulary_size <= 1U << 16 ? 2 : 4;
}

/* False if there is no sound file made with this vocabulary. Its ids may still be out of range, if
 * somebody has forged the checksums. */
bool token_file_load(TokenFile *file, const char *path, const Vocabulary *vocabulary);
/* Equal for the same content, held out the same way, whatever the vocabulary; never 0. */
uint32_t token_footer_key(const TokenFooter *footer);
/* False if the file has no sound footer. It checks nothing else. */
bool token_file_footer(TokenFooter *footer, const char *path);
/* Finds the parts of file->map, whose checksums it does not check. False if they do not fit. */
bool token_file_index(TokenFile *file);
/* Maps a nameless copy instead, so that emptying the cache cannot kill the process. If there is no
 * room for one, it stays as it is. `near` is as for spool_open(). */
void token_file_detach(TokenFile *file, const char *near);
void token_file_close(TokenFile *file);

static inline bool token_file_is_open(const TokenFile *file) {
    return file->map.data != NULL;
}

static inline uint32_t token_file_id(const TokenFile *file, int64_t index) {
    const void *ids = file->map.data;
    return file->id_size == 1   ? ((const uint8_t *)ids)[index]
           : file->id_size == 2 ? ((const uint16_t *)ids)[index]
                                : ((const uint32_t *)ids)[index];
}

#endif
