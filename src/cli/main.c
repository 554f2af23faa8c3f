/* Finds the command, parses its flags and runs it. */
#include "flags.h"
#include "help.h"
#include "parxl/base/file.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"
#include "parxl/config/spelling.h"
#include "parxl/engine/engine.h"
#include "parxl/kernels/backend.h"
#include "parxl/text/text.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The command line for a task that sounds like a command of its own, or NULL. */
static const char *way_to(const char *task) {
    static const char *const WAYS[][2] = {
        {"resume", "parxl train --run_dir=RUN"},
        {"continue", "parxl train --run_dir=RUN"},
        {"derive", "parxl train --derive_from=RUN"},
        {"finetune", "parxl train TEXT --init_checkpoint=MODEL"},
        {"predict", "parxl classify MODEL TEXT"},
        {"sample", "parxl generate MODEL"},
    };
    for (size_t i = 0; i < COUNT_OF(WAYS); i++)
        if (strcmp(task, WAYS[i][0]) == 0)
            return WAYS[i][1];
    return NULL;
}

static bool refuse_command(const char *word, Error *error) {
    const char *names[COMMAND_COUNT + 2] = {[COMMAND_COUNT] = "help"};
    for (int i = 0; i < COMMAND_COUNT; i++)
        names[i] = COMMANDS[i].name;
    const char *nearest = spelling_nearest(word, names), *way = way_to(word);
    if (path_exists(word))
        return error_usage(error, "%s is not a command. To train on it: parxl train %s", word,
                           word);
    if (way)
        return error_usage(error, "unknown command \"%s\". To %s: %s", word, word, way);
    if (nearest)
        return error_usage(error, "unknown command \"%s\". Did you mean %s?", word, nearest);
    return error_usage(error, "unknown command \"%s\". parxl --help lists the commands.", word);
}

static bool show_topic(Buffer *out, const char *topic, Error *error) {
    if (!topic || topic[0] == '-' || strcmp(topic, "help") == 0)
        help_overview(out);
    else if (command_find(topic))
        help_command(out, command_find(topic), false);
    else if (!manual_write(out, topic))
        return refuse_command(topic, error);
    return true;
}

/* The program's one call, which is too large for a stack. */
static struct {
    const char *const *arguments;
    CommandLine line;
    Job job;
    int exit_code;
} call;

static int run(const void *command) {
    Error error;
    return job_end(&call.job, ((const Command *)command)->run(&call.job, &error), &error);
}

static int parse_and_run(const Command *command, bool is_named) {
    CommandLine *line = &call.line;
    Job *job = &call.job;
    Error error;
    bool ok = flags_parse(line, command, call.arguments + is_named,
                          &(ArgumentContext){text_load, &job->progress}, &error);
    /* Flags that stand before a command's name would make that name the text to train on. */
    const char *word = line->word_count ? line->words[0] : "";
    if (!is_named && command_find(word) && !path_exists(word))
        ok = error_usage(&error, "the command comes first, then its flags: parxl %s [flags]", word);
    if (!ok)
        return error_report(&error);
    if (line->action == ACTION_RUN) {
        job->name = command->name;
        job->flags = &line->flags;
        job->words = line->words;
        job->word_count = line->word_count;
        return command->is_alone ? run(command) : engine_share_command(run, command);
    }
    if (line->action == ACTION_VERSION)
        help_version(&job->output);
    else if (is_named || line->action == ACTION_FULL_HELP)
        help_command(&job->output, command, line->action == ACTION_FULL_HELP);
    else
        help_overview(&job->output);
    return job_end(job, true, &error);
}

/* Otherwise the next file opened would take a closed stream's number, and receive its output. */
static void plug_closed_streams(void) {
    int fd;
    do
        fd = open("/dev/null", O_RDONLY);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static void *dispatch(void *context) {
    const char *first = call.arguments[0];
    Error error;
    job_start(&call.job);
    if (!first || first[0] == '-')
        call.exit_code = parse_and_run(command_find("train"), false);
    else if (command_find(first))
        call.exit_code = parse_and_run(command_find(first), true);
    else
        call.exit_code = job_end(&call.job,
                                 strcmp(first, "help") == 0
                                     ? show_topic(&call.job.output, call.arguments[1], &error)
                                     : refuse_command(first, &error),
                                 &error);
    flags_free(&call.line);
    return context;
}

int main(int argc, char **argv) {
    backend_prepare(argv);
    plug_closed_streams();
    setlocale(LC_CTYPE, "");
    /* A closed pipe or a file-size limit must fail the write, and not end a run. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    call.arguments = (const char *const *)argv + (argc > 0);
    thread_call_with_room(dispatch, NULL);
    return call.exit_code;
}
