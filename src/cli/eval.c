/* `parxl eval`: a model's loss on a text, as a whole or line by line. */
#include "commands.h"

#include "console.h"
#include "parxl/base/buffer.h"
#include "parxl/base/format.h"
#include "parxl/base/run_files.h"
#include "parxl/engine/evaluation.h"
#include "parxl/infer/line_scores.h"
#include "parxl/infer/model_file.h"
#include "parxl/status/json_fields.h"

#include <inttypes.h>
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
    Buffer output;
} Job;

/* cJSON writes null for a number that is not finite. */
static bool add_score(cJSON *object, const Score *score) {
    bool ok = cJSON_AddNumberToObject(object, "loss", score->loss) &&
              cJSON_AddNumberToObject(object, "perplexity", exp(score->loss));
    for (int i = 0; ok && i < score->metrics.count; i++)
        ok = cJSON_AddNumberToObject(object, score->metrics.items[i].name,
                                     score->metrics.items[i].value);
    return ok && cJSON_AddNumberToObject(object, "tokens", (double)score->tokens);
}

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

static bool flush_output(Job *job, Error *error) {
    console_clear(&job->console);
    return console_print(&job->output, error);
}

static bool print_line(void *context, const LineScore *line, Error *error) {
    Job *job = context;
    Buffer *output = &job->output;
    if (job->settings.json) {
        cJSON *object = cJSON_CreateObject();
        fields_print(output, object,
                     cJSON_AddNumberToObject(object, "line", (double)line->number) &&
                         add_score(object, &line->score));
        return flush_output(job, error);
    }
    buffer_printf(output, "%.4f\t%.2f\t%" PRId64 "\t", line->score.loss, exp(line->score.loss),
                  line->score.tokens);
    buffer_append_line(output, line->text, strlen(line->text));
    return flush_output(job, error);
}

static bool print_whole(Job *job, Error *error) {
    Score score;
    if (!evaluator_score(&job->evaluator, &score, job->split, &job->progress, error))
        return false;
    if (job->settings.json) {
        cJSON *object = cJSON_CreateObject();
        fields_print(&job->output, object, add_score(object, &score));
    } else {
        append_plain_score(&job->output, &score);
    }
    return flush_output(job, error);
}

/* The text is scored as the run's validation was, except that all of it is. */
static bool prepare(Job *job, const Settings *flags, const char *text, Error *error) {
    Settings *settings = &job->settings;
    *settings = job->file->settings;
    settings->num_eval_steps = 0;
    settings_overlay(settings, flags);
    if (!settings_resolve(settings, error))
        return false;
    if (!settings->per_line) {
        job->split = split_open(text, flags, job->file->tokenizer, &job->progress, error);
        if (!job->split)
            return false;
        split_fit_settings(job->split, settings);
    }
    EngineSpec spec = {.settings = settings, .model = job->file->model};
    job->engine = engine_check(&spec, error) ? engine_create(&spec, error) : NULL;
    return job->engine && evaluator_create(&job->evaluator, job->engine, &spec, error);
}

static bool check_text_is_no_run(const char *text, Error *error) {
    return !run_files_are_in(text) ||
           error_set(error,
                     "%s is a run folder, not a text. The model comes first: parxl eval MODEL "
                     "TEXT. To compare runs: parxl watch RUN RUN",
                     text);
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    const Settings *flags = &invocation->flags;
    Job job = {0};
    Error error;
    const char *text = invocation->words[1];
    job.progress = console_progress(&job.console);
    if (check_text_is_no_run(text, &error))
        job.file = console_load_model(&job.console, invocation->words[0], &error);
    bool ok = job.file && prepare(&job, flags, text, &error) &&
              (job.split ? print_whole(&job, &error)
                         : line_scores(&job.evaluator, job.file->tokenizer, text,
                                       (LineSink){print_line, &job}, &job.progress, &error));
    evaluator_free(&job.evaluator);
    engine_free(job.engine);
    split_free(job.split);
    model_file_free(job.file);
    return console_exit(&job.console, ok, &error);
}

int command_eval(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
