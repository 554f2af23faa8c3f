/* A run's prepared data: a token file for each source, and a manifest. */
#ifndef PARXL_DATA_PREPARED_H
#define PARXL_DATA_PREPARED_H

#include "manifest.h"
#include "parxl/data/corpus.h"
#include "token_file.h"

enum { FINGERPRINT_SIZE = 96 };

/* Zeroed, it is empty. */
typedef struct {
    char folder[PATH_SIZE], sibling[PATH_SIZE];
    char labels[SPLIT_COUNT][PATH_SIZE]; /* of the sources, for messages */
    Tokenizer *tokenizer;
    TokenFile files[SPLIT_COUNT];
    bool is_saved[SPLIT_COUNT], is_manifest_saved;
    ManifestSplit manifest[SPLIT_COUNT];
    bool knows_overlaps; /* those of the manifest are of these files */
    char fingerprint[FINGERPRINT_SIZE];
} Prepared;

/* As corpus_open() and corpus_save(). Free it also after a failure. */
bool prepared_open(Prepared *prepared, const CorpusSpec *spec, const Progress *progress,
                   Error *error);
bool prepared_save(Prepared *prepared, Error *error);
void prepared_free(Prepared *prepared);

#endif
