/* A model file says little of its data, nor before format 3 of its scores. The rest comes from the
 * newest checkpoint of the run that it lies in, if there is one. */
#include "parxl/infer/export.h"

#include "parxl/base/format.h"
#include "parxl/base/run_files.h"
#include "parxl/config/option.h"
#include "parxl/store/checkpoints.h"
#include "parxl/tokenizer/tokenizer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char LANGUAGE_MODEL[] = {
#include "card_language_model.md.inc"
    0};
static const unsigned char ENCODER[] = {
#include "card_encoder.md.inc"
    0};
static const unsigned char CLASSIFIER[] = {
#include "card_classifier.md.inc"
    0};

static const struct {
    const char *title, *pipeline;
    const unsigned char *usage;
} KINDS[OBJECTIVE_COUNT] = {
    [OBJECTIVE_LM] = {"language model", "text-generation", LANGUAGE_MODEL},
    [OBJECTIVE_MLM] = {"encoder, trained on masked tokens", "fill-mask", ENCODER},
    [OBJECTIVE_ELECTRA] = {"encoder, trained as ELECTRA", "feature-extraction", ENCODER},
    [OBJECTIVE_CLASSIFY] = {"classifier", "text-classification", CLASSIFIER},
};

static void write_model(Buffer *card, const ModelFile *file) {
    static const char *const TOKENS[SCHEME_COUNT] = {[SCHEME_BYTES] = "bytes",
                                                     [SCHEME_WORDS] = "words",
                                                     [SCHEME_IDS] = "ids, without text",
                                                     [SCHEME_WORDPIECE] = "WordPiece subwords"};
    const Model *model = file->model;
    const ModelShape *s = &model->shape;
    const Vocabulary *vocabulary = file->tokenizer->vocabulary;
    buffer_printf(card, "## Model\n\n| | |\n|---|---|\n| Parameters | %s |\n",
                  format_count((int64_t)model->parameters).text);
    if (model->is_supernet)
        buffer_printf(card,
                      "| Blocks | %d, each a learned mixture of attention, feed-forward and "
                      "identity |\n",
                      model->blocks);
    buffer_printf(card, "| %s | `%s` (s attention, f feed-forward, - identity) |\n",
                  model->is_supernet ? "The stack that the search found" : "Blocks",
                  file->architecture);
    buffer_printf(card, "| Widths | %d, in %d heads; %d in a feed-forward branch |\n", s->d_model,
                  s->num_heads, s->d_ffn);
    buffer_printf(card, "| Norm | %s each branch |\n", s->norm == NORM_PRE ? "before" : "after");
    if (objective_traits(&file->settings)->reads_rows)
        buffer_printf(card, "| Context | %d tokens, in both directions |\n", s->seq_len);
    else
        buffer_printf(card, "| Context | segments of %d tokens, with a memory of %d |\n",
                      s->seq_len, s->mem_len);
    if (file->settings.pointer_len)
        buffer_printf(card, "| Pointer | into the last %s tokens |\n",
                      format_count(file->settings.pointer_len).text);
    buffer_printf(card, "| Vocabulary | %s %s%s |\n", format_count(s->vocab_size).text,
                  TOKENS[vocabulary->id] ? TOKENS[vocabulary->id] : "SentencePiece subwords",
                  vocabulary->lowercase ? ", in lower case" : "");
    if (file->settings.reads_pairs)
        buffer_printf(card, "| Input | a pair of texts: `tokenizer(first, second)` |\n");
    if (s->objective == OBJECTIVE_CLASSIFY)
        buffer_printf(card, "| Labels | %s |\n\n", format_count(s->num_labels).text);
    else
        buffer_printf(card, "| Softmax | %s, %s the embeddings |\n\n",
                      s->cutoffs.count ? "adaptive" : "full",
                      s->tie_embeddings ? "tied to" : "apart from");
}

static void write_training(Buffer *card, const ModelFile *file, const ModelFile *notes) {
    const Settings *s = &file->settings;
    bool has_rows = objective_traits(s)->reads_rows;
    const char *data = safetensors_metadata(&notes->file, "data_fingerprint");
    buffer_printf(card, "## Training\n\n| | |\n|---|---|\n");
    if (data)
        buffer_printf(card, "| Data | %s of %s |\n", format_bytes(strtod(data, NULL)).text,
                      strstr(data, "records") ? "TFRecords" : "text");
    else
        buffer_printf(card, "| Data | its size is not recorded in the model's file |\n");
    buffer_printf(
        card, "| Updates | %s, by %s |\n| %s read | %s |\n\n", format_count(file->step).text,
        option_text(s, OPTION_opt_name).text, has_rows ? "Rows" : "Tokens",
        format_short((double)file->step * s->batch_size * (has_rows ? 1 : s->seq_len)).text);
}

static void write_score(Buffer *rows, const char *split, Score score, bool shows_loss) {
    double bits_per_byte = metrics_get(&score.metrics, BITS_PER_BYTE);
    if (isnan(score.loss))
        return;
    buffer_printf(rows, "| %s | %.4f |", split, score.loss);
    if (!shows_loss)
        buffer_printf(rows, " %.2f |", exp(score.loss));
    if (!shows_loss && isfinite(bits_per_byte))
        buffer_printf(rows, " %.4f", bits_per_byte);
    for (int i = 0, shown = 0; shows_loss && i < score.metrics.count; i++)
        if (isfinite(score.metrics.items[i].value))
            buffer_printf(rows, "%s `%s` %.4f", shown++ ? "," : "", score.metrics.items[i].name,
                          score.metrics.items[i].value);
    buffer_printf(rows, " |\n");
}

/* The loss is NaN if neither file has a score of these very weights. */
static Score score_of_weights(const ModelFile *file, const ModelFile *notes, const char *split) {
    StepScore own = notes_score(file, split), noted = notes_score(notes, split);
    if (own.step == file->step && (own.score.tokens || noted.step != file->step))
        return own.score;
    return noted.step == file->step ? noted.score : (Score){.loss = NAN};
}

static void write_scores(Buffer *card, const ModelFile *file, const ModelFile *notes) {
    bool shows_loss = objective_traits(&file->settings)->shows_loss;
    const char *header =
        shows_loss ? "| Text | Loss | Metrics |\n|---|---|---|\n"
                   : "| Text | Nats a token | Perplexity | Bits a byte |\n|---|---|---|---|\n";
    Buffer rows = {0};
    write_score(&rows, "Validation", score_of_weights(file, notes, "valid"), shows_loss);
    write_score(&rows, "Test", score_of_weights(file, notes, "test"), shows_loss);
    buffer_printf(card, "## Scores\n\n%s%s\n",
                  rows.size ? header : "None is recorded for these weights.\n", buffer_text(&rows));
    card->failed |= rows.failed;
    buffer_free(&rows);
}

/* NULL unless the file is a run's own model, and that run has a checkpoint. */
static ModelFile *open_newest_checkpoint(const ModelFile *file) {
    const char *name = path_name(file->file.path);
    SafetensorsFile opened;
    bool found = false;
    Error ignored;
    if ((strcmp(name, RUN_BEST_FILE) != 0 && strcmp(name, RUN_MODEL_FILE) != 0) ||
        !checkpoint_open_newest(&opened, &found, path_beside(file->file.path, ".").text, NULL,
                                &ignored) ||
        !found)
        return NULL;
    ModelFile *checkpoint = model_file_adopt(&opened, &ignored);
    if (checkpoint && tokenizer_equal(checkpoint->tokenizer, file->tokenizer))
        return checkpoint;
    model_file_free(checkpoint);
    return NULL;
}

void model_card_write(Buffer *card, const ModelFile *file) {
    ModelFile *checkpoint = open_newest_checkpoint(file);
    ObjectiveKind objective = file->settings.objective;
    const ModelFile *notes = checkpoint ? checkpoint : file;
    buffer_printf(card,
                  "---\nlibrary_name: transformers\npipeline_tag: %s\n---\n\n"
                  "# A PAR Transformer-XL %s\n\n"
                  "Trained with parxl, and written by `parxl export`.\n\n",
                  KINDS[objective].pipeline, KINDS[objective].title);
    write_model(card, file);
    write_training(card, file, notes);
    write_scores(card, file, notes);
    buffer_printf(card,
                  "## Use\n\nIt needs `torch` and version 5 of `transformers`, and the package "
                  "`sentencepiece` if there is a\n`sentencepiece.model` here. `trust_remote_code` "
                  "runs the Python files in this folder.\n\n%s",
                  (const char *)KINDS[objective].usage);
    model_file_free(checkpoint);
}
