/* Texts, records and observers for the tests of the data layer. */
#ifndef PARXL_TESTS_SUPPORT_DATA_H
#define PARXL_TESTS_SUPPORT_DATA_H

#include "support.h"

#include "parxl/data/corpus.h"

/* What the work under heard_progress() has reported. */
typedef struct {
    char notices[8192];
    bool phases[PHASE_COUNT];
    Phase stop_in; /* the phase to interrupt; PHASE_COUNT for none */
} Heard;

extern Heard heard;

/* Forgets what was heard before. */
const Progress *heard_progress(void);

/* Appends lines of made-up words, some far commoner than others, until there are `size` bytes. */
void append_prose(Buffer *text, size_t size, uint64_t seed);
ScratchPath prose_file(const char *name, size_t size, uint64_t seed);

/* Appends the payload with a TFRecord's length and checksums. */
void append_framed(Buffer *file, const void *payload, size_t size);
/* Appends a record of rows x width ids that count up from `first`. */
void append_record(Buffer *file, int rows, int width, int32_t first);
/* Appends a tf.Example of lists, written as "ids=1,2,3 weights=1.0,0.0". */
void append_example(Buffer *file, const char *features);

/* Byte tokens in batches of 2 x 4. Each call starts the one Settings afresh. */
Settings *data_settings(const char *text);
/* A new corpus whose cache folder is scratch_path("run"); NULL with the error set. */
Corpus *try_corpus(const Settings *settings, Error *error);
/* The same, fitting the settings; fails the test on an error. */
Corpus *open_corpus(Settings *settings);
/* Fails the test unless the corpus is refused with both parts in the message. */
void assert_corpus_refused(const Settings *settings, const char *part, const char *other_part);

/* Appends the text of every token of a split of text, read through evaluation batches. */
void append_split_text(Buffer *text, const Split *split, const Tokenizer *tokenizer);
void assert_split_text(const Corpus *corpus, SplitRole role, const char *expected);

#endif
