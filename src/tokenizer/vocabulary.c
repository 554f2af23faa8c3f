#include "parxl/tokenizer/vocabulary.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION_PLAIN = 1, VERSION_WITH_SPECIALS = 2 };
enum { FOLDS_CASE = 1 << 0, FOLDS_TO_NFC = 1 << 1, KEEPS_ACCENTS = 1 << 2 };

const char *const SPECIAL_NAMES[SPECIAL_COUNT] = {"[CLS]", "[SEP]", "[MASK]", "[PAD]"};

/* Little-endian, as every number that parxl stores. */
typedef struct {
    char magic[8];
    uint32_t version, scheme, folding, size;
} BlobHeader;

static const BlobHeader BLOB_START = {.magic = "parxltk", .version = VERSION_PLAIN};

static bool load_bytes(Vocabulary *vocabulary, const char *payload, size_t size, Error *error) {
    (void)payload;
    for (int value = 0; value < BYTE_VALUES; value++) {
        buffer_append(&vocabulary->texts, &(unsigned char){(unsigned char)value}, 1);
        vocabulary_end_text(vocabulary);
    }
    vocabulary->line_end = '\n';
    return size == 0 || error_set_kind(error, ERROR_DAMAGED, "it is too long");
}

static bool encode_bytes(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                         const char *text, size_t size, Error *error) {
    (void)vocabulary, (void)workspace, (void)error;
    int32_t *added = (int32_t *)(void *)buffer_extend(ids, size * sizeof *added);
    for (size_t i = 0; added && i < size; i++)
        added[i] = (unsigned char)text[i];
    return true;
}

static const Scheme BYTES_SCHEME = {TOKENIZER_BYTE, false, load_bytes, encode_bytes, NULL};
static const Scheme IDS_SCHEME = {.kind = TOKENIZER_SENTENCEPIECE};

static const Scheme *const SCHEMES[SCHEME_COUNT] = {
    [SCHEME_BYTES] = &BYTES_SCHEME,
    [SCHEME_WORDS] = &WORDS_SCHEME,
    [SCHEME_IDS] = &IDS_SCHEME,
#ifdef PARXL_SENTENCEPIECE
    [SCHEME_SUBWORDS] = &SUBWORDS_SCHEME,
    [SCHEME_GIVEN] = &GIVEN_SCHEME,
    [SCHEME_GIVEN_LINES] = &GIVEN_LINES_SCHEME,
#endif
    [SCHEME_WORDPIECE] = &WORDPIECE_SCHEME,
};

static void append_specials(Vocabulary *vocabulary) {
    for (int special = 0; special < ADDED_SPECIALS; special++) {
        vocabulary->specials[special] = vocabulary->size;
        buffer_printf(&vocabulary->texts, " %s", SPECIAL_NAMES[special]);
        vocabulary_end_text(vocabulary);
    }
}

static bool fill(Vocabulary *vocabulary, BlobHeader header, const char *payload, size_t size,
                 Error *error) {
    if (header.scheme >= SCHEME_COUNT || header.folding >= 2 * KEEPS_ACCENTS ||
        (header.scheme == SCHEME_IDS && header.version != VERSION_PLAIN))
        return error_set_kind(error, ERROR_DAMAGED, "its kind is unknown");
    const Scheme *scheme = SCHEMES[header.scheme];
    if (!scheme)
        return error_set(error, "this parxl was built without SentencePiece. Install it (on "
                                "Debian, libsentencepiece-dev), and build parxl again");
    *vocabulary = (Vocabulary){.id = (SchemeId)header.scheme,
                               .scheme = scheme,
                               .lowercase = header.folding & FOLDS_CASE,
                               .strips_accents =
                                   header.scheme == SCHEME_WORDPIECE &&
                                   (header.folding & (FOLDS_CASE | KEEPS_ACCENTS)) == FOLDS_CASE,
                               .composes = header.folding & FOLDS_TO_NFC,
                               .line_end = -1,
                               .specials = {-1, -1, -1, -1}};
    if (!scheme->load)
        vocabulary->size = (int)MIN(header.size, MAX_VOCABULARY + 1);
    else if (!scheme->load(vocabulary, payload, size, error))
        return false;
    if (header.version == VERSION_WITH_SPECIALS && !vocabulary_has_specials(vocabulary))
        append_specials(vocabulary);
    if (vocabulary->size < 1 || vocabulary->size > MAX_VOCABULARY)
        return error_set_kind(error, ERROR_DAMAGED, "it has no tokens, or too many");
    header.size = (uint32_t)vocabulary->size;
    buffer_append(&vocabulary->blob, &header, sizeof header);
    buffer_append(&vocabulary->blob, payload, size);
    if (vocabulary->blob.failed || vocabulary->texts.failed || vocabulary->text_ends.failed)
        return error_set(error, "memory is short");
    vocabulary->crc = crc32c(0, vocabulary->blob.data, vocabulary->blob.size);
    return true;
}

/* The error holds the cause so far. */
static Vocabulary *fail(Vocabulary *vocabulary, const char *origin, Error *error) {
    vocabulary_free(vocabulary);
    if (error->kind == ERROR_DAMAGED)
        error_set_kind(error, ERROR_DAMAGED,
                       "the tokenizer in %s is damaged: %s. Use a sound copy of the file.", origin,
                       error->message);
    else
        error_set_kind(error, error->kind, "cannot load the tokenizer in %s: %s.", origin,
                       error->message);
    return NULL;
}

static Vocabulary *create(BlobHeader header, const char *payload, size_t size, const char *origin,
                          Error *error) {
    Vocabulary *vocabulary = memory_array(1, sizeof *vocabulary);
    if (!vocabulary) {
        error_out_of_memory(error, "the tokenizer");
        return NULL;
    }
    return fill(vocabulary, header, payload, size, error) ? vocabulary
                                                          : fail(vocabulary, origin, error);
}

Vocabulary *vocabulary_create(SchemeId id, bool lowercase, int size, const Buffer *payload,
                              const char *origin, Error *error) {
    BlobHeader header = BLOB_START;
    header.version = id == SCHEME_WORDPIECE ? VERSION_WITH_SPECIALS : VERSION_PLAIN;
    header.scheme = id;
    bool composes = id != SCHEME_BYTES && id != SCHEME_IDS;
    header.folding = (lowercase ? FOLDS_CASE : 0) | (composes ? FOLDS_TO_NFC : 0);
    if (id == SCHEME_WORDPIECE && wordpiece_has_accents(buffer_text(payload), payload->size))
        header.folding |= KEEPS_ACCENTS;
    header.size = (uint32_t)size;
    return create(header, buffer_text(payload), payload->size, origin, error);
}

Vocabulary *vocabulary_load(const void *blob, size_t size, const char *origin, Error *error) {
    BlobHeader header = {0};
    if (size >= sizeof header)
        memcpy(&header, blob, sizeof header);
    if (memcmp(header.magic, BLOB_START.magic, sizeof header.magic) != 0 || header.version == 0) {
        error_set_kind(error, ERROR_DAMAGED, "it has no header");
        return fail(NULL, origin, error);
    }
    if (header.version > VERSION_WITH_SPECIALS) {
        error_set_kind(error, ERROR_TOO_NEW, "it is of version %u, from a newer parxl. Upgrade",
                       header.version);
        return fail(NULL, origin, error);
    }
    Vocabulary *vocabulary =
        create(header, (const char *)blob + sizeof header, size - sizeof header, origin, error);
    if (!vocabulary || (uint32_t)vocabulary->size == header.size)
        return vocabulary;
    error_set_kind(error, ERROR_DAMAGED, "it has %d tokens, not %u", vocabulary->size, header.size);
    return fail(vocabulary, origin, error);
}

Vocabulary *vocabulary_add_specials(Vocabulary *vocabulary, Error *error) {
    BlobHeader header;
    memcpy(&header, vocabulary->blob.data, sizeof header);
    header.version = VERSION_WITH_SPECIALS;
    size_t size;
    const char *payload = vocabulary_payload(vocabulary, &size);
    Vocabulary *grown = create(header, payload, size, "this run", error);
    vocabulary_free(vocabulary);
    return grown;
}

bool vocabulary_has_specials(const Vocabulary *vocabulary) {
    return vocabulary->specials[SPECIAL_MASK] >= 0;
}

bool vocabulary_is_special(const Vocabulary *vocabulary, int32_t id) {
    for (Special special = 0; special < SPECIAL_COUNT; special++)
        if (vocabulary->specials[special] == id)
            return true;
    return false;
}

const char *vocabulary_payload(const Vocabulary *vocabulary, size_t *size) {
    *size = vocabulary->blob.size - sizeof(BlobHeader);
    return vocabulary->blob.data + sizeof(BlobHeader);
}

void vocabulary_free(Vocabulary *vocabulary) {
    if (!vocabulary)
        return;
    if (vocabulary->state)
        vocabulary->scheme->unload(vocabulary->state);
    buffer_free(&vocabulary->blob);
    buffer_free(&vocabulary->texts);
    buffer_free(&vocabulary->text_ends);
    free(vocabulary);
}

void vocabulary_end_text(Vocabulary *vocabulary) {
    buffer_append(&vocabulary->text_ends, &vocabulary->texts.size, sizeof(size_t));
    vocabulary->size++;
}

const char *vocabulary_text(const Vocabulary *vocabulary, int32_t id, size_t *size) {
    const size_t *ends = (const size_t *)(const void *)vocabulary->text_ends.data;
    size_t start = id > 0 ? ends[id - 1] : 0;
    *size = ends[id] - start;
    return buffer_text(&vocabulary->texts) + start;
}

size_t vocabulary_chunk(const char *text, size_t size) {
    return size <= VOCABULARY_CHUNK ? size : boundary_before(text, 0, VOCABULARY_CHUNK);
}

bool workspace_fold(Workspace *workspace, bool composes, bool lowercase, const char **text,
                    size_t *size, Error *error) {
    return (!composes || unicode_compose(&workspace->composed, text, size, error)) &&
           (!lowercase || unicode_lowercase(&workspace->lowered, text, size, error));
}

bool vocabulary_encode(const Vocabulary *vocabulary, Workspace *workspace, Buffer *ids,
                       const char *text, size_t size, Error *error) {
    if (!vocabulary->scheme->encode)
        return error_set(error, "this model comes from TFRecords without their tokenizer, so it "
                                "cannot read text. Give it TFRecords, or train it with "
                                "--sp_model_prefix.");
    for (size_t at = 0; at < size;) {
        const char *chunk = text + at;
        size_t length = vocabulary_chunk(chunk, size - at);
        at += length;
        /* WordPiece has its own way to lower case. */
        bool lowercase = vocabulary->lowercase && vocabulary->id != SCHEME_WORDPIECE;
        if (!workspace_fold(workspace, vocabulary->composes, lowercase, &chunk, &length, error) ||
            !vocabulary->scheme->encode(vocabulary, workspace, ids, chunk, length, error))
            return false;
    }
    return !ids->failed || error_out_of_memory(error, "the tokens");
}

void workspace_free(Workspace *workspace) {
    buffer_free(&workspace->composed);
    buffer_free(&workspace->lowered);
    buffer_free(&workspace->spaced);
    free(workspace->memo);
    *workspace = (Workspace){0};
}
