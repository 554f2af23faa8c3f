/* `parxl generate`: continues a text, a token at a time. */
#include "commands.h"

#include "console.h"
#include "parxl/base/clock.h"
#include "parxl/engine/engine.h"
#include "parxl/infer/model_file.h"
#include "parxl/infer/sample_text.h"

static bool print(void *context, const char *text, size_t size, Error *error) {
    bool *ends_line = context;
    *ends_line = text[size - 1] == '\n';
    return console_write(text, size, error);
}

static bool generate(const ModelFile *file, const Settings *flags, Error *error) {
    double seed =
        settings_is_given(flags, OPTION_seed) ? (double)flags->seed : clock_wall_seconds() * 1e6;
    SampleSpec spec = {
        .model = file->model,
        .tokenizer = file->tokenizer,
        .prompt = flags->prompt,
        .tokens = flags->tokens,
        .sampling = {flags->temperature, flags->top_k, flags->top_p, (uint64_t)seed},
    };
    bool ends_line = false;
    return sample_text(&spec, (TextSink){print, &ends_line}, error) &&
           (ends_line || console_write("\n", 1, error));
}

static int lead(const void *context) {
    const Invocation *invocation = context;
    const Settings *flags = &invocation->flags;
    Console console;
    Progress progress = console_progress(&console);
    Error error;
    ModelFile *file = model_file_load(invocation->words[0], &progress, &error);
    console_clear(&console);
    bool ok = file && generate(file, flags, &error);
    model_file_free(file);
    return console_exit(&console, ok, &error);
}

/* Under mpirun one rank writes, and the others wait for it. */
int command_generate(const Invocation *invocation) {
    return engine_share_command(lead, invocation);
}
