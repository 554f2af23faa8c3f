/* A run's data: the tokenizer and the train, valid and test splits.
 *
 *     corpus_open(); corpus_fit_settings();      writes nothing into the run folder
 *     settings_resolve(); ... make and lock the run folder ...
 *     corpus_save();
 */
#ifndef PARXL_DATA_CORPUS_H
#define PARXL_DATA_CORPUS_H

#include "parxl/base/progress.h"
#include "parxl/config/settings.h"
#include "parxl/data/split.h"
#include "parxl/text/reading.h"
#include "parxl/text/source_files.h"
#include "parxl/tokenizer/tokenizer.h"

typedef struct Corpus Corpus;

/* A name for the run, safe as a file name: "wikitext-2" for that folder, "novel" for novel.txt.gz,
 * "stdin" for a pipe. */
void corpus_name(char *name, size_t size, const Settings *settings);

typedef struct {
    /* text, valid_file, test_file, the three TFRecord folders, objective, tokenizer,
     * sp_model_prefix, vocab_file, the flags of reading, vocab_size, lowercase, batch_size, seq_len
     * and threads. An encoder's text is cut for this seq_len. */
    const Settings *settings;
    const char *cache_folder; /* the run folder, which need not exist yet */
    /* From a checkpoint or an inherited model, else NULL. It is copied, id order included, and
     * overrides the settings; but labels always come from the data. */
    const Tokenizer *tokenizer;
    /* On a resume, the stored corpus_fingerprint(), else NULL. Other training data is refused
     * (ERROR_USAGE), and only with it does the cache stand in for a source that is gone. */
    const char *fingerprint;
    const Settings *stored;           /* with the fingerprint: the checkpoint's */
    const char *sibling;              /* a run folder whose prepared data this run takes, or NULL */
    bool is_stage;                    /* one of several runs that must read the same tokens */
    const Settings *parent, *teacher; /* of the models that a new run learns from, or NULL */
} CorpusSpec;

/* Reads, trains the tokenizer and encodes, or maps the cache. A text that is too short for one
 * batch is an error. New tokens wait in nameless files, so a failure leaves nothing behind. */
Corpus *corpus_open(const CorpusSpec *spec, const Progress *progress, Error *error);
/* Sets what the data decides: tokenizer, lowercase, vocab_size, num_labels, reads_pairs, data_rules
 * and held_out_lines; for TFRecords seq_len, and a language model's batch_size and eval_batch_size.
 * Then, if cutoffs is "auto", it chooses them. */
void corpus_fit_settings(const Corpus *corpus, Settings *settings);
/* Writes what is new to the cache folder, or has gone from it, durably. After a failure the corpus
 * still works, and a resume encodes again. No other thread may use the splits meanwhile. */
bool corpus_save(Corpus *corpus, Error *error);
void corpus_free(Corpus *corpus);

/* All of these are borrowed from the corpus. */
const Tokenizer *corpus_tokenizer(const Corpus *corpus);
/* NULL only for a SPLIT_TEST that does not exist. */
const Split *corpus_split(const Corpus *corpus, SplitRole role);
/* How often each of the model's ids occurs in the training split; 0 for special tokens. */
const uint64_t *corpus_token_counts(const Corpus *corpus);
/* A short ASCII string that depends on the training data's content alone. */
const char *corpus_fingerprint(const Corpus *corpus);
/* The warnings that a score flatters, which corpus_open() also gave: each ends in a newline, and is
 * not yet safe to print. Empty if there are none. */
const char *corpus_warnings(const Corpus *corpus);

/* Equal for two runs that validate on the same text, whatever their tokenizers; 0 if the token
 * cache cannot tell. */
uint32_t corpus_cached_validation_id(const char *run_folder);

/* The sources that the settings name for each split. */

/* The two options that can name a split: as text, or as TFRecords. */
typedef struct {
    OptionId text, records;
} SplitOptions;

extern const SplitOptions SPLIT_OPTIONS[SPLIT_COUNT];

/* The path given for the role, as text or as TFRecords; empty if there is none. */
const char *corpus_path(const Settings *settings, SplitRole role);
/* Whether that path no longer exists, or is a pipe that this command line did not give. */
bool corpus_has_gone(const Settings *settings, SplitRole role);

/* Fills the zeroed sources. A split that nothing stands for keeps an empty label, and so do those
 * of a path that is skipped. Free them also after a failure. */
bool corpus_find_sources(Source sources[SPLIT_COUNT], const Settings *settings,
                         const bool skips[SPLIT_COUNT], Reading *reading, Error *error);

/* Hands the sink the text of one split, as a new run would have it. With labels, each piece is one
 * record, and reading->label is its label. */
bool corpus_read_split(const Settings *settings, SplitRole role, Reading *reading, TextSink sink,
                       Error *error);

/* --cutoffs=auto: the adaptive-softmax clusters that cost least. `counts` has vocab_size entries,
 * by the model's ids. It reads vocab_size, d_model, tie_embeddings, proj_factor and proj_dims; if
 * proj_dims is set, each gets a tail. */
IntList cutoffs_choose(const uint64_t *counts, const Settings *settings);

#endif
