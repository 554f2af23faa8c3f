#include "parxl/tokenizer/tokenizer.h"

#include "parxl/base/memory.h"

#include <stdlib.h>
#include <string.h>

static const double MANY_UNKNOWN = 0.1;

typedef struct {
    uint64_t count;
    int32_t id;
} Frequency;

/* Stands before the names, and they before the vocabulary's blob. */
typedef struct {
    char magic[8];
    uint64_t names_size;
} LabelsHeader;

static const LabelsHeader LABELS_START = {.magic = "parxllb"};

/* The order is still to be filled in. */
static Tokenizer *allocate(Vocabulary *vocabulary, Error *error) {
    size_t size = (size_t)vocabulary->size;
    Tokenizer *tokenizer = memory_array(1, sizeof *tokenizer + 2 * size * sizeof(int32_t));
    if (!tokenizer) {
        error_out_of_memory(error, "the tokenizer");
        return NULL;
    }
    tokenizer->vocabulary = vocabulary;
    tokenizer->order = (int32_t *)(tokenizer + 1);
    tokenizer->model_ids = tokenizer->order + size;
    return tokenizer;
}

/* False unless the order has each id once. */
static bool invert_order(Tokenizer *tokenizer, int size) {
    memset(tokenizer->model_ids, -1, (size_t)size * sizeof(int32_t));
    for (int32_t id = 0; id < size; id++) {
        int32_t own = tokenizer->order[id];
        if (own < 0 || own >= size || tokenizer->model_ids[own] >= 0)
            return false;
        tokenizer->model_ids[own] = id;
    }
    return true;
}

static int compare_frequencies(const void *left, const void *right) {
    const Frequency *a = left, *b = right;
    return a->count == b->count ? a->id - b->id : a->count > b->count ? -1 : 1;
}

Tokenizer *tokenizer_by_frequency(Vocabulary *vocabulary, const uint64_t *counts, Error *error) {
    int size = vocabulary->size;
    Frequency *frequencies = memory_array((size_t)size, sizeof *frequencies);
    if (!frequencies) {
        error_out_of_memory(error, "the tokenizer");
        return NULL;
    }
    for (int32_t id = 0; id < size; id++)
        frequencies[id] = (Frequency){counts[id], id};
    qsort(frequencies, (size_t)size, sizeof *frequencies, compare_frequencies);
    Tokenizer *tokenizer = allocate(vocabulary, error);
    if (tokenizer) {
        for (int id = 0; id < size; id++)
            tokenizer->order[id] = frequencies[id].id;
        invert_order(tokenizer, size);
    }
    free(frequencies);
    return tokenizer;
}

TokenizerPieces tokenizer_export(const Tokenizer *tokenizer) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    const Buffer *blob = tokenizer->labels.count ? &tokenizer->labelled : &vocabulary->blob;
    return (TokenizerPieces){tokenizer->order, (size_t)vocabulary->size,
                             (const unsigned char *)blob->data, blob->size};
}

static bool store_labels(Tokenizer *tokenizer, Error *error) {
    const Buffer *names = &tokenizer->labels.names, *blob = &tokenizer->vocabulary->blob;
    LabelsHeader header = LABELS_START;
    header.names_size = names->size;
    buffer_free(&tokenizer->labelled);
    if (names->size == 0)
        return true;
    buffer_append(&tokenizer->labelled, &header, sizeof header);
    buffer_append(&tokenizer->labelled, names->data, names->size);
    buffer_append(&tokenizer->labelled, blob->data, blob->size);
    return !tokenizer->labelled.failed || error_out_of_memory(error, "the labels");
}

bool tokenizer_set_labels(Tokenizer *tokenizer, const Labels *labels, Error *error) {
    labels_free(&tokenizer->labels);
    for (int rank = 0; rank < labels->count; rank++)
        if (labels_add(&tokenizer->labels, labels_name(labels, labels_ranked(labels, rank)),
                       "this run", error) < 0)
            return false;
    return store_labels(tokenizer, error);
}

int tokenizer_label_count(const Tokenizer *tokenizer) {
    return tokenizer->labels.count;
}

const char *tokenizer_label(const Tokenizer *tokenizer, int label) {
    return labels_name(&tokenizer->labels, label);
}

static Tokenizer *import_unlabelled(TokenizerPieces pieces, const char *origin, Error *error) {
    Vocabulary *vocabulary = vocabulary_load(pieces.blob, pieces.blob_size, origin, error);
    Tokenizer *tokenizer = vocabulary ? allocate(vocabulary, error) : NULL;
    if (tokenizer && pieces.order_count == (size_t)vocabulary->size) {
        memcpy(tokenizer->order, (const void *)pieces.order, pieces.order_count * sizeof(int32_t));
        if (invert_order(tokenizer, vocabulary->size))
            return tokenizer;
    }
    if (tokenizer)
        error_set_kind(error, ERROR_DAMAGED,
                       "tokenizer.order in %s does not hold each of the %d ids once. Use a sound "
                       "copy of the file.",
                       origin, vocabulary->size);
    vocabulary_free(vocabulary);
    free(tokenizer);
    return NULL;
}

Tokenizer *tokenizer_import(TokenizerPieces pieces, const char *origin, Error *error) {
    LabelsHeader header = {0};
    if (pieces.blob_size >= sizeof header)
        memcpy(&header, pieces.blob, sizeof header);
    if (memcmp(header.magic, LABELS_START.magic, sizeof header.magic) != 0 ||
        header.names_size > pieces.blob_size - sizeof header)
        return import_unlabelled(pieces, origin, error);
    const char *names = (const char *)pieces.blob + sizeof header;
    pieces.blob += sizeof header + header.names_size;
    pieces.blob_size -= sizeof header + header.names_size;
    Tokenizer *tokenizer = import_unlabelled(pieces, origin, error);
    if (!tokenizer || (labels_load(&tokenizer->labels, names, header.names_size, origin, error) &&
                       store_labels(tokenizer, error)))
        return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    vocabulary_free(tokenizer->vocabulary);
    labels_free(&tokenizer->labels);
    buffer_free(&tokenizer->labelled);
    free(tokenizer);
}

int tokenizer_size(const Tokenizer *tokenizer) {
    return tokenizer->vocabulary->size;
}

bool tokenizer_equal(const Tokenizer *a, const Tokenizer *b) {
    const Buffer *left = &a->vocabulary->blob, *right = &b->vocabulary->blob;
    return left->size == right->size && memcmp(left->data, right->data, left->size) == 0 &&
           memcmp(a->order, b->order, (size_t)tokenizer_size(a) * sizeof(int32_t)) == 0;
}

bool tokenizer_knows_text(const Tokenizer *tokenizer) {
    return tokenizer->vocabulary->id != SCHEME_IDS;
}

bool tokenizer_encode(const Tokenizer *tokenizer, TokenList *list, const char *text, size_t size,
                      Error *error) {
    Buffer ids = {(char *)list->ids, list->count * sizeof(int32_t), list->capacity, false};
    Workspace workspace = {0};
    bool ok = vocabulary_encode(tokenizer->vocabulary, &workspace, &ids, text, size, error);
    list->unknown += workspace.unknown;
    workspace_free(&workspace);
    list->ids = (int32_t *)(void *)ids.data;
    list->capacity = ids.capacity;
    for (; ok && list->count < ids.size / sizeof(int32_t); list->count++)
        list->ids[list->count] = tokenizer->model_ids[list->ids[list->count]];
    return ok;
}

void tokenizer_warn_unknown(const char *what, int64_t unknown, int64_t tokens,
                            const Progress *progress) {
    double share = (double)unknown / (double)MAX(tokens, 1);
    if (share >= MANY_UNKNOWN)
        progress_notice(progress, NOTICE_WARNING,
                        "%.0f%% of the tokens of %s are <unk>, because the tokenizer lacks their "
                        "words, so scores on it flatter the model. Subwords learned by parxl, the "
                        "default, spell any text.",
                        100 * share, what);
}

int32_t tokenizer_start_id(const Tokenizer *tokenizer) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    if (vocabulary->line_end >= 0)
        return tokenizer->model_ids[vocabulary->line_end];
    for (int32_t id = 0; tokenizer_knows_text(tokenizer) && id < vocabulary->size; id++) {
        size_t size;
        const char *text = vocabulary_text(vocabulary, tokenizer->order[id], &size);
        if ((size == 1 || (size == 2 && text[0] == ' ')) && text[size - 1] == '.')
            return id;
    }
    return 0;
}

void tokenizer_append_text(const Tokenizer *tokenizer, Buffer *text, int32_t id, bool starts_line) {
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    if (!tokenizer_knows_text(tokenizer)) {
        buffer_printf(text, "%s%d", starts_line ? "" : " ", tokenizer->order[id]);
        return;
    }
    size_t size;
    const char *bytes = vocabulary_text(vocabulary, tokenizer->order[id], &size);
    size_t skipped = starts_line && vocabulary->scheme->spaces_words && size > 0 && *bytes == ' ';
    buffer_append(text, bytes + skipped, size - skipped);
}
