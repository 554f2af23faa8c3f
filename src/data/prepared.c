/* Opening takes what has been prepared; reads a source only if it has no tokens, or looks changed;
 * settles the vocabulary; and encodes what is new. */
#include "prepared.h"

#include "encode.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/text/input.h"
#include "parxl/tokenizer/tokenizer.h"
#include "parxl/tokenizer/vocabulary.h"
#include "split_view.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Path prepared_path(const char *folder, SplitRole role) {
    return path_in(folder, (const char *const[SPLIT_COUNT]){RUN_CACHE_FILES}[role]);
}

/* What is needed only while a corpus is opened. */
typedef struct {
    Prepared *prepared;
    const CorpusSpec *spec;
    const Progress *progress;
    Vocabulary *vocabulary; /* ours until the corpus has its tokenizer */
    Reading reading;
    Source sources[SPLIT_COUNT];
    Content contents[SPLIT_COUNT]; /* of the sources that are to be encoded */
} Opening;

static bool has_rows(const Opening *opening) {
    return objective_traits(opening->spec->settings)->reads_rows;
}

static bool has_split(const Opening *opening, SplitRole role) {
    return token_file_is_open(&opening->prepared->files[role]) ||
           opening->contents[role].id.size > 0;
}

static bool take_tokenizer(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    Prepared *prepared = opening->prepared;
    if (!spec->tokenizer)
        return true;
    prepared->tokenizer = tokenizer_import(tokenizer_export(spec->tokenizer), "the model", error);
    opening->vocabulary = prepared->tokenizer ? prepared->tokenizer->vocabulary : NULL;
    opening->reading.composes_labels =
        !spec->stored || labels_are_composed(&spec->tokenizer->labels);
    return prepared->tokenizer &&
           (spec->sibling ||
            learn_check_given(opening->vocabulary, spec->settings, opening->progress, error));
}

static bool load_given_vocabulary(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    if (opening->vocabulary)
        return true;
    if (spec->settings->vocab_file[0]) {
        opening->vocabulary = learn_wordpiece(spec->settings, opening->progress, error);
        return opening->vocabulary != NULL;
    }
    if (!spec->settings->sp_model_prefix[0])
        return true;
    bool parts_lines = !opening->sources[SPLIT_TRAIN].is_records;
    opening->vocabulary = learn_given(spec->settings, parts_lines, opening->progress, error);
    if (opening->vocabulary && has_rows(opening))
        opening->vocabulary = vocabulary_add_specials(opening->vocabulary, error);
    return opening->vocabulary != NULL;
}

/* Checkpoints store this string, so its form must stay. */
static void write_fingerprint(char text[FINGERPRINT_SIZE], const ContentId *id, bool holds_out) {
    char shape[32] = "text";
    if (id->rows > 0)
        snprintf(shape, sizeof shape, "%dx%d records", id->rows, id->width);
    snprintf(text, FINGERPRINT_SIZE, "%llu bytes of %s, crc32c %08x%s",
             (unsigned long long)id->size, shape, id->crc, holds_out ? ", 5% held out" : "");
}

static bool has_fingerprint(const Opening *opening, const ContentId *id, bool holds_out) {
    char text[FINGERPRINT_SIZE];
    write_fingerprint(text, id, holds_out);
    return strcmp(text, opening->spec->fingerprint) == 0;
}

static bool load_prepared(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    Prepared *prepared = opening->prepared;
    const char *folder = spec->sibling ? spec->sibling : prepared->folder;
    bool is_own = strcmp(folder, prepared->folder) == 0;
    if (!spec->sibling && !spec->fingerprint)
        return true;
    for (int role = 0; role < SPLIT_COUNT; role++) {
        char *path = prepared->labels[role];
        if (!path_format(path, error, "%s", prepared_path(folder, role).text))
            return false;
        file_limit_readers(path);
        prepared->is_saved[role] = is_own;
        if (!token_file_load(&prepared->files[role], path, opening->vocabulary) &&
            path_exists(path))
            progress_notice(opening->progress, NOTICE_WARNING,
                            "the token cache %s is damaged; making it again", path);
        const TokenFooter *footer = &prepared->files[role].footer;
        if (role == SPLIT_TRAIN && spec->fingerprint &&
            !has_fingerprint(opening, &footer->content, footer->holds_out))
            token_file_close(&prepared->files[role]);
    }
    prepared->knows_overlaps =
        manifest_load(prepared->manifest, path_in(folder, RUN_MANIFEST_FILE).text);
    prepared->is_manifest_saved = prepared->knows_overlaps && is_own;
    return true;
}

/* Whether this command line names another text for the split than the run had. */
static bool is_renamed(const Opening *opening, SplitRole role) {
    const CorpusSpec *spec = opening->spec;
    return spec->stored &&
           strcmp(corpus_path(spec->settings, role), corpus_path(spec->stored, role)) != 0;
}

/* The trials of a sweep share their first run's tokens, and look at no text while those are whole.
 */
static bool find_sources(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    const Prepared *prepared = opening->prepared;
    const TokenFile *train = &prepared->files[SPLIT_TRAIN];
    bool is_whole = token_file_is_open(train) &&
                    (train->footer.holds_out || token_file_is_open(&prepared->files[SPLIT_VALID]));
    bool skips[SPLIT_COUNT];
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        is_whole &= token_file_is_open(&prepared->files[role]) || !prepared->manifest[role].key;
        skips[role] =
            spec->stored && !is_renamed(opening, role) && corpus_has_gone(spec->settings, role);
    }
    if (spec->sibling && is_whole)
        return true;
    if (skips[SPLIT_TRAIN] && token_file_is_open(train))
        progress_notice(opening->progress, NOTICE_INFO, "%s is gone; using the token cache",
                        input_label(corpus_path(spec->settings, SPLIT_TRAIN)));
    return corpus_find_sources(opening->sources, spec->settings, skips, &opening->reading, error);
}

static int id_limit(const Opening *opening) {
    const Settings *settings = opening->spec->settings;
    if (opening->vocabulary)
        return opening->vocabulary->size;
    if (settings->tokenizer == TOKENIZER_BYTE)
        return BYTE_VALUES;
    return settings->vocab_size ? settings->vocab_size : MAX_VOCABULARY;
}

static bool fail_changed(const Opening *opening, SplitRole role, Error *error) {
    const Content *content = &opening->contents[role];
    char now[FINGERPRINT_SIZE];
    Buffer change = {0};
    write_fingerprint(now, &content->id, false);
    if (opening->sources[role].is_folder)
        manifest_name_change(&change, &opening->prepared->manifest[role].files, &content->files);
    error_usage(error,
                "the %s data has changed, so this run cannot go on.\n  %s now has %s\n%s"
                "Give the same data as before%s; or start another run with --model_name, and "
                "--init_checkpoint to keep the weights; or start afresh with --skip_restore.",
                role == SPLIT_TRAIN ? "training" : split_role_name(role),
                opening->prepared->labels[role], now, buffer_text(&change),
                change.size ? ", or leave a new file out with --exclude" : "");
    buffer_free(&change);
    return false;
}

static bool fail_lost(const Opening *opening, SplitRole role, Error *error) {
    return error_set(error,
                     "the token cache %s is missing, damaged or of other data, and its text is "
                     "gone. Put the text back, or name it on the command line.",
                     prepared_path(opening->prepared->folder, role).text);
}

/* An earlier release chose other files, took other fields, kept private keys and guessed at
 * encodings, so where one of those may be the cause, a difference shows nothing. */
static bool was_read_otherwise(const Opening *opening, SplitRole role, bool is_read) {
    const CorpusSpec *spec = opening->spec;
    return spec->stored && spec->stored->data_rules < RULE_END &&
           (!is_read || opening->sources[role].is_folder || opening->reading.records > 0 ||
            opening->reading.remarks[REMARK_KEYS] > 0) &&
           strcmp(path_name(corpus_path(spec->settings, role)),
                  path_name(corpus_path(spec->stored, role))) == 0;
}

/* For a split that has tokens. It keeps them, unless the command line names another text to score.
 */
static bool compare_source(Opening *opening, SplitRole role, bool is_read, Error *error) {
    Prepared *prepared = opening->prepared;
    const Source *source = &opening->sources[role];
    Content *content = &opening->contents[role];
    bool is_same =
        memcmp(&content->id, &prepared->files[role].footer.content, sizeof content->id) == 0;
    bool is_replaced = role != SPLIT_TRAIN && !opening->spec->is_stage && is_renamed(opening, role);
    if (is_same || (is_read && content->id.size == 0 && source->is_pipe)) {
        prepared->manifest[role].stamp = source->stamp;
    } else if (is_replaced) {
        token_file_close(&prepared->files[role]);
        return is_read;
    } else if (was_read_otherwise(opening, role, is_read)) {
        prepared->manifest[role].stamp = source->stamp;
        progress_notice(
            opening->progress, NOTICE_INFO,
            "%s has changed, or an earlier parxl read it otherwise; using the token cache",
            source->label);
    } else if (!is_read || role == SPLIT_TRAIN) {
        return is_read && fail_changed(opening, role, error);
    } else {
        progress_notice(opening->progress, NOTICE_WARNING,
                        "%s has changed. This run still scores the text that it began with, so "
                        "that its scores compare. parxl eval scores the new one.",
                        source->label);
    }
    prepared->is_manifest_saved = false;
    content_free(content);
    return true;
}

/* Competitions keep their test labels to themselves. */
static bool leave_test_unscored(Opening *opening) {
    const char *label = opening->sources[SPLIT_TEST].label;
    progress_notice(opening->progress, NOTICE_WARNING,
                    "%s has none of the training labels, so the test part is not scored. parxl "
                    "classify gives its texts labels.",
                    label);
    content_free(&opening->contents[SPLIT_TEST]);
    return true;
}

/* A validation part that an earlier release did not see as one is in the run's training tokens. */
static bool is_newly_found(const Opening *opening) {
    const Settings *stored = opening->spec->stored;
    const TokenFile *files = opening->prepared->files;
    return stored && stored->data_rules < RULE_END && files[SPLIT_TRAIN].footer.holds_out &&
           !token_file_is_open(&files[SPLIT_VALID]) &&
           !corpus_path(opening->spec->settings, SPLIT_VALID)[0];
}

static bool read_source(Opening *opening, SplitRole role, Error *error) {
    const CorpusSpec *spec = opening->spec;
    const Source *source = &opening->sources[role];
    const ManifestSplit *noted = &opening->prepared->manifest[role];
    TokenFile *file = &opening->prepared->files[role];
    Content *content = &opening->contents[role];
    if (role == SPLIT_VALID && is_newly_found(opening))
        return true;
    if (!source->label[0] && is_renamed(opening, role) && !spec->is_stage) {
        token_file_close(file);
        return true;
    }
    if (!source->label[0])
        return token_file_is_open(file) || (!noted->key && role != SPLIT_TRAIN) ||
               fail_lost(opening, role, error);
    memcpy(opening->prepared->labels[role], source->label, sizeof source->label);
    if (token_file_is_open(file) && source->stamp && source->stamp == noted->stamp &&
        noted->key == token_footer_key(&file->footer))
        return true;
    file_limit_readers_by_folders(corpus_path(spec->settings, role), spec->cache_folder);
    *content = (Content){has_rows(opening), spec->cache_folder, opening->progress,
                         .threads = spec->settings->threads};
    bool is_read = (!has_rows(opening) ||
                    rows_check_source(source, opening->vocabulary, spec->settings, error)) &&
                   content_read(content, source, id_limit(opening), &opening->reading, error);
    if (token_file_is_open(file) && (is_read || error->kind != ERROR_INTERRUPTED))
        return compare_source(opening, role, is_read, error);
    if (!is_read && role == SPLIT_TEST && opening->reading.fault == OMIT_NO_LABELS)
        return leave_test_unscored(opening);
    return is_read && (content->id.size > 0 || source_fail_empty(source, error));
}

static bool check_labels(Opening *opening, Error *error) {
    const Prepared *prepared = opening->prepared;
    Content *train = &opening->contents[SPLIT_TRAIN];
    const Labels *test = &opening->contents[SPLIT_TEST].label_names;
    const Labels *stored = opening->spec->stored ? &prepared->tokenizer->labels : &(Labels){0};
    if (!rows_check_labels(train, stored, prepared->labels[SPLIT_TRAIN], error))
        return false;
    const Labels *classes =
        train->id.size > 0 ? &train->label_names : &prepared->files[SPLIT_TRAIN].labels;
    for (int32_t i = 0; i < test->count; i++)
        if (labels_find_alike(classes, labels_name(test, i)) >= 0)
            return true;
    return test->count == 0 || leave_test_unscored(opening);
}

/* A run that is given a validation text later still trains on what it began with. */
static bool hold_out(Opening *opening, Error *error) {
    const CorpusSpec *spec = opening->spec;
    const TokenFile *file = &opening->prepared->files[SPLIT_TRAIN];
    Content *content = &opening->contents[SPLIT_TRAIN];
    const char *path = input_label(corpus_path(spec->settings, SPLIT_TRAIN));
    bool holds_out = token_file_is_open(file) ? file->footer.holds_out
                     : spec->stored           ? has_fingerprint(opening, &content->id, true)
                                              : !has_split(opening, SPLIT_VALID);
    if (spec->stored && !token_file_is_open(file) &&
        !has_fingerprint(opening, &content->id, holds_out))
        return fail_changed(opening, SPLIT_TRAIN, error);
    if (!holds_out && !has_split(opening, SPLIT_VALID))
        return error_usage(
            error,
            "this run had a validation text, and now there is none. It has trained on "
            "all of %s, so no part can be held out. Name one with --valid_file.",
            path);
    if (!holds_out || token_file_is_open(file))
        return true;
    const Settings *ruling = spec->stored   ? spec->stored
                             : spec->parent ? spec->parent
                                            : spec->teacher;
    if (spec->stored && spec->stored->data_rules == RULE_OF_1_1 && content->id.rows == 0)
        return error_set(error,
                         "the token cache in %s is missing or damaged, and only parxl 1.1 can hold "
                         "out the same text again. "
                         "Put the cache back, or go on in another run with --init_checkpoint.",
                         spec->cache_folder);
    return content_hold_out(content, ruling ? ruling->data_rules : 0, spec->stored != NULL, error);
}

static bool account_for_files(Opening *opening, Error *error) {
    const Reading *reading = &opening->reading;
    const Content *train = &opening->contents[SPLIT_TRAIN];
    if (reading->files[SPLIT_TRAIN] + reading->files[SPLIT_VALID] + reading->files[SPLIT_TEST] == 0)
        return true;
    Buffer line = {0};
    reading_summarize(&line, reading,
                      train->rule ? 1 - (double)train->kept / (double)train->id.size : 0);
    bool ok = !line.failed || error_out_of_memory(error, "the list of files");
    if (ok)
        progress_notice(opening->progress, NOTICE_INFO, "files: %s", line.data);
    reading_warn(reading);
    buffer_free(&line);
    return ok;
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
    const Settings *settings = opening->spec->settings;
    Prepared *prepared = opening->prepared;
    TokenFile *file = &prepared->files[role];
    Content *content = &opening->contents[role];
    ManifestSplit *noted = &prepared->manifest[role];
    const EncodeJob job = {content, opening->prepared->labels[role], opening->vocabulary,
                           has_rows(opening) ? settings->seq_len : 0};
    if (content->id.size > 0) {
        if (!encode_content(file, &job, error))
            return false;
        if (opening->spec->is_stage && noted->key && noted->key != token_footer_key(&file->footer))
            return fail_changed(opening, role, error);
        prepared->is_saved[role] = false;
        noted->stamp = opening->sources[role].stamp;
        buffer_free(&noted->files);
        noted->files = content->files;
        content->files = (Buffer){0};
        content_free(content);
    }
    uint32_t key = token_file_is_open(file) ? token_footer_key(&file->footer) : 0;
    prepared->is_manifest_saved &= key == noted->key;
    prepared->knows_overlaps &= key == noted->key;
    noted->key = key;
    return true;
}

/* From the last, so that a fault in a short text is found before a long one is read. */
static bool for_each_source(Opening *opening, bool (*stage)(Opening *, SplitRole, Error *),
                            Error *error) {
    for (int role = SPLIT_COUNT; role-- > 0;)
        if (!stage(opening, role, error))
            return false;
    return true;
}

bool prepared_open(Prepared *prepared, const CorpusSpec *spec, const Progress *progress,
                   Error *error) {
    Opening opening = {prepared, spec, .progress = progress};
    const TokenFile *train = &prepared->files[SPLIT_TRAIN];
    bool ok = path_format(prepared->folder, error, "%s", spec->cache_folder) &&
              path_format(prepared->sibling, error, "%s", spec->sibling ? spec->sibling : "") &&
              reading_start(&opening.reading, spec->settings, progress, error) &&
              take_tokenizer(&opening, error) && load_prepared(&opening, error) &&
              find_sources(&opening, error) && load_given_vocabulary(&opening, error) &&
              for_each_source(&opening, read_source, error) && check_labels(&opening, error) &&
              hold_out(&opening, error) && account_for_files(&opening, error) &&
              make_vocabulary(&opening, error) && for_each_source(&opening, encode_source, error);
    if (ok && !prepared->tokenizer)
        prepared->tokenizer = tokenizer_by_frequency(opening.vocabulary, train->counts, error);
    if (!prepared->tokenizer)
        vocabulary_free(opening.vocabulary);
    for (int role = 0; role < SPLIT_COUNT; role++) {
        source_free(&opening.sources[role]);
        content_free(&opening.contents[role]);
    }
    write_fingerprint(prepared->fingerprint, &train->footer.content, train->footer.holds_out);
    /* A stored classifier's labels stay in the order of its weights. */
    return ok && prepared->tokenizer &&
           (spec->stored || tokenizer_set_labels(prepared->tokenizer, &train->labels, error));
}

/* A sibling's file is linked, so that many runs take the room of one. */
static bool save_tokens(Prepared *prepared, SplitRole role, Error *error) {
    TokenFile *file = &prepared->files[role];
    bool *is_saved = &prepared->is_saved[role];
    const Path path = prepared_path(prepared->folder, role),
               shared = prepared_path(prepared->sibling, role);
    struct stat info;
    if (!token_file_is_open(file) || (file->is_shared && !*is_saved))
        *is_saved = (remove(path.text) == 0 || errno == ENOENT) && file->is_shared &&
                    link(shared.text, path.text) == 0;
    token_file_detach(file, path.text);
    *is_saved =
        !token_file_is_open(file) ||
        (*is_saved && stat(path.text, &info) == 0 && (size_t)info.st_size == file->map.size) ||
        file_replace(path.text, file->map.data, file->map.size, FILE_DURABLE, error);
    return *is_saved;
}

bool prepared_save(Prepared *prepared, Error *error) {
    const Path path = path_in(prepared->folder, RUN_MANIFEST_FILE);
    for (int role = 0; role < SPLIT_COUNT; role++)
        if (!save_tokens(prepared, role, error))
            return false;
    prepared->is_manifest_saved =
        (prepared->is_manifest_saved && path_exists(path.text)) ||
        manifest_save(prepared->manifest, prepared->files, path.text, error);
    return prepared->is_manifest_saved;
}

void prepared_free(Prepared *prepared) {
    for (int role = 0; role < SPLIT_COUNT; role++) {
        token_file_close(&prepared->files[role]);
        buffer_free(&prepared->manifest[role].files);
    }
    tokenizer_free(prepared->tokenizer);
}
