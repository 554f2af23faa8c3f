/* The splits of a run's prepared data, and what can be wrong with them. */
#include "parxl/data/corpus.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "prepared.h"
#include "split_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FITTED_ROW_STEP = 128 };
static const double MUCH_OVERLAP = 0.1;

struct Corpus {
    Prepared data;
    Split splits[SPLIT_COUNT];
    uint64_t *counts;
    int rule;
    IntList held_out_lines;
    Buffer warnings;
};

static bool make_splits(Corpus *corpus, Error *error) {
    const Tokenizer *tokenizer = corpus->data.tokenizer;
    const TokenFile *files = corpus->data.files;
    corpus->counts = memory_array((size_t)tokenizer_size(tokenizer), sizeof *corpus->counts);
    if (!corpus->counts)
        return error_out_of_memory(error, "the token counts");
    for (int id = 0; id < tokenizer_size(tokenizer); id++)
        corpus->counts[id] = files[SPLIT_TRAIN].counts[tokenizer->order[id]];
    for (int role = 0; role < SPLIT_COUNT; role++)
        corpus->splits[role] = (Split){&files[role], PART_KEPT, tokenizer};
    if (!token_file_is_open(&files[SPLIT_VALID]))
        corpus->splits[SPLIT_VALID] = (Split){&files[SPLIT_TRAIN], PART_HELD_OUT, tokenizer};
    return true;
}

static bool check_rows(const Corpus *corpus, const Progress *progress, Error *error) {
    for (const Split *split = corpus->splits; split < corpus->splits + SPLIT_COUNT; split++)
        if (token_file_is_open(split->file) &&
            !rows_check_split(split, corpus->data.labels[split->file - corpus->data.files],
                              progress, error))
            return false;
    return true;
}

static bool check_lengths(const Corpus *corpus, const Settings *settings, Error *error) {
    const Split *splits = corpus->splits, *train = &splits[SPLIT_TRAIN];
    const char *label = corpus->data.labels[SPLIT_TRAIN];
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
    return split_check_targets(
               &splits[SPLIT_VALID],
               splits[SPLIT_VALID].part == PART_KEPT ? corpus->data.labels[SPLIT_VALID] : held_out,
               error) &&
           (!token_file_is_open(splits[SPLIT_TEST].file) ||
            split_check_targets(&splits[SPLIT_TEST], corpus->data.labels[SPLIT_TEST], error));
}

/* Whether a model that the run learns from is known not to have seen what the rule holds out. The
 * same rule takes other text if lines were shuffled, or became records. An encoder that was
 * pre-trained on it has not seen its labels. */
static bool has_not_seen(const Settings *model, const Settings *own, const Corpus *corpus) {
    if (!model ||
        (objective_traits(own)->predicts_labels && !objective_traits(model)->predicts_labels))
        return true;
    return model->held_out_lines.count > 0 && model->data_rules == corpus->rule &&
           !held_sample_has_moved(&model->held_out_lines, &corpus->splits[SPLIT_TRAIN],
                                  &corpus->splits[SPLIT_VALID]);
}

static void settle_rule(Corpus *corpus, const CorpusSpec *spec) {
    int rule = (int)corpus->data.files[SPLIT_TRAIN].footer.holds_out;
    corpus->rule = spec->stored ? spec->stored->data_rules : rule ? rule : RULE_END;
    if (spec->stored)
        corpus->held_out_lines = spec->stored->held_out_lines;
    else if (rule >= RULE_END && has_not_seen(spec->parent, spec->settings, corpus) &&
             has_not_seen(spec->teacher, spec->settings, corpus))
        corpus->held_out_lines = held_sample_take(&corpus->splits[SPLIT_VALID]);
}

static void keep_warning(void *warnings, NoticeLevel level, const char *message) {
    (void)level;
    buffer_printf(warnings, "%s\n", message);
}

/* Gathers in corpus->warnings why a score may be better than the model is. */
static bool find_warnings(Corpus *corpus, const Settings *settings, const Progress *progress,
                          Error *error) {
    static const char *const NAMES[SPLIT_COUNT] = {"the training text", "the validation text",
                                                   "the test text"};
    const Progress kept = {.notice = keep_warning, .context = &corpus->warnings};
    const Split *splits = corpus->splits;
    int count = corpus_split(corpus, SPLIT_TEST) ? SPLIT_COUNT : SPLIT_TEST;
    double shares[SPLIT_COUNT] = {0};
    if (!corpus->data.knows_overlaps &&
        !overlap_measure(shares + SPLIT_VALID, splits + SPLIT_VALID, count - SPLIT_VALID, splits,
                         settings->threads, progress, error))
        return false;
    split_warn_unknown(splits, NAMES[SPLIT_TRAIN], &kept);
    for (int role = SPLIT_VALID; role < count; role++) {
        double *overlap = &corpus->data.manifest[splits[role].file - corpus->data.files].overlap;
        *overlap = corpus->data.knows_overlaps ? *overlap : shares[role];
        split_warn_unknown(&splits[role], NAMES[role], &kept);
        /* Copies of a stretch or record share its side, so what is left is the text's own habit. */
        bool is_by_content = splits[role].part == PART_HELD_OUT && corpus->rule >= RULE_BY_CONTENT;
        if (*overlap >= MUCH_OVERLAP && is_by_content)
            progress_notice(
                &kept, NOTICE_WARNING,
                "%.0f%% of %s is also training text, because this text repeats its own "
                "lines and phrases. Scores hold for more text like it, and flatter the "
                "model on text that repeats less. To score such text, use --valid_file.",
                100 * *overlap, NAMES[role]);
        else if (*overlap >= MUCH_OVERLAP)
            progress_notice(
                &kept, NOTICE_WARNING,
                "%.0f%% of %s is also training text, so scores on it flatter the model. "
                "Remove the repeats, or name other text with --%s.",
                100 * *overlap, NAMES[role], role == SPLIT_VALID ? "valid_file" : "test_file");
    }
    bool learns_from_model =
        settings->init_checkpoint[0] || settings->derive_from[0] || settings->teacher[0];
    if (learns_from_model && splits[SPLIT_VALID].part == PART_HELD_OUT &&
        corpus->rule >= RULE_END && corpus->held_out_lines.count == 0)
        progress_notice(
            &kept, NOTICE_WARNING,
            "the model that this run learns from may have held out other parts. If "
            "it was trained on this text too, it has seen the validation text, and "
            "scores on that flatter. Name text that it has not seen with --valid_file.");
    for (const char *line = buffer_text(&corpus->warnings); *line; line += strcspn(line, "\n") + 1)
        progress_notice(progress, NOTICE_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
    return !corpus->warnings.failed || error_out_of_memory(error, "the corpus");
}

Corpus *corpus_open(const CorpusSpec *spec, const Progress *progress, Error *error) {
    Corpus *corpus = memory_array(1, sizeof *corpus);
    if (!corpus) {
        error_out_of_memory(error, "the corpus");
        return NULL;
    }
    bool ok = prepared_open(&corpus->data, spec, progress, error) && make_splits(corpus, error);
    if (ok)
        settle_rule(corpus, spec);
    if (ok &&
        (objective_traits(spec->settings)->reads_rows
             ? check_rows(corpus, progress, error)
             : check_lengths(corpus, spec->settings, error)) &&
        find_warnings(corpus, spec->settings, progress, error))
        return corpus;
    corpus_free(corpus);
    return NULL;
}

void corpus_fit_settings(const Corpus *corpus, Settings *settings) {
    const Vocabulary *vocabulary = corpus->data.tokenizer->vocabulary;
    settings->tokenizer = vocabulary->scheme->kind;
    settings->lowercase = vocabulary->lowercase;
    settings->vocab_size = vocabulary->size;
    settings->data_rules = corpus->rule;
    settings->held_out_lines = corpus->held_out_lines;
    const ContentId *train = &corpus->data.files[SPLIT_TRAIN].footer.content;
    const TokenFile *file = &corpus->data.files[SPLIT_TRAIN];
    bool has_next_sentences =
        settings->objective == OBJECTIVE_MLM && file->table.rows[0].head.label != ROW_NO_LABEL;
    settings->num_labels = has_next_sentences ? 2 : file->labels.count;
    settings->reads_pairs =
        file->labels.count > 0 && split_count_pairs(corpus->splits) == split_rows(corpus->splits);
    if (train->rows > 0 && file->table.summary) {
        settings->seq_len = train->width;
    } else if (train->rows > 0) {
        settings->batch_size = train->rows;
        settings->seq_len = train->width - 1;
    } else if (file->labels.count > 0 && !settings_is_settled(settings, OPTION_seq_len)) {
        int needed = ROUND_UP(split_longest_row(corpus->splits), FITTED_ROW_STEP);
        settings->seq_len = MIN(settings->seq_len, needed);
    }
    split_fit_settings(&corpus->splits[SPLIT_VALID], settings);
    split_fit_settings(&corpus->splits[SPLIT_TEST], settings);
    if (settings->cutoffs.is_auto)
        settings->cutoffs = cutoffs_choose(corpus->counts, settings);
}

bool corpus_save(Corpus *corpus, Error *error) {
    return prepared_save(&corpus->data, error);
}

void corpus_free(Corpus *corpus) {
    if (!corpus)
        return;
    prepared_free(&corpus->data);
    buffer_free(&corpus->warnings);
    free(corpus->counts);
    free(corpus);
}

const Tokenizer *corpus_tokenizer(const Corpus *corpus) {
    return corpus->data.tokenizer;
}

const Split *corpus_split(const Corpus *corpus, SplitRole role) {
    return token_file_is_open(corpus->splits[role].file) ? &corpus->splits[role] : NULL;
}

const uint64_t *corpus_token_counts(const Corpus *corpus) {
    return corpus->counts;
}

const char *corpus_fingerprint(const Corpus *corpus) {
    return corpus->data.fingerprint;
}

const char *corpus_warnings(const Corpus *corpus) {
    return buffer_text(&corpus->warnings);
}

uint32_t corpus_cached_validation_id(const char *run_folder) {
    TokenFooter footer;
    bool is_known = token_file_footer(&footer, prepared_path(run_folder, SPLIT_VALID).text) ||
                    (token_file_footer(&footer, prepared_path(run_folder, SPLIT_TRAIN).text) &&
                     footer.holds_out);
    return is_known ? token_footer_key(&footer) : 0;
}
