/* Finds the command, parses its flags and runs it. */
#include "catalog.h"
#include "commands.h"
#include "console.h"
#include "flags.h"
#include "help.h"
#include "parxl/base/file.h"
#include "parxl/base/memory.h"
#include "parxl/base/thread.h"
#include "parxl/config/spelling.h"
#include "parxl/kernels/backend.h"
#include "parxl/text/text.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int (*const RUNNERS[COMMAND_COUNT])(const Invocation *) = {
    [COMMAND_TRAIN] = command_train,       [COMMAND_SEARCH] = command_search,
    [COMMAND_WATCH] = command_watch,       [COMMAND_EVAL] = command_eval,
    [COMMAND_GENERATE] = command_generate, [COMMAND_INSPECT] = command_inspect,
    [COMMAND_DATA] = command_data,         [COMMAND_COMPARE] = command_compare,
    [COMMAND_BENCH] = command_bench,       [COMMAND_EMBED] = command_embed,
    [COMMAND_EXPORT] = command_export,     [COMMAND_CLASSIFY] = command_classify,
    [COMMAND_FILL] = command_fill,         [COMMAND_SWEEP] = command_sweep,
};

/* Prints the text, frees it, and returns the exit code. */
static int print(Buffer *text) {
    Error error;
    return console_exit(&(Console){0}, console_print(text, &error), &error);
}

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

static int refuse_command(const char *word) {
    const char *names[COMMAND_COUNT + 2] = {[COMMAND_COUNT] = "help"};
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        names[id] = COMMANDS[id].name;
    const char *nearest = spelling_nearest(word, names), *way = way_to(word);
    Error error;
    if (path_exists(word))
        error_usage(&error, "%s is not a command. To train on it: parxl train %s", word, word);
    else if (way)
        error_usage(&error, "unknown command \"%s\". To %s: %s", word, word, way);
    else if (nearest)
        error_usage(&error, "unknown command \"%s\". Did you mean %s?", word, nearest);
    else
        error_usage(&error, "unknown command \"%s\". parxl --help lists the commands.", word);
    return error_report(&error);
}

static int show_topic(const char *topic) {
    Buffer text = {0};
    if (!topic || topic[0] == '-' || strcmp(topic, "help") == 0)
        help_overview(&text);
    else if (command_find(topic) != COMMAND_COUNT)
        help_command(&text, command_find(topic));
    else if (!manual_write(&text, topic))
        return refuse_command(topic);
    return print(&text);
}

static int print_help_or_version(Action action, CommandId command, bool is_named) {
    Buffer text = {0};
    if (action == ACTION_VERSION)
        help_version(&text);
    else if (action == ACTION_FULL_HELP)
        help_flags(&text, command);
    else if (is_named)
        help_command(&text, command);
    else
        help_overview(&text);
    return print(&text);
}

/* Flags that stand before a command's name would make that name the text to train on. */
static bool check_order(const Invocation *invocation, Error *error) {
    const char *word = invocation->word_count ? invocation->words[0] : "";
    return command_find(word) == COMMAND_COUNT || path_exists(word) ||
           error_usage(error, "the command comes first, then its flags: parxl %s [flags]", word);
}

static int run(CommandId command, bool is_named, const char *const *arguments) {
    static CommandLine line;
    Console console;
    const Progress warnings = console_progress(&console);
    const ArgumentContext context = {text_load, &warnings};
    Error error;
    bool ok = flags_parse(&line, command, arguments, &context, &error);
    int status;
    if ((!is_named && !check_order(&line.invocation, &error)) || !ok)
        status = error_report(&error);
    else if (line.action == ACTION_RUN)
        status = RUNNERS[command](&line.invocation);
    else
        status = print_help_or_version(line.action, command, is_named);
    flags_free(&line);
    return status;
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

static int dispatch(const char *const *arguments) {
    if (!arguments[0] || arguments[0][0] == '-')
        return run(COMMAND_TRAIN, false, arguments);
    if (strcmp(arguments[0], "help") == 0)
        return show_topic(arguments[1]);
    CommandId command = command_find(arguments[0]);
    return command == COMMAND_COUNT ? refuse_command(arguments[0])
                                    : run(command, true, arguments + 1);
}

typedef struct {
    const char *const *arguments;
    int exit_code;
} Call;

static void *make_call(void *context) {
    Call *call = context;
    call->exit_code = dispatch(call->arguments);
    return NULL;
}

int main(int argc, char **argv) {
    backend_prepare(argv);
    plug_closed_streams();
    setlocale(LC_CTYPE, "");
    /* A closed pipe or a file-size limit must fail the write, and not end a run. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    Call call = {.arguments = (const char *const *)argv + (argc > 0)};
    thread_call_with_room(make_call, &call);
    return call.exit_code;
}
