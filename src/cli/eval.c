/* `parxl eval`: a model's loss on a text, as a whole or line by line. */
#include "commands.h"

#include "console.h"
#include "line_output.h"
#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/engine/evaluation.h"
#include "parxl/infer/model_file.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <string.h>

typedef struct {
    Console console;
    Progress progress;
    ModelFile *file;
    Settings settings;
    Split *split; /* NULL with --per_line */
    Engine *engine;
    Evaluator evaluator;
    LineStyle style;
    Buffer output;
} Job;

static void append_plain_metric(Buffer *text, NamedMetric metric) {
    if (isnan(metric.value) || strcmp(metric.name, ARGMAX_PERPLEXITY) == 0)
        return;
    for (char *gap = metric.name; (gap = strchr(gap, '_'));)
        *gap = ' ';
    int decimals = strstr(metric.name, "perplexity") ? 2 : 4;
    buffer_printf(text, "\n%-13s  %.*f", metric.name, decimals, metric.value);
}

static void append_plain_score(Buffer *text, const Score *score) {
    buffer_printf(text, "loss           %.4f nats a token\n", score->loss);
    buffer_printf(text, "perplexity     %.2f", exp(score->loss));
    if (!isnan(metrics_get(&score->metrics, ARGMAX_PERPLEXITY)))
        buffer_printf(text, " (likeliest blocks: %.2f)",
                      metrics_get(&score->metrics, ARGMAX_PERPLEXITY));
    for (int i = 0; i < score->metrics.count; i++)
        append_plain_metric(text, score->metrics.items[i]);
    buffer_printf(text, "\ntokens         %s\n", format_count(score->tokens).text);
}

static bool flush_output(void *context, Error *error) {
    Job *job = context;
    console_clear(&job->console);
    return console_print(&job->output, error);
}

static bool append_line(void *context, const LineResult *line, Error *error) {
    Job *job = context;
    return line_output_append(&job->output, line, job->style, error);
}

static bool print_lines(Job *job, const Settings *flags, const char *text, Error *error) {
    const ModelFile *file = job->file;
    job->style = (LineStyle){file->tokenizer, flags->json, flags->per_token, console_has_colours()};
    job->console.hides_waiting = true;
    LineSpec spec = {flags->in_context ? LINES_IN_CONTEXT : LINES_ALONE, file->model,
                     file->tokenizer, &job->settings, flags};
    return lines_run(&spec, text, (LineSink){append_line, flush_output, job}, &job->progress,
                     error);
}

static bool print_whole(Job *job, const Settings *flags, const char *text, Error *error) {
    job->split = split_open(text, flags, job->file->tokenizer, &job->progress, error);
    if (!job->split)
        return false;
    split_fit_settings(job->split, &job->settings);
    precision_check(flags, &job->progress);
    EngineSpec spec = {.settings = &job->settings, .model = job->file->model};
    job->engine = engine_check(&spec, error) ? engine_create(&spec, error) : NULL;
    Score score;
    if (!job->engine || !evaluator_create(&job->evaluator, job->engine, &spec, error) ||
        !evaluator_score(&job->evaluator, &score, job->split, &job->progress, error))
        return false;
    if (flags->json) {
        cJSON *object = cJSON_CreateObject();
        fields_print(&job->output, object, json_add_score(object, &score));
    } else {
        append_plain_score(&job->output, &score);
    }
    return flush_output(job, error);
}

/* The text is scored as the run's validation was, except that all of it is. */
static bool evaluate(Job *job, const Settings *flags, const char *text, Error *error) {
    job->settings = job->file->settings;
    job->settings.num_eval_steps = 0;
    settings_overlay(&job->settings, flags);
    bool is_by_lines = flags->per_line || flags->per_token || flags->in_context;
    return settings_resolve(&job->settings, error) &&
           (is_by_lines ? print_lines : print_whole)(job, flags, text, error);
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    const Settings *flags = &invocation->flags;
    Job job = {0};
    Error error;
    const char *text = invocation->words[1];
    job.progress = console_progress(&job.console);
    if (console_check_text("eval", text, &error))
        job.file = console_load_model(&job.console, invocation->words[0], &error);
    bool ok = job.file && evaluate(&job, flags, text, &error);
    buffer_free(&job.output);
    evaluator_free(&job.evaluator);
    engine_free(job.engine);
    split_free(job.split);
    model_file_free(job.file);
    return console_exit(&job.console, ok, &error);
}

int command_eval(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
