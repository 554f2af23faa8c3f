/* Any command line is refused or read. The input is parts between form feeds: the arguments, one a
 * line, then the files named 1, 2 and so on. */
#include "src/cli/flags.h"

#include "parxl/config/settings.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

enum { MOST_ARGUMENTS = 64 };

static const char *files;

static bool load(Buffer *content, const char *path, size_t limit, Error *error) {
    const char *start = strchr(files, '\f');
    for (int number = path[0] - '1'; start && number > 0; number--)
        start = strchr(start + 1, '\f');
    if (!start || strlen(start) > limit)
        return error_set(error, "there is no %s", path);
    buffer_append(content, start + 1, strcspn(start + 1, "\f"));
    return true;
}

static void parse_as(const Command *command, const char *const *arguments) {
    static CommandLine line;
    static Settings settings;
    const ArgumentContext context = {load, NULL};
    Error error;
    bool ok = flags_parse(&line, command, arguments, &context, &error);
    if (ok && line.action == ACTION_RUN) {
        assert(line.word_count <= 2 || strstr(command->words, "..."));
        ok = settings_preset(&settings, settings_choose_preset(&line.flags), &error);
        assert(ok);
        settings_overlay(&settings, &line.flags);
        ok = settings_resolve(&settings, &error);
        assert(!ok || settings.proj_dims.count == settings.cutoffs.count);
    }
    assert(ok || (error.kind == ERROR_USAGE && !strchr(error.message, '\033')));
    flags_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Buffer input = {0}, words = {0};
    buffer_append(&input, data, size);
    files = buffer_text(&input);
    buffer_append(&words, files, strcspn(files, "\f"));
    const char *arguments[MOST_ARGUMENTS + 1] = {0};
    char *rest = words.data;
    for (int count = 0; rest && count < MOST_ARGUMENTS; count++) {
        arguments[count] = rest;
        rest = strchr(rest, '\n');
        if (rest)
            *rest++ = '\0';
    }
    parse_as(command_find("train"), arguments);
    parse_as(&COMMANDS[size % COMMAND_COUNT], arguments);
    buffer_free(&words);
    buffer_free(&input);
    return 0;
}
