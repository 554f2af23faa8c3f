/* `parxl generate`: continues a prompt, or each line of standard input. */
#include "commands.h"

#include "model_job.h"
#include "parxl/base/clock.h"
#include "parxl/base/random.h"
#include "parxl/base/utf8.h"
#include "parxl/engine/engine.h"
#include "parxl/infer/completion.h"
#include "parxl/model/pointer.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROMPT_FILE_LIMIT = 64 * 1000 * 1000 };

typedef struct {
    const Settings *flags;
    Completer *completer;
    Buffer prompt;
    Setting_TEXTS stop_texts; /* each ended by a NUL */
    const char *stops[sizeof(Setting_TEXTS) / 2];
    int stop_count;
    bool parts_samples; /* by an empty line */
    bool ends_line;     /* the sample printed so far */
    Buffer text;        /* with --json, the sample so far, and its tokens */
    cJSON *tokens;
} Job;

/* Undoes \n, \t and \\, which are awkward to pass through a shell. */
static void read_stops(Job *job) {
    static const char ESCAPES[] = "nt\\", MEANINGS[] = "\n\t\\";
    char *out = job->stop_texts;
    for (const char *in = job->flags->stop; *in; in += *in != '\0') {
        job->stops[job->stop_count++] = out;
        for (; *in && *in != *TEXTS_SEPARATOR; in++) {
            const char *escape = in[0] == '\\' && in[1] ? strchr(ESCAPES, in[1]) : NULL;
            in += escape != NULL;
            *out++ = *(escape ? MEANINGS + (escape - ESCAPES) : in);
        }
        *out++ = '\0';
    }
    job->parts_samples = job->flags->interactive || job->flags->num_samples > 1;
    for (int i = 0; i < job->stop_count; i++)
        job->parts_samples &= strcmp(job->stops[i], "\n") != 0;
}

static bool print_text(void *context, const char *text, size_t size, Error *error) {
    Job *job = context;
    job->ends_line = text[size - 1] == '\n';
    return console_write(text, size, error);
}

static bool write_plain(Job *job, CompletionSpec *spec, Error *error) {
    const char *stop;
    spec->repeats_prompt = true;
    spec->text = (TextSink){print_text, job};
    job->ends_line = false;
    return completer_write(job->completer, &stop, spec, error) &&
           console_write("\n\n", (size_t)!job->ends_line + job->parts_samples, error);
}

static bool gather_text(void *context, const char *text, size_t size, Error *error) {
    Job *job = context;
    buffer_append(&job->text, text, size);
    return !job->text.failed || error_out_of_memory(error, "the generated text");
}

static bool gather_token(void *context, const DrawnToken *token, Error *error) {
    Job *job = context;
    cJSON *object = cJSON_CreateObject();
    if (cJSON_AddNumberToObject(object, "id", token->id) &&
        cJSON_AddStringToObject(object, "text", token->text) &&
        cJSON_AddNumberToObject(object, "log_probability",
                                round(token->log_probability * 1e6) / 1e6) &&
        cJSON_AddItemToArray(job->tokens, object))
        return true;
    cJSON_Delete(object);
    return error_out_of_memory(error, "the generated tokens");
}

static bool write_json(Job *job, CompletionSpec *spec, Error *error) {
    const char *stop = NULL;
    spec->text = (TextSink){gather_text, job};
    spec->take_token = gather_token;
    buffer_truncate(&job->text, 0);
    job->tokens = cJSON_CreateArray();
    bool ok = completer_write(job->completer, &stop, spec, error);
    if (ok) {
        Setting_TEXTS shown;
        snprintf(shown, sizeof shown, "%s", stop ? stop : "");
        utf8_make_safe(shown, UTF8_KEEP_LINES);
        Buffer line = {0};
        cJSON *object = cJSON_CreateObject();
        fields_print(
            &line, object,
            cJSON_AddStringToObject(object, "text", buffer_text(&job->text)) &&
                cJSON_AddStringToObject(object, "finish_reason", stop ? "stop" : "length") &&
                (!stop || cJSON_AddStringToObject(object, "stop", shown)) &&
                cJSON_AddItemReferenceToObject(object, "tokens", job->tokens));
        ok = console_print(&line, error);
    }
    cJSON_Delete(job->tokens);
    return ok;
}

static bool answer(Job *job, Error *error) {
    const Settings *flags = job->flags;
    if (job->prompt.failed)
        return error_out_of_memory(error, "the prompt");
    uint64_t seed = settings_is_given(flags, OPTION_seed) ? (uint64_t)flags->seed
                                                          : (uint64_t)(clock_wall_seconds() * 1e6);
    bool ok = completer_read(job->completer, buffer_text(&job->prompt), job->prompt.size, error);
    for (int sample = 0; ok && sample < flags->num_samples; sample++) {
        CompletionSpec spec = {
            .sampling = {flags->temperature, flags->top_k, flags->top_p,
                         sample ? random_at(seed, (uint64_t)sample) : seed,
                         flags->repetition_penalty},
            .tokens = flags->tokens,
            .stops = job->stops,
            .stop_count = job->stop_count,
        };
        ok = flags->json ? write_json(job, &spec, error) : write_plain(job, &spec, error);
    }
    return ok;
}

/* A line is a prompt as it stands, even one that looks like JSON. A byte order mark is no text. */
static bool answer_lines(Job *job, Error *error) {
    size_t shared = job->prompt.size, capacity = 0;
    char *line = NULL;
    bool ok = true;
    bool is_first = true;
    for (ssize_t size; ok && (size = getline(&line, &capacity, stdin)) > 0;) {
        size -= line[size - 1] == '\n';
        size -= size > 0 && line[size - 1] == '\r';
        buffer_truncate(&job->prompt, shared);
        ssize_t mark = is_first && strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        is_first = false;
        buffer_append(&job->prompt, line + mark, (size_t)(size - mark));
        ok = answer(job, error);
    }
    ok = ok && (feof(stdin) || error_from_errno(error, "read", "standard input"));
    free(line);
    return ok;
}

static bool check_flags(const Settings *flags, Error *error) {
    if (flags->prompt[0] && flags->prompt_file[0])
        return error_usage(error, "--prompt and --prompt_file both give the prompt. Use one.");
    if (flags->interactive && strcmp(flags->prompt_file, "-") == 0)
        return error_usage(error, "--interactive reads standard input, so --prompt_file=- cannot. "
                                  "Name a file.");
    return true;
}

static bool generate(Job *job, const ModelFile *file, Error *error) {
    const Settings *flags = job->flags;
    read_stops(job);
    buffer_printf(&job->prompt, "%s", flags->prompt);
    if (flags->prompt_file[0] &&
        !text_load(&job->prompt, flags->prompt_file, PROMPT_FILE_LIMIT, error))
        return false;
    if (!pointer_check(file->model, flags->pointer_len, error))
        return false;
    if (settings_is_given(flags, OPTION_pointer_len))
        file->model->shape.pointer_len = flags->pointer_len;
    job->completer = completer_create(file->model, file->tokenizer, error);
    return job->completer && (flags->interactive ? answer_lines(job, error) : answer(job, error));
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    Job job = {.flags = &invocation->flags};
    ModelJob base = {0};
    Error error;
    bool ok = check_flags(job.flags, &error) && model_job_open(&base, invocation, &error) &&
              model_job_needs(&base, SUITS_LANGUAGE_MODEL, "generate", &error) &&
              model_pack_if_asked(base.file->model, job.flags, &base.progress, &error) &&
              generate(&job, base.file, &error);
    completer_free(job.completer);
    buffer_free(&job.prompt);
    buffer_free(&job.text);
    return model_job_close(&base, ok, &error);
}

/* Under mpirun one rank writes, and the others wait for it. */
int command_generate(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
