/* `parxl eval`: a model's loss on a text, as a whole or line by line. */
#include "commands.h"

#include "line_output.h"
#include "model_job.h"
#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/engine/evaluation.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    ModelJob base;
    Split *split; /* NULL with --per_line */
    Engine *engine;
    Evaluator evaluator;
    LineStyle style;
} Job;

static void append_metrics(Buffer *text, const Metrics *metrics, int width) {
    for (int i = 0; i < metrics->count; i++) {
        NamedMetric metric = metrics->items[i];
        if (isnan(metric.value) || strcmp(metric.name, ARGMAX_PERPLEXITY) == 0 ||
            strcmp(metric.name, PLAIN_PERPLEXITY) == 0)
            continue;
        for (char *gap = metric.name; (gap = strchr(gap, '_'));)
            *gap = ' ';
        int decimals = strstr(metric.name, "perplexity") ? 2 : 4;
        buffer_printf(text, "\n%-*s  %.*f", width, metric.name, decimals, metric.value);
    }
}

static void append_language_score(Buffer *text, const Score *score) {
    buffer_printf(text, "loss           %.4f nats a token\n", score->loss);
    buffer_printf(text, "perplexity     %.2f", exp(score->loss));
    if (!isnan(metrics_get(&score->metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)",
                      metrics_get(&score->metrics, ARGMAX_PERPLEXITY));
    if (!isnan(metrics_get(&score->metrics, PLAIN_PERPLEXITY)))
        buffer_printf(text, "\nno pointer     %.2f",
                      metrics_get(&score->metrics, PLAIN_PERPLEXITY));
    append_metrics(text, &score->metrics, 13);
    buffer_printf(text, "\ntokens         %s\n", format_count(score->tokens).text);
}

/* The texts that were read but not scored, since the model does not know their label. */
static int64_t count_unseen(Job *job) {
    const Settings *settings = &job->base.settings;
    const Objective *objective = objective_of(settings);
    Batch *batch = &job->evaluator.batch;
    int64_t unseen = 0, batches = objective->evaluation_steps(job->split, settings);
    for (int64_t i = 0; i < batches && (i < settings->num_eval_steps || !settings->num_eval_steps);
         i++) {
        objective->evaluation_batch(job->split, settings, i, batch);
        for (int row = 0; row < batch->rows; row++)
            unseen += batch->lengths[row] > 0 && !batch_has_label(batch, row);
    }
    return unseen;
}

static Formatted share_text(int64_t part, int64_t whole) {
    Formatted share = {"-"};
    if (whole)
        snprintf(share.text, sizeof share.text, "%.4f", (double)part / (double)whole);
    return share;
}

static void append_labels(Buffer *text, const LabelCounts *counts, const Tokenizer *tokenizer) {
    buffer_printf(text, "\nprecision  recall      texts  label\n");
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++, counts++)
        buffer_printf(text, "%9s  %6s %10s  %s\n", share_text(counts->right, counts->taken).text,
                      share_text(counts->right, counts->rows).text, format_count(counts->rows).text,
                      tokenizer_label(tokenizer, label));
}

/* A share of nothing is null. */
static bool add_labels(cJSON *object, const LabelCounts *counts, const Tokenizer *tokenizer) {
    cJSON *list = cJSON_AddArrayToObject(object, "labels");
    for (int label = 0; list && label < tokenizer_label_count(tokenizer); label++, counts++) {
        cJSON *item = cJSON_CreateObject();
        double right = (double)counts->right;
        if (!cJSON_AddItemToArray(list, item) ||
            !cJSON_AddStringToObject(item, "label", tokenizer_label(tokenizer, label)) ||
            !cJSON_AddNumberToObject(item, "precision", right / (double)counts->taken) ||
            !cJSON_AddNumberToObject(item, "recall", right / (double)counts->rows) ||
            !cJSON_AddNumberToObject(item, "count", (double)counts->rows))
            return false;
    }
    return list;
}

static void append_encoder_score(Job *job, const Score *score) {
    const Tokenizer *tokenizer = job->base.file->tokenizer;
    const Confusions *confusions = &job->evaluator.confusions;
    Buffer *text = &job->base.output;
    bool has_labels = objective_traits(&job->base.settings)->predicts_labels;
    int width = has_labels ? 18 : 22;
    buffer_printf(text, "%-*s  %.4f", width, "loss", score->loss);
    append_metrics(text, &score->metrics, width);
    buffer_printf(text, "\n%-*s  %s\n", width, has_labels ? "texts" : "masked tokens",
                  format_count(score->tokens).text);
    int64_t unseen = has_labels ? count_unseen(job) : 0;
    if (unseen)
        buffer_printf(text, "%-*s  %s more texts, which are not scored\n", width, "unseen labels",
                      format_count(unseen).text);
    for (int i = 0; i < confusions->count; i++) {
        const struct Confusion *at = &confusions->items[i];
        buffer_printf(text, "%-*s  %s x %s taken for %s\n", width, i ? "" : "most confused",
                      format_count(at->rows).text, tokenizer_label(tokenizer, at->label),
                      tokenizer_label(tokenizer, at->taken_for));
    }
    if (has_labels)
        append_labels(text, job->evaluator.labels, tokenizer);
}

static bool add_confusions(cJSON *object, const Confusions *confusions,
                           const Tokenizer *tokenizer) {
    cJSON *list = cJSON_AddArrayToObject(object, "confusions");
    for (int i = 0; list && i < confusions->count; i++) {
        const struct Confusion *at = &confusions->items[i];
        cJSON *item = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, item) ||
            !cJSON_AddStringToObject(item, "label", tokenizer_label(tokenizer, at->label)) ||
            !cJSON_AddStringToObject(item, "taken_for",
                                     tokenizer_label(tokenizer, at->taken_for)) ||
            !cJSON_AddNumberToObject(item, "count", (double)at->rows))
            return false;
    }
    return list;
}

static void append_score(Job *job, const Score *score, bool is_json) {
    const ObjectiveTraits *objective = objective_traits(&job->base.settings);
    if (is_json) {
        cJSON *object = cJSON_CreateObject();
        fields_print(
            &job->base.output, object,
            json_add_score(object, score, objective->shows_loss) &&
                (!objective->predicts_labels ||
                 (cJSON_AddNumberToObject(object, "unseen_labels", (double)count_unseen(job)) &&
                  add_confusions(object, &job->evaluator.confusions, job->base.file->tokenizer) &&
                  add_labels(object, job->evaluator.labels, job->base.file->tokenizer))));
    } else if (objective->shows_loss) {
        append_encoder_score(job, score);
    } else {
        append_language_score(&job->base.output, score);
    }
}

static bool append_line(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    return line_output_append(&job->base.output, line, job->style, error);
}

static bool print_lines(Job *job, const Settings *flags, Error *error) {
    const char *flag = flags->per_token    ? "--per_token"
                       : flags->in_context ? "--in_context"
                                           : "--per_line";
    job->style = (LineStyle){job->base.file->tokenizer, flags->json, flags->per_token,
                             console_has_colours()};
    return model_job_needs(&job->base, SUITS_LANGUAGE_MODEL, flag, error) &&
           model_job_lines(&job->base, flags->in_context ? LINES_IN_CONTEXT : LINES_ALONE,
                           (LineSink){append_line, model_job_flush, job}, error);
}

/* The text is scored as the run's validation was, except that all of it is. */
static bool print_whole(Job *job, const Settings *flags, Error *error) {
    ModelJob *base = &job->base;
    base->reading.seq_len = base->settings.seq_len;
    job->split = split_open(base->invocation->words[1], &base->reading, base->file->tokenizer,
                            &base->progress, error);
    if (!job->split)
        return false;
    split_fit_settings(job->split, &base->settings);
    precision_check(flags, &base->progress);
    EngineSpec spec = {.settings = &base->settings, .model = base->file->model};
    job->engine = engine_check(&spec, error) ? engine_create(&spec, error) : NULL;
    Score score;
    if (!job->engine || !evaluator_create(&job->evaluator, job->engine, &spec, error) ||
        !evaluator_score(&job->evaluator, &score, job->split, &base->progress, error))
        return false;
    append_score(job, &score, flags->json);
    return model_job_flush(base, error);
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    const Settings *flags = &invocation->flags;
    bool is_by_lines = flags->per_line || flags->per_token || flags->in_context;
    Job job = {0};
    Error error;
    bool ok = model_job_open_text(&job.base, invocation, "eval", &error) &&
              (!flags->label_field[0] ||
               model_job_needs(&job.base, SUITS_CLASSIFIER, "--label_field", &error)) &&
              (is_by_lines ? print_lines : print_whole)(&job, flags, &error);
    evaluator_free(&job.evaluator);
    engine_free(job.engine);
    split_free(job.split);
    return model_job_close(&job.base, ok, &error);
}

int command_eval(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
