/* A run's prepared data: a token file for each source, and a manifest. */
#ifndef PARXL_DATA_PREPARED_H
#define PARXL_DATA_PREPARED_H

#include "parxl/data/corpus.h"
#include "token_file.h"

/* The manifest says what the tokens were made of, as JSON Lines: a line for each split that has a
 * token file, and after it one for each of its files. */
typedef struct {
    uint32_t key;   /* token_footer_key() of its tokens; 0 if there are none */
    uint64_t stamp; /* the source's, when it was last found to match them */
    double overlap; /* the share of its scored part that is also training text */
    Buffer files;
} ManifestSplit;

/* False if the file is missing or damaged: all of it can be found out again. */
bool manifest_load(ManifestSplit splits[SPLIT_COUNT], const char *path);
bool manifest_save(const ManifestSplit splits[SPLIT_COUNT], const TokenFile files[SPLIT_COUNT],
                   const char *path, Error *error);

void manifest_add_file(Buffer *files, const char *name, const FileReport *file);
/* Appends a line that names a file by which two lists differ, if there is one. */
void manifest_name_change(Buffer *line, const Buffer *before, const Buffer *now);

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

/* Of a split's token cache. */
Path prepared_path(const char *folder, SplitRole role);
/* As corpus_open() and corpus_save(). Free it also after a failure. */
bool prepared_open(Prepared *prepared, const CorpusSpec *spec, const Progress *progress,
                   Error *error);
bool prepared_save(Prepared *prepared, Error *error);
void prepared_free(Prepared *prepared);

#endif
