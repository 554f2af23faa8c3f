/* `parxl eval`: a model's loss on a text, as a whole or line by line. */
#include "commands.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/engine/evaluation.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"
#include "parxl/tokenizer/token_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_score(Buffer *out, const Score *score, bool is_encoder) {
    json_printf(out, "'loss':%g", score->loss);
    if (!is_encoder)
        json_printf(out, "'perplexity':%g", exp(score->loss));
    for (int i = 0; i < score->metrics.count; i++)
        json_printf(out, "%s:%g", score->metrics.items[i].name, score->metrics.items[i].value);
    json_printf(out, "'tokens':%g", (double)score->tokens);
}

/* The whole text */

static void append_figures(Buffer *text, const Score *score, bool is_encoder, int width) {
    const Metrics *metrics = &score->metrics;
    buffer_printf(text, "%-*s  %.4f", width, "loss", score->loss);
    if (!is_encoder)
        buffer_printf(text, " nats a token\n%-*s  %.2f", width, "perplexity", exp(score->loss));
    if (!isnan(metrics_get(metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)", metrics_get(metrics, ARGMAX_PERPLEXITY));
    for (int i = 0; i < metrics->count; i++) {
        NamedMetric metric = metrics->items[i];
        bool is_plain = strcmp(metric.name, PLAIN_PERPLEXITY) == 0;
        bool is_bytes = strcmp(metric.name, UNKNOWN_BYTE_SHARE) == 0;
        if (isnan(metric.value) || (is_bytes && metric.value == 0) ||
            strcmp(metric.name, ARGMAX_PERPLEXITY) == 0)
            continue;
        for (char *gap = metric.name; (gap = strchr(gap, '_'));)
            *gap = ' ';
        buffer_printf(text, "\n%-*s  %.*f", width,
                      is_plain   ? "no pointer"
                      : is_bytes ? "unknown bytes"
                                 : metric.name,
                      strstr(metric.name, "perplexity") ? 2 : 4, metric.value);
    }
}

/* The texts that were read but not scored, since the model does not know their label. */
static int64_t count_unseen(Batch *batch, const Split *split, const Settings *settings) {
    const Objective *objective = objective_of(settings);
    int64_t unseen = 0, batches = objective->evaluation_steps(split, settings);
    for (int64_t i = 0; i < batches && (i < settings->num_eval_steps || !settings->num_eval_steps);
         i++) {
        objective->evaluation_batch(split, settings, i, batch);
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

static void append_plain_score(Job *job, const Score *score, const Evaluator *evaluator,
                               int64_t unseen) {
    const Tokenizer *tokenizer = job->file->tokenizer;
    const Confusions *confusions = &evaluator->confusions;
    Buffer *text = &job->output;
    bool has_labels = objective_traits(&job->settings)->predicts_labels;
    bool is_encoder = objective_traits(&job->settings)->shows_loss;
    int width = !is_encoder ? 13 : has_labels ? 18 : 22;
    append_figures(text, score, is_encoder, width);
    buffer_printf(text, "\n%-*s  %s\n", width,
                  !is_encoder  ? "tokens"
                  : has_labels ? "texts"
                               : "masked tokens",
                  format_count(score->tokens).text);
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
        append_labels(text, evaluator->labels, tokenizer);
}

/* A share of nothing is null. */
static void add_labels(Buffer *out, const Evaluator *evaluator, const Tokenizer *tokenizer,
                       int64_t unseen) {
    json_printf(out, "'unseen_labels':%g,'confusions':[", (double)unseen);
    for (int i = 0; i < evaluator->confusions.count; i++) {
        const struct Confusion *at = &evaluator->confusions.items[i];
        json_printf(out, "{'label':%s,'taken_for':%s,'count':%g}",
                    tokenizer_label(tokenizer, at->label),
                    tokenizer_label(tokenizer, at->taken_for), (double)at->rows);
    }
    json_printf(out, "],'labels':[");
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++) {
        const LabelCounts *counts = &evaluator->labels[label];
        json_printf(out, "{'label':%s,'precision':%g,'recall':%g,'count':%g}",
                    tokenizer_label(tokenizer, label),
                    (double)counts->right / (double)counts->taken,
                    (double)counts->right / (double)counts->rows, (double)counts->rows);
    }
    json_printf(out, "]");
}

static void append_score(Job *job, const Score *score, Evaluator *evaluator, const Split *split) {
    const ObjectiveTraits *objective = objective_traits(&job->settings);
    int64_t unseen =
        objective->predicts_labels ? count_unseen(&evaluator->batch, split, &job->settings) : 0;
    if (job->flags->json) {
        json_printf(&job->output, "{");
        add_score(&job->output, score, objective->shows_loss);
        if (objective->predicts_labels)
            add_labels(&job->output, evaluator, job->file->tokenizer, unseen);
        json_printf(&job->output, "}\n");
    } else {
        append_plain_score(job, score, evaluator, unseen);
    }
}

/* The text is scored as the run's validation was, except that all of it is. */
static bool print_whole(Job *job, Error *error) {
    job->reading.seq_len = job->settings.seq_len;
    Split *split =
        split_open(job->words[1], &job->reading, job->file->tokenizer, &job->progress, error);
    if (!split)
        return false;
    split_fit_settings(split, &job->settings);
    precision_check(job->flags, &job->progress);
    EngineSpec spec = {.settings = &job->settings, .model = job->file->model};
    Engine *engine = engine_create(&spec, error);
    Evaluator evaluator = {0};
    Score score;
    bool ok = engine && evaluator_create(&evaluator, engine, &spec, error) &&
              evaluator_score(&evaluator, &score, split, &job->progress, error) &&
              engine_is_sound(error);
    if (ok)
        append_score(job, &score, &evaluator, split);
    evaluator_free(&evaluator);
    engine_free(engine);
    split_free(split);
    return ok;
}

/* Line by line */

static Score score_of(const LineResult *line) {
    double nats = line->count ? 0 : NAN;
    for (size_t i = 0; i < line->count; i++)
        nats += line->losses[i];
    Score score = {.loss = nats / (double)MAX(line->count, 1), .tokens = (int64_t)line->count};
    metrics_set(&score.metrics, BITS_PER_BYTE, nats / M_LN2 / (double)(line->item.size + 1));
    return score;
}

/* Goes through a line's tokens. */
typedef struct {
    const LineResult *line;
    Buffer spans;
    TextStream stream;
    Buffer text; /* the characters that the latest token completes, safe to print */
} Walk;

static TokenSpan visit(Walk *walk, size_t index) {
    TokenSpan span = ((const TokenSpan *)(const void *)buffer_text(&walk->spans))[index];
    buffer_truncate(&walk->text, 0);
    text_stream_add(&walk->stream, &walk->text, walk->line->item.text + span.start,
                    span.end - span.start);
    return span;
}

static void add_tokens(Buffer *out, Walk *walk) {
    const LineResult *line = walk->line;
    json_printf(out, "'per_token':[");
    for (size_t i = 0; i < line->count; i++) {
        TokenSpan span = visit(walk, i);
        json_printf(out, "{'id':%d,'text':%s,'start':%g,'end':%g,'loss':%g}", line->ids[i],
                    buffer_text(&walk->text), (double)span.start, (double)span.end,
                    round(line->losses[i] * 1e6) / 1e6);
    }
    json_printf(out, "]");
}

static void append_rows(Buffer *out, Walk *walk) {
    for (size_t i = 0; i < walk->line->count; i++) {
        TokenSpan span = visit(walk, i);
        buffer_printf(out, "\t%.4f\t%zu\t", walk->line->losses[i], span.start);
        buffer_append_line(out, buffer_text(&walk->text), walk->text.size);
    }
}

/* On one line, and safe to print. */
static void append_text(Buffer *out, const char *text, size_t size) {
    buffer_append_line(out, text, size);
    buffer_truncate(out, out->size - 1);
}

/* A character of several tokens has the colour of the worst. The newline shows as a space. */
static void append_coloured(Buffer *out, Walk *walk) {
    enum { LEVELS = 4 };
    static const char *const COLOURS[LEVELS] = {NULL, "33", "30;43",
                                                "97;41"}; /* by powers of ten */
    const LineResult *line = walk->line;
    size_t done = 0, start = SIZE_MAX;
    double worst = 0;
    for (size_t i = 0; i < line->count; i++) {
        TokenSpan span = visit(walk, i);
        start = MIN(start, MAX(span.start, done));
        worst = fmax(worst, line->losses[i]);
        if (walk->stream.held_size || span.end <= start)
            continue;
        append_text(out, line->item.text + done, start - done);
        const char *colour = COLOURS[(int)fmin(worst / M_LN10, LEVELS - 1)];
        if (colour)
            buffer_printf(out, "\033[%sm", colour);
        append_text(out, line->item.text + start, span.end - start);
        buffer_printf(out, "%s", colour ? "\033[m" : "");
        done = span.end;
        start = SIZE_MAX;
        worst = 0;
    }
    buffer_append_line(out, line->item.text + done, line->item.size - MIN(done, line->item.size));
}

static bool has_colours(void) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

/* Colours show the tokens, instead of a row for each. */
static void append_plain(Buffer *out, Walk *walk, const Score *score, bool has_tokens) {
    buffer_printf(out, "%.4f\t%.2f\t%" PRId64 "\t", score->loss, exp(score->loss), score->tokens);
    if (has_tokens && has_colours()) {
        append_coloured(out, walk);
        return;
    }
    buffer_append_line(out, walk->line->item.text, walk->line->item.size);
    if (has_tokens)
        append_rows(out, walk);
}

static bool append_line(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    Buffer *out = &job->output;
    Walk walk = {.line = line};
    Score score = score_of(line);
    bool has_tokens = job->flags->per_token;
    bool ok = !has_tokens || token_spans(&walk.spans, job->file->tokenizer, line->ids, line->count,
                                         line->item.text, line->item.size + 1, error);
    if (ok && job->flags->json) {
        json_open_line(out, line);
        add_score(out, &score, false);
        if (has_tokens)
            add_tokens(out, &walk);
        json_printf(out, "}\n");
    } else if (ok) {
        append_plain(out, &walk, &score, has_tokens);
    }
    out->failed |= walk.text.failed;
    buffer_free(&walk.spans);
    buffer_free(&walk.text);
    return ok;
}

bool command_eval(Job *job, Error *error) {
    const Settings *flags = job->flags;
    if (!job_open_model_and_text(job, error) ||
        (flags->label_field[0] && !job_needs(job, SUITS_CLASSIFIER, "--label_field", error)))
        return false;
    if (!flags->per_line && !flags->per_token && !flags->in_context)
        return print_whole(job, error);
    const char *flag = flags->per_token    ? "--per_token"
                       : flags->in_context ? "--in_context"
                                           : "--per_line";
    if (flags->device != DEVICE_CPU)
        return error_usage(error, "%s runs on the CPU alone. Leave --device out.", flag);
    return job_needs(job, SUITS_LANGUAGE_MODEL, flag, error) &&
           job_run_lines(job, flags->in_context ? LINES_IN_CONTEXT : LINES_ALONE,
                         (LineSink){append_line, job_flush, job}, error);
}
