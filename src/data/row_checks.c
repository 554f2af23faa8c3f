#include "split_view.h"

#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/tokenizer/row.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool rows_check_source(const Source *source, const Vocabulary *vocabulary, const Settings *settings,
                       Error *error) {
    if (vocabulary && !vocabulary_has_specials(vocabulary))
        return error_usage(error, "the tokenizer is a language model's, and has no [CLS], [SEP] or "
                                  "[MASK]. Start an encoder from an encoder, or from scratch.");
    if (!source->is_records)
        return settings->seq_len > ROW_FRAME ||
               error_usage(
                   error, "--seq_len=%d leaves no room for text between [CLS] and [SEP]. Raise it.",
                   settings->seq_len);
    if (objective_traits(settings)->predicts_labels)
        return error_usage(error,
                           "%s holds TFRecords, and a classifier needs a table or JSON with a text "
                           "and a label in each record. For BERT's records use --objective=mlm.",
                           source->label);
    return (vocabulary && vocabulary->id == SCHEME_WORDPIECE) ||
           error_usage(
               error,
               "%s holds TFRecords, whose ids mean nothing without the WordPiece vocabulary "
               "that wrote them. Train with its --vocab_file, or give the text instead.",
               source->label);
}

/* The label that the texts of this one get: itself, another spelling, or ROW_NO_LABEL. Of other
 * spellings, the first is told. */
static int32_t meant_label(const Content *content, int32_t own, int *respelled, const char *what) {
    const Labels *names = &content->label_names;
    const int64_t *counts = (const void *)content->label_counts.data;
    if (labels_is_missing(names, own)) {
        progress_notice(content->progress, NOTICE_WARNING,
                        "%s: skipped %s records for having the label \"%s\", which marks a "
                        "missing one. If it is a class, rename it.",
                        what, format_count(counts[own]).text, labels_name(names, own));
        return ROW_NO_LABEL;
    }
    int32_t usual = labels_usual_spelling(names, counts, own);
    if (usual != own && (*respelled)++ == 0)
        progress_notice(content->progress, NOTICE_WARNING,
                        "%s spells a label in several ways, and \"%s\" is taken as \"%s\". If "
                        "those are different classes, rename one.",
                        what, labels_name(names, own), labels_name(names, usual));
    return usual;
}

static bool settle_labels(Content *content, const Labels *classes, const char *what, Error *error) {
    Labels *names = &content->label_names, kept = {0};
    int32_t *numbers = memory_array((size_t)names->count, sizeof *numbers);
    if (!numbers)
        return error_out_of_memory(error, "the labels");
    bool ok = true;
    for (int own = 0, respelled = 0; ok && own < names->count; own++) {
        bool is_class = labels_find(classes, labels_name(names, own)) >= 0;
        numbers[own] = is_class ? own : meant_label(content, own, &respelled, what);
        if (numbers[own] != ROW_NO_LABEL)
            ok = (numbers[own] = labels_add(&kept, labels_name(names, numbers[own]), "", error)) >=
                 0;
    }
    int32_t *labels = (void *)content->labels.data;
    int64_t *counts = memset(content->label_counts.data, 0, content->label_counts.size);
    for (size_t i = 0; ok && i < content->labels.size / sizeof *labels; i++)
        if ((labels[i] = numbers[labels[i]]) != ROW_NO_LABEL)
            counts[labels[i]]++;
    free(numbers);
    labels_free(names);
    *names = kept;
    return ok;
}

bool rows_check_labels(Content *content, const Labels *classes, const char *what, Error *error) {
    const Labels *labels = &content->label_names;
    if (!content->labels.data)
        return true;
    if (labels->count > 1 && !settle_labels(content, classes, what, error))
        return false;
    if (labels->count > 1) {
        labels_warn(labels, (const void *)content->label_counts.data, what, content->progress);
        return true;
    }
    const char *only = labels->count ? labels_name(labels, 0) : "";
    return error_set(error,
                     "every text in %s has the label \"%s\", and a classifier needs two or "
                     "more. Add texts of other classes, or name another --label_field.%s",
                     what, only,
                     strncasecmp(only, "train", strlen("train")) == 0
                         ? " A folder of that name is taken for a split, and needs a folder for "
                           "each class in it. If it is a class itself, rename it."
                         : "");
}

static const Row *first_row(const Split *split) {
    const RowTable *table = &split->file->table;
    return table->rows + (split->part == PART_KEPT ? 0 : table->summary->rows[PART_KEPT]);
}

int64_t split_count_pairs(const Split *split) {
    int64_t count = 0;
    for (const Row *row = first_row(split), *end = row + split_rows(split); row < end; row++)
        count += row->head.second < row->head.length;
    return count;
}

static bool check_unseen(const Split *split, const char *what, const Progress *progress,
                         Error *error) {
    const Row *rows = first_row(split);
    const char *example = NULL;
    int64_t count = split_rows(split), unseen = 0;
    for (int64_t i = 0; split->file->labels.count > 0 && i < count; i++)
        if (split_row_label(split, rows[i].head.label) == BATCH_NO_TARGET && unseen++ == 0)
            example = labels_name(&split->file->labels, rows[i].head.label);
    if (unseen == count)
        return error_set(
            error,
            "no label in %s is one that the model is trained on: it has \"%s\", and "
            "the model \"%s\". Spell them alike, or name another --label_field.",
            what, example,
            tokenizer_label_count(split->tokenizer) ? tokenizer_label(split->tokenizer, 0) : "");
    if (unseen > 0)
        progress_notice(progress, NOTICE_WARNING,
                        "%s: %s of %s texts have a label that is not in the training data, such as "
                        "\"%s\". They are not scored.",
                        what, format_count(unseen).text, format_count(count).text, example);
    return true;
}

static bool fail_no_rows(const Split *split, const char *what, Error *error) {
    if (split->part == PART_KEPT)
        return error_set(
            error, "%s gives no rows: it is too short, or has no tokens. Give more text.", what);
    if (split->file->labels.count == 0)
        return error_set(error,
                         "%s is too short to hold out a part for validation. Give more text, or "
                         "--valid_file.",
                         what);
    return error_set(
        error,
        "%s has too few texts of each of its %s labels to hold out some for validation: "
        "that takes %d different ones. Give more, or --valid_file, or name another "
        "--label_field.",
        what, format_count(split->file->labels.count).text, LABEL_FEWEST_TEXTS);
}

bool rows_check_split(const Split *split, const char *what, const Progress *progress,
                      Error *error) {
    const RowSummary *summary = split->file->table.summary;
    Formatted all =
        format_count(summary->rows[PART_KEPT] + summary->rows[PART_HELD_OUT] + summary->empty);
    if (split_rows(split) == 0)
        return fail_no_rows(split, what, error);
    if (split->part == PART_KEPT && summary->shortened > 0)
        progress_notice(
            progress, NOTICE_WARNING,
            "%s: %s of %s texts are longer than a row of %d tokens (--seq_len), and lose "
            "their ends",
            what, format_count(summary->shortened).text, all.text, summary->limit);
    if (split->part == PART_KEPT && summary->empty > 0)
        progress_notice(progress, NOTICE_WARNING,
                        "%s: skipped %s of %s records for having no tokens", what,
                        format_count(summary->empty).text, all.text);
    return check_unseen(split, what, progress, error);
}
