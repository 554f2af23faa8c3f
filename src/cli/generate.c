/* `parxl generate`: continues a prompt, or each line of standard input. */
#include "commands.h"

#include "parxl/base/clock.h"
#include "parxl/base/random.h"
#include "parxl/infer/completion.h"
#include "parxl/model/pointer.h"
#include "parxl/model/precision.h"
#include "parxl/status/json_fields.h"
#include "parxl/status/view.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROMPT_FILE_LIMIT = 64 * 1000 * 1000 };

typedef struct {
    Job *job;
    Completer *completer;
    Buffer prompt;
    Setting_TEXTS stop_texts; /* each ended by a NUL */
    const char *stops[sizeof(Setting_TEXTS) / 2];
    int stop_count;
    bool parts_samples;  /* by an empty line */
    bool ends_line;      /* the sample printed so far */
    Buffer text, tokens; /* with --json: the sample so far */
} Writer;

/* Undoes \n, \t and \\, which are awkward to pass through a shell. */
static void read_stops(Writer *writer) {
    static const char ESCAPES[] = "nt\\", MEANINGS[] = "\n\t\\";
    char *out = writer->stop_texts;
    for (const char *in = writer->job->flags->stop; *in; in += *in != '\0') {
        writer->stops[writer->stop_count++] = out;
        for (; *in && *in != *TEXTS_SEPARATOR; in++) {
            const char *escape = in[0] == '\\' && in[1] ? strchr(ESCAPES, in[1]) : NULL;
            in += escape != NULL;
            *out++ = *(escape ? MEANINGS + (escape - ESCAPES) : in);
        }
        *out++ = '\0';
    }
    writer->parts_samples = writer->job->flags->interactive || writer->job->flags->num_samples > 1;
    for (int i = 0; i < writer->stop_count; i++)
        writer->parts_samples &= strcmp(writer->stops[i], "\n") != 0;
}

static bool print_text(void *context, const char *text, size_t size, Error *error) {
    Writer *writer = context;
    writer->ends_line = text[size - 1] == '\n';
    buffer_append(&writer->job->output, text, size);
    return job_flush(writer->job, error);
}

static bool write_plain(Writer *writer, CompletionSpec *spec, Error *error) {
    const char *stop;
    spec->repeats_prompt = true;
    spec->text = (TextSink){print_text, writer};
    writer->ends_line = false;
    bool ok = completer_write(writer->completer, &stop, spec, error);
    buffer_append(&writer->job->output, "\n\n", (size_t)!writer->ends_line + writer->parts_samples);
    return ok;
}

static bool gather_text(void *context, const char *text, size_t size, Error *error) {
    Writer *writer = context;
    buffer_append(&writer->text, text, size);
    return !writer->text.failed || error_out_of_memory(error, "the generated text");
}

static bool gather_token(void *context, const DrawnToken *token, Error *error) {
    Writer *writer = context;
    json_printf(&writer->tokens, "{'id':%d,'text':%s,'log_probability':%g}", token->id, token->text,
                round(token->log_probability * 1e6) / 1e6);
    return !writer->tokens.failed || error_out_of_memory(error, "the generated tokens");
}

static bool write_json(Writer *writer, CompletionSpec *spec, Error *error) {
    const char *stop = NULL;
    spec->text = (TextSink){gather_text, writer};
    spec->take_token = gather_token;
    buffer_truncate(&writer->text, 0);
    buffer_truncate(&writer->tokens, 0);
    if (!completer_write(writer->completer, &stop, spec, error))
        return false;
    Buffer *out = &writer->job->output;
    json_printf(out, "{'text':%s,'finish_reason':%s", buffer_text(&writer->text),
                stop ? "stop" : "length");
    Setting_TEXTS shown;
    view_copy_text(shown, sizeof shown, stop ? stop : "", UTF8_KEEP_LINES);
    if (stop)
        json_printf(out, "'stop':%s", shown);
    buffer_printf(out, ",\"tokens\":[%s]}\n", buffer_text(&writer->tokens));
    return true;
}

static bool answer(Writer *writer, Error *error) {
    const Settings *flags = writer->job->flags;
    if (writer->prompt.failed)
        return error_out_of_memory(error, "the prompt");
    uint64_t seed = settings_is_given(flags, OPTION_seed) ? (uint64_t)flags->seed
                                                          : (uint64_t)(clock_wall_seconds() * 1e6);
    bool ok =
        completer_read(writer->completer, buffer_text(&writer->prompt), writer->prompt.size, error);
    for (int sample = 0; ok && sample < flags->num_samples; sample++) {
        CompletionSpec spec = {
            .sampling = {flags->temperature, flags->top_k, flags->top_p,
                         sample ? random_at(seed, (uint64_t)sample) : seed,
                         flags->repetition_penalty},
            .tokens = flags->tokens,
            .stops = writer->stops,
            .stop_count = writer->stop_count,
        };
        ok = (flags->json ? write_json : write_plain)(writer, &spec, error) &&
             job_flush(writer->job, error);
    }
    return ok;
}

/* A line is a prompt as it stands, even one that looks like JSON. A byte order mark is no text. */
static bool answer_lines(Writer *writer, Error *error) {
    size_t shared = writer->prompt.size, capacity = 0;
    char *line = NULL;
    bool ok = true;
    bool is_first = true;
    for (ssize_t size; ok && (size = getline(&line, &capacity, stdin)) > 0;) {
        size -= line[size - 1] == '\n';
        size -= size > 0 && line[size - 1] == '\r';
        buffer_truncate(&writer->prompt, shared);
        ssize_t mark = is_first && strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        is_first = false;
        buffer_append(&writer->prompt, line + mark, (size_t)(size - mark));
        ok = answer(writer, error);
    }
    ok = ok && (feof(stdin) || error_from_errno(error, "read", "standard input"));
    free(line);
    return ok;
}

bool command_generate(Job *job, Error *error) {
    const Settings *flags = job->flags;
    if (flags->prompt[0] && flags->prompt_file[0])
        return error_usage(error, "--prompt and --prompt_file both give the prompt. Use one.");
    if (flags->interactive && strcmp(flags->prompt_file, "-") == 0)
        return error_usage(error, "--interactive reads standard input, so --prompt_file=- cannot. "
                                  "Name a file.");
    if (!job_open_model(job, error) || !job_needs(job, SUITS_LANGUAGE_MODEL, job->name, error))
        return false;
    Model *model = job->file->model;
    if (!model_pack_if_asked(model, flags, &job->progress, error) ||
        !pointer_check(model, flags->pointer_len, error))
        return false;
    if (settings_is_given(flags, OPTION_pointer_len))
        model->shape.pointer_len = flags->pointer_len;
    Writer writer = {job, .completer = completer_create(model, job->file->tokenizer, error)};
    read_stops(&writer);
    buffer_printf(&writer.prompt, "%s", flags->prompt);
    bool ok = writer.completer &&
              (!flags->prompt_file[0] ||
               text_load(&writer.prompt, flags->prompt_file, PROMPT_FILE_LIMIT, error)) &&
              (flags->interactive ? answer_lines : answer)(&writer, error);
    completer_free(writer.completer);
    buffer_free(&writer.prompt);
    buffer_free(&writer.text);
    buffer_free(&writer.tokens);
    return ok;
}
