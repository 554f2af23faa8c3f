#include "split_view.h"

#include "encode.h"
#include "parxl/base/memory.h"
#include "parxl/tokenizer/row.h"
#include "parxl/tokenizer/tokenizer.h"

#include <math.h>
#include <stdlib.h>

/* A split that owns its tokens. */
typedef struct {
    Split split;
    TokenFile file;
} LoneSplit;

static bool encode_path(LoneSplit *lone, const char *path, const Settings *flags,
                        const Progress *progress, Error *error) {
    Source source = {0};
    bool has_rows = objective_traits(flags)->reads_rows;
    Content content = {.is_for_rows = has_rows, .progress = progress, .threads = flags->threads};
    const EncodeJob job = {.content = &content,
                           .label = source.label,
                           .vocabulary = lone->split.tokenizer->vocabulary,
                           .row_length = has_rows ? flags->seq_len : 0};
    Reading reading;
    bool ok = reading_start(&reading, flags, progress, error);
    reading.needs_fields &= reading.label_field || settings_is_given(flags, OPTION_text_field);
    reading.composes_labels = labels_are_composed(&lone->split.tokenizer->labels);
    ok = ok && source_find(&source, path, SPLIT_VALID, &reading, error) &&
         (!has_rows || rows_check_source(&source, job.vocabulary, flags, error)) &&
         content_read(&content, &source, job.vocabulary->size, &reading, error) &&
         (content.id.size > 0 || source_fail_empty(&source, error)) &&
         encode_content(&lone->file, &job, error) &&
         (has_rows ? rows_check_split(&lone->split, source.label, progress, error)
                   : split_check_targets(&lone->split, source.label, error)) &&
         (!flags->reads_pairs || split_count_pairs(&lone->split) > 0 ||
          row_fail_single(source.label, error));
    if (ok) {
        reading_warn(&reading);
        split_warn_unknown(&lone->split, source.label, progress);
    }
    content_free(&content);
    source_free(&source);
    return ok;
}

Split *split_open(const char *path, const Settings *flags, const Tokenizer *tokenizer,
                  const Progress *progress, Error *error) {
    LoneSplit *lone = memory_array(1, sizeof *lone);
    if (!lone) {
        error_out_of_memory(error, path);
        return NULL;
    }
    lone->split = (Split){&lone->file, PART_KEPT, tokenizer};
    if (encode_path(lone, path, flags, progress, error))
        return &lone->split;
    split_free(&lone->split);
    return NULL;
}

void split_free(Split *split) {
    if (split)
        token_file_close(&((LoneSplit *)split)->file);
    free(split);
}

bool split_check_targets(const Split *split, const char *what, Error *error) {
    int64_t tokens = split_tokens(split);
    return tokens >= 2 ||
           error_set(error,
                     "%s is too short to score: it has %s, and a score needs 2. Give a longer "
                     "text.",
                     what, tokens == 1 ? "1 token" : "no tokens");
}

void split_fit_settings(const Split *split, Settings *settings) {
    settings->eval_batch_size = MAX(settings->eval_batch_size, split->file->footer.content.rows);
    settings->seq_len = MAX(settings->seq_len, split_longest_row(split));
}

int64_t split_tokens(const Split *split) {
    return split->file->footer.tokens[split->part];
}

int64_t split_text_bytes(const Split *split) {
    return split->file->footer.text_bytes[split->part];
}

double split_unknown_share(const Split *split) {
    int64_t unknown = split->file->notes.unknown[split->part];
    return split->tokenizer->vocabulary->has_unknown && unknown >= 0 && split_text_bytes(split) > 0
               ? (double)unknown / (double)split_tokens(split)
               : NAN;
}

double split_unknown_byte_share(const Split *split) {
    const TokenNotes *notes = &split->file->notes;
    double tokens = split_unknown_share(split);
    bool is_noted = !notes->is_stale && notes->unknown_byte_share > 0;
    return !(tokens > 0) ? tokens : is_noted ? notes->unknown_byte_share : NAN;
}

void split_warn_unknown(const Split *split, const char *what, const Progress *progress) {
    tokenizer_warn_unknown(what, split->file->notes.unknown[split->part], split_tokens(split),
                           progress);
}

double split_bits_per_byte(const Split *split, double loss) {
    double bytes = (double)split_text_bytes(split);
    return bytes > 0 && !split->file->table.summary
               ? loss / M_LN2 * (double)split_tokens(split) / bytes
               : NAN;
}
