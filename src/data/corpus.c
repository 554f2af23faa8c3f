/* Each source has one token file. Opening goes through all of them at each stage: take the cache
 * where the source looks unchanged; read the others; settle the vocabulary; encode what is new. */
#include "parxl/data/corpus.h"

#include "encode.h"
#include "flattery.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/data/corpus_sources.h"
#include "parxl/data/cutoffs.h"
#include "parxl/data/rows.h"
#include "parxl/text/input.h"
#include "parxl/tokenizer/id_order.h"
#include "parxl/tokenizer/learn.h"
#include "row_checks.h"
#include "row_table.h"
#include "split_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FINGERPRINT_SIZE = 96 };

static const char *const CACHE_NAMES[SPLIT_COUNT] = {RUN_CACHE_FILES};
static const char HELD_OUT[] = ", 5% held out";

struct Corpus {
    char cache_paths[SPLIT_COUNT][PATH_SIZE];
    Tokenizer *tokenizer;
    TokenFile files[SPLIT_COUNT];
    Split splits[SPLIT_COUNT];
    uint64_t *counts;
    char fingerprint[FINGERPRINT_SIZE];
    Buffer warnings;
};

/* What is needed only while a corpus is opened. */
typedef struct {
    Corpus *corpus;
    const CorpusSpec *spec;
    const Progress *progress;
    Vocabulary *vocabulary; /* ours until the corpus has its tokenizer */
    Reading reading;
    Source sources[SPLIT_COUNT];
    Content contents[SPLIT_COUNT]; /* of the sources that had to be read */
    bool is_gone[SPLIT_COUNT];
    bool holds_out;    /* 5% of the training text is not trained on */
    bool has_valid;    /* there is a validation text apart from that */
    Buffer difference; /* names a training file that is not as the cache remembers it */
} Opening;

static bool is_open(const TokenFile *file) {
    return file->map.data != NULL;
}

static bool has_rows(const Opening *opening) {
    return objective_is_encoder(opening->spec->settings->objective);
}

static uint32_t holds_out(const Opening *opening, SplitRole role) {
    return role == SPLIT_TRAIN && opening->holds_out ? 2 : 0;
}

static bool load_known_vocabulary(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    Corpus *corpus = opening->corpus;
    if (spec->tokenizer) {
        corpus->tokenizer = tokenizer_import(tokenizer_export(spec->tokenizer), "the model", error);
        opening->vocabulary = corpus->tokenizer ? corpus->tokenizer->vocabulary : NULL;
        return corpus->tokenizer &&
               learn_check_given(opening->vocabulary, spec->settings, opening->progress, error);
    }
    if (spec->settings->vocab_file[0]) {
        opening->vocabulary = learn_wordpiece(spec->settings, opening->progress, error);
        return opening->vocabulary != NULL;
    }
    if (!spec->settings->sp_model_prefix[0])
        return true;
    bool parts_lines = !opening->reading.is_released && !opening->sources[SPLIT_TRAIN].is_records;
    opening->vocabulary = learn_given(spec->settings, parts_lines, opening->progress, error);
    if (opening->vocabulary && has_rows(opening))
        opening->vocabulary = vocabulary_add_specials(opening->vocabulary, error);
    return opening->vocabulary != NULL;
}

static void load_caches(Opening *opening) {
    for (int role = 0; opening->spec->tokenizer && role < SPLIT_COUNT; role++) {
        const char *path = opening->corpus->cache_paths[role];
        if (!token_file_load(&opening->corpus->files[role], path, opening->vocabulary) &&
            opening->spec->fingerprint && path_exists(path))
            progress_notice(opening->progress, NOTICE_WARNING,
                            "the token cache %s is damaged or stale; making it again", path);
    }
}

static bool fail_gone(const Opening *opening, SplitRole role, Error *error) {
    const char *path = corpus_path(opening->spec->settings, role);
    return error_set(error,
                     "cannot read %s, which is gone, and the token cache %s is missing, damaged "
                     "or of other data. Put the text back, or name it on the command line.",
                     path[0] ? path : corpus_path(opening->spec->settings, SPLIT_TRAIN),
                     opening->corpus->cache_paths[role]);
}

/* The splits of a folder that is gone are known only from the caches that it left. */
static bool settle_splits(Opening *opening, Error *error) {
    const TokenFile *files = opening->corpus->files;
    const Settings *settings = opening->spec->settings;
    if (opening->is_gone[SPLIT_TRAIN]) {
        opening->is_gone[SPLIT_VALID] |=
            !corpus_path(settings, SPLIT_VALID)[0] &&
            (!files[SPLIT_TRAIN].footer.holds_out || is_open(&files[SPLIT_VALID]));
        opening->is_gone[SPLIT_TEST] |=
            !corpus_path(settings, SPLIT_TEST)[0] && is_open(&files[SPLIT_TEST]);
    }
    /* A run that is given a validation text later still trains on what it began with. */
    const char *stored = opening->spec->fingerprint;
    opening->has_valid = opening->sources[SPLIT_VALID].label[0] || opening->is_gone[SPLIT_VALID];
    opening->holds_out = stored ? path_has_suffix(stored, HELD_OUT) : !opening->has_valid;
    return opening->has_valid || opening->holds_out ||
           error_usage(error,
                       "this run had a validation text, and now there is none. It has trained on "
                       "all of %s, so no part can be held out. Name one with --valid_file.",
                       input_label(corpus_path(settings, SPLIT_TRAIN)));
}

static int id_limit(const Opening *opening) {
    const Settings *settings = opening->spec->settings;
    if (opening->vocabulary)
        return opening->vocabulary->size;
    if (settings->tokenizer == TOKENIZER_BYTE)
        return BYTE_VALUES;
    return settings->vocab_size ? settings->vocab_size : MAX_VOCABULARY;
}

/* A cache of release 1.0 has no list of files, so there the times must tell. */
static void name_difference(Opening *opening) {
    const TokenFile *file = &opening->corpus->files[SPLIT_TRAIN];
    struct stat cache, info;
    if (file->files_size > 0)
        content_name_change(&opening->difference, file->files, file->files_size,
                            &opening->contents[SPLIT_TRAIN]);
    else if (stat(opening->corpus->cache_paths[SPLIT_TRAIN], &cache) == 0)
        for (const char *path = NULL; !opening->difference.size &&
                                      (path = source_next(&opening->sources[SPLIT_TRAIN], path));)
            if (stat(path, &info) == 0 && info.st_mtime >= cache.st_mtime)
                buffer_printf(&opening->difference, "%s was written after the run began", path);
}

/* Leaves the role's file open only if it is still right; else its content is read. */
static bool read_source(Opening *opening, SplitRole role, Error *error) {
    const Source *source = &opening->sources[role];
    TokenFile *file = &opening->corpus->files[role];
    Content *content = &opening->contents[role];
    const Settings *settings = opening->spec->settings;
    bool is_wanted = source->label[0] || opening->is_gone[role];
    if (!is_wanted || file->footer.holds_out != holds_out(opening, role) ||
        !rows_suit(file, settings))
        token_file_close(file);
    if (!is_wanted || (is_open(file) && source->stamp && source->stamp == file->footer.stamp))
        return true;
    if (has_rows(opening) && !rows_check_source(source, opening->vocabulary, settings, error))
        return false;
    if (!opening->is_gone[role] &&
        !content_read(content, source, has_rows(opening), id_limit(opening),
                      opening->spec->cache_folder, &opening->reading, error))
        return false;
    if (content->id.size == 0) {
        if (!opening->is_gone[role] && !(source->is_pipe && opening->spec->fingerprint))
            return source_fail_empty(source, error);
        if (role == SPLIT_TRAIN && is_open(file))
            progress_notice(opening->progress, NOTICE_INFO, "%s is gone; using the token cache",
                            input_label(corpus_path(settings, role)));
        return is_open(file) || fail_gone(opening, role, error);
    }
    if (memcmp(&content->id, &file->footer.content, sizeof content->id) == 0)
        return true;
    if (role == SPLIT_TRAIN && source->is_folder)
        name_difference(opening);
    token_file_close(file);
    return !holds_out(opening, role) || content_hold_out(content, !opening->reading.is_released,
                                                         opening->spec->cache_folder, error);
}

static bool account_for_files(Opening *opening, Error *error) {
    const Reading *reading = &opening->reading;
    if (reading->files[SPLIT_TRAIN] + reading->files[SPLIT_VALID] + reading->files[SPLIT_TEST] == 0)
        return true;
    Buffer line = {0};
    reading_summarize(&line, reading, !opening->has_valid);
    bool ok = !line.failed || error_out_of_memory(error, "the list of files");
    if (ok)
        progress_notice(opening->progress, NOTICE_INFO, "files: %s", line.data);
    reading_warn(reading);
    buffer_free(&line);
    return ok;
}

static bool check_fingerprint(Opening *opening, Error *error) {
    Corpus *corpus = opening->corpus;
    const TokenFile *file = &corpus->files[SPLIT_TRAIN];
    const ContentId *id =
        is_open(file) ? &file->footer.content : &opening->contents[SPLIT_TRAIN].id;
    char shape[32] = "text";
    if (id->rows > 0)
        snprintf(shape, sizeof shape, "%dx%d records", id->rows, id->width);
    /* Checkpoints store this string, so its form must stay. */
    snprintf(corpus->fingerprint, FINGERPRINT_SIZE, "%llu bytes of %s, crc32c %08x%s",
             (unsigned long long)id->size, shape, id->crc, opening->holds_out ? HELD_OUT : "");
    const char *expected = opening->spec->fingerprint;
    if (!expected || strcmp(expected, corpus->fingerprint) == 0)
        return true;
    if (opening->contents[SPLIT_TRAIN].id.size == 0 && !opening->sources[SPLIT_TRAIN].stamp)
        return fail_gone(opening, SPLIT_TRAIN, error);
    bool is_named = opening->difference.size > 0;
    return error_usage(
        error,
        "the training data has changed, so this run cannot go on.\n"
        "  the run had: %s\n  %s has: %s\n%s%s%s"
        "Give the same data as before%s; or start another run with --model_name, and "
        "--init_checkpoint to keep the weights; or start afresh with --skip_restore.",
        expected, opening->sources[SPLIT_TRAIN].label, corpus->fingerprint, is_named ? "  " : "",
        buffer_text(&opening->difference), is_named ? "\n" : "",
        is_named ? ", or leave a new file out with --exclude" : "");
}

static Vocabulary *vocabulary_of_records(const Opening *opening, Error *error) {
    const Settings *settings = opening->spec->settings;
    int size = settings->vocab_size;
    for (int role = 0; role < SPLIT_COUNT; role++)
        size = MAX(size, opening->contents[role].largest_id + 1);
    progress_notice(opening->progress, NOTICE_INFO,
                    "no --sp_model_prefix for the records: taking %s ids, and samples will be "
                    "numbers",
                    format_count(size).text);
    return vocabulary_create(SCHEME_IDS, false, size, &(Buffer){0}, "the records", error);
}

static bool make_vocabulary(Opening *opening, Error *error) {
    const Settings *settings = opening->spec->settings;
    const Content *train = &opening->contents[SPLIT_TRAIN];
    bool is_new = !opening->vocabulary;
    if (!opening->vocabulary && train->id.rows > 0 && settings->tokenizer != TOKENIZER_BYTE)
        opening->vocabulary = vocabulary_of_records(opening, error);
    else if (!opening->vocabulary)
        opening->vocabulary = learn_from_text(settings, (const char *)train->bytes.data,
                                              train->kept, opening->progress, error);
    if (opening->vocabulary && is_new && has_rows(opening))
        opening->vocabulary = vocabulary_add_specials(opening->vocabulary, error);
    if (!opening->vocabulary)
        return false;
    int size = opening->vocabulary->size;
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (opening->contents[role].largest_id >= size)
            return error_set(error,
                             "%s has the id %d, outside the vocabulary of %d. Use the tokenizer "
                             "that wrote the records (--sp_model_prefix).",
                             opening->sources[role].label, opening->contents[role].largest_id,
                             size);
    if (settings_is_given(settings, OPTION_vocab_size) && settings->vocab_size &&
        settings->vocab_size != size && !opening->spec->fingerprint)
        progress_notice(opening->progress, NOTICE_INFO,
                        "the vocabulary has %s tokens, not the %s of --vocab_size",
                        format_count(size).text, format_count(settings->vocab_size).text);
    return true;
}

static bool encode_source(Opening *opening, SplitRole role, Error *error) {
    TokenFile *file = &opening->corpus->files[role];
    Content *content = &opening->contents[role];
    if (content->id.size == 0)
        return true;
    const EncodeJob job = {content,
                           opening->sources[role].label,
                           opening->vocabulary,
                           holds_out(opening, role),
                           opening->spec->settings->threads,
                           opening->spec->cache_folder,
                           opening->progress,
                           has_rows(opening) ? opening->spec->settings->seq_len : 0};
    if (!is_open(file) && !encode_content(file, &job, error))
        return false;
    file->is_saved &= file->footer.stamp == opening->sources[role].stamp;
    file->footer.stamp = opening->sources[role].stamp;
    content_free(content);
    return true;
}

static bool make_splits(Opening *opening, Error *error) {
    Corpus *corpus = opening->corpus;
    const TokenFile *train = &corpus->files[SPLIT_TRAIN];
    if (!corpus->tokenizer)
        corpus->tokenizer = tokenizer_by_frequency(opening->vocabulary, train->counts, error);
    if (!corpus->tokenizer || !tokenizer_set_labels(corpus->tokenizer, &train->labels, error))
        return false;
    int size = tokenizer_size(corpus->tokenizer);
    corpus->counts = memory_array((size_t)size, sizeof *corpus->counts);
    if (!corpus->counts)
        return error_out_of_memory(error, "the token counts");
    for (int id = 0; id < size; id++)
        corpus->counts[id] = train->counts[corpus->tokenizer->order[id]];
    for (int role = 0; role < SPLIT_COUNT; role++)
        corpus->splits[role] = (Split){&corpus->files[role], PART_KEPT, corpus->tokenizer};
    if (!opening->has_valid)
        corpus->splits[SPLIT_VALID] = (Split){train, PART_HELD_OUT, corpus->tokenizer};
    return true;
}

static bool check_rows(const Opening *opening, Error *error) {
    const Split *splits = opening->corpus->splits;
    const char *labels[SPLIT_COUNT];
    for (int role = 0; role < SPLIT_COUNT; role++) {
        const char *label = opening->sources[splits[role].file - opening->corpus->files].label;
        labels[role] = label[0] ? label : opening->corpus->cache_paths[role];
    }
    bool ok =
        rows_check_labels(splits[SPLIT_TRAIN].file, labels[SPLIT_TRAIN], opening->progress, error);
    for (int role = 0; ok && role < SPLIT_COUNT; role++)
        ok = !is_open(splits[role].file) ||
             rows_check_split(&splits[role], labels[role], opening->progress, error);
    return ok;
}

static bool check_lengths(const Opening *opening, Error *error) {
    const Settings *settings = opening->spec->settings;
    const Split *splits = opening->corpus->splits, *train = &splits[SPLIT_TRAIN];
    const char *label = opening->sources[SPLIT_TRAIN].label;
    if (train->file->footer.content.rows > 0 && split_tokens(train) == 0)
        return error_set(error,
                         "%s is too short: its one record cannot serve both training and "
                         "validation. Add records, or --valid_directory.",
                         label);
    if (split_epoch_steps(train, settings) == 0)
        return error_set(error,
                         "%s is too short: it has %s tokens to train on, and one batch of %d x %d "
                         "needs %s. Give more text, or lower --batch_size and --seq_len.",
                         label, format_count(split_tokens(train)).text, settings->batch_size,
                         settings->seq_len,
                         format_count((int64_t)settings->batch_size * settings->seq_len + 1).text);
    char held_out[PATH_SIZE + 64];
    snprintf(held_out, sizeof held_out, "the 5%% of %s that is held out for validation", label);
    return split_check_targets(&splits[SPLIT_VALID],
                               opening->has_valid ? opening->sources[SPLIT_VALID].label : held_out,
                               error) &&
           (!is_open(splits[SPLIT_TEST].file) ||
            split_check_targets(&splits[SPLIT_TEST], opening->sources[SPLIT_TEST].label, error));
}

static bool for_each_source(Opening *opening, bool (*stage)(Opening *, SplitRole, Error *),
                            Error *error) {
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (!stage(opening, role, error))
            return false;
    return true;
}

static bool open_stages(Opening *opening, Error *error) {
    Corpus *corpus = opening->corpus;
    const CorpusSpec *spec = opening->spec;
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (!path_format(corpus->cache_paths[role], error, "%s/%s", spec->cache_folder,
                         CACHE_NAMES[role]))
            return false;
    if (!reading_start(&opening->reading, spec->settings, opening->progress, error))
        return false;
    if (!corpus_find_sources(opening->sources, spec->settings,
                             spec->fingerprint ? opening->is_gone : NULL, &opening->reading,
                             error) ||
        !load_known_vocabulary(opening, error))
        return false;
    load_caches(opening);
    return settle_splits(opening, error) && for_each_source(opening, read_source, error) &&
           account_for_files(opening, error) && check_fingerprint(opening, error) &&
           make_vocabulary(opening, error) && for_each_source(opening, encode_source, error) &&
           make_splits(opening, error) &&
           (has_rows(opening) ? check_rows : check_lengths)(opening, error) &&
           flattery_warn(&corpus->warnings, corpus->splits, corpus->files, opening->progress,
                         error);
}

Corpus *corpus_open(const CorpusSpec *spec, const Progress *progress, Error *error) {
    Corpus *corpus = memory_array(1, sizeof *corpus);
    if (!corpus) {
        error_out_of_memory(error, "the corpus");
        return NULL;
    }
    Opening opening = {.corpus = corpus, .spec = spec, .progress = progress};
    bool ok = open_stages(&opening, error);
    for (int role = 0; role < SPLIT_COUNT; role++) {
        source_free(&opening.sources[role]);
        content_free(&opening.contents[role]);
    }
    buffer_free(&opening.difference);
    if (!corpus->tokenizer)
        vocabulary_free(opening.vocabulary);
    if (ok)
        return corpus;
    corpus_free(corpus);
    return NULL;
}

void corpus_fit_settings(const Corpus *corpus, Settings *settings) {
    const Vocabulary *vocabulary = corpus->tokenizer->vocabulary;
    settings->tokenizer = vocabulary->scheme->kind;
    settings->lowercase = vocabulary->lowercase;
    settings->vocab_size = vocabulary->size;
    const ContentId *train = &corpus->files[SPLIT_TRAIN].footer.content;
    const TokenFile *file = &corpus->files[SPLIT_TRAIN];
    bool has_next_sentences = settings->objective == OBJECTIVE_MLM &&
                              row_table_of(file).rows[0].head.label != ROW_NO_LABEL;
    settings->num_labels = has_next_sentences ? 2 : file->labels.count;
    if (train->rows > 0 && file->table) {
        settings->seq_len = train->width;
    } else if (train->rows > 0) {
        settings->batch_size = train->rows;
        settings->seq_len = train->width - 1;
    }
    split_fit_settings(&corpus->splits[SPLIT_VALID], settings);
    split_fit_settings(&corpus->splits[SPLIT_TEST], settings);
    if (settings->cutoffs.is_auto)
        settings->cutoffs = cutoffs_choose(corpus->counts, settings);
}

bool corpus_save(Corpus *corpus, Error *error) {
    for (int role = 0; role < SPLIT_COUNT; role++) {
        TokenFile *file = &corpus->files[role];
        const char *path = corpus->cache_paths[role];
        struct stat info;
        token_file_detach(file, path);
        file->is_saved &= stat(path, &info) == 0 && (size_t)info.st_size == file->map.size;
        if (!is_open(file))
            remove(path); /* of a split that the run no longer has */
        else if (!file->is_saved && !token_file_save(file, path, error))
            return false;
    }
    return true;
}

void corpus_free(Corpus *corpus) {
    if (!corpus)
        return;
    for (int role = 0; role < SPLIT_COUNT; role++)
        token_file_close(&corpus->files[role]);
    tokenizer_free(corpus->tokenizer);
    buffer_free(&corpus->warnings);
    free(corpus->counts);
    free(corpus);
}

const Tokenizer *corpus_tokenizer(const Corpus *corpus) {
    return corpus->tokenizer;
}

const Split *corpus_split(const Corpus *corpus, SplitRole role) {
    return is_open(corpus->splits[role].file) ? &corpus->splits[role] : NULL;
}

const uint64_t *corpus_token_counts(const Corpus *corpus) {
    return corpus->counts;
}

const char *corpus_fingerprint(const Corpus *corpus) {
    return corpus->fingerprint;
}

const char *corpus_warnings(const Corpus *corpus) {
    return buffer_text(&corpus->warnings);
}

uint32_t corpus_cached_validation_id(const char *run_folder) {
    static const SplitRole roles[] = {SPLIT_VALID, SPLIT_TRAIN};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        char path[PATH_SIZE];
        TokenFooter footer;
        Error too_long;
        if (path_format(path, &too_long, "%s/%s", run_folder, CACHE_NAMES[roles[i]]) &&
            token_file_footer(&footer, path) && (roles[i] == SPLIT_VALID || footer.holds_out))
            return token_footer_key(&footer);
    }
    return 0;
}
