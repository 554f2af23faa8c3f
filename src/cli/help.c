#include "help.h"

#include "parxl/base/memory.h"
#include "parxl/config/preset.h"
#include "parxl/config/spelling.h"
#include "parxl/kernels/backend.h"

#include <string.h>

#ifdef PARXL_SENTENCEPIECE
#define HAS_SENTENCEPIECE "yes"
#else
#define HAS_SENTENCEPIECE "no"
#endif
#ifdef PARXL_MPI
#define HAS_MPI "yes"
#else
#define HAS_MPI "no"
#endif

enum { SCREEN_WIDTH = 79, FLAG_COLUMN = 26 };

/* Goes on from `column`, breaking lines at spaces and indenting the later ones. */
static void wrap(Buffer *out, const char *text, int column, int indent) {
    for (bool is_first = true; *text; is_first = false) {
        int length = (int)strcspn(text, " ");
        if (!is_first && column + 1 + length > SCREEN_WIDTH) {
            buffer_printf(out, "\n%*s", indent, "");
            column = indent;
        } else if (!is_first) {
            buffer_printf(out, " ");
            column++;
        }
        buffer_printf(out, "%.*s", length, text);
        column += length;
        text += length + (text[length] == ' ');
    }
    buffer_printf(out, "\n");
}

static bool has_many_choices(OptionId id) {
    return OPTIONS[id].type == TYPE_OPTIMIZER || OPTIONS[id].type == TYPE_SCHEDULE;
}

void help_flag_form(Buffer *out, OptionId id) {
    static const char *const PLACEHOLDERS[] = {
        [TYPE_INT] = "N",        [TYPE_AUTO] = "N|auto",    [TYPE_COUNT] = "N",
        [TYPE_REAL] = "X",       [TYPE_LIST] = "N,...",     [TYPE_PATH] = "PATH",
        [TYPE_NAME] = "NAME",    [TYPE_PROMPT] = "TEXT",    [TYPE_PATTERN] = "PATTERN",
        [TYPE_TEXTS] = "TEXT",   [TYPE_GLOBS] = "GLOB,...", [TYPE_OPTIMIZER] = "NAME",
        [TYPE_SCHEDULE] = "NAME"};
    const Option *option = &OPTIONS[id];
    if (option->type == TYPE_BOOL) {
        buffer_printf(out, "--%s%s", strcmp(option->fallback, "true") == 0 ? "no-" : "",
                      option->name);
    } else if (option_choices(id) && !has_many_choices(id)) {
        buffer_printf(out, "--%s=", option->name);
        spelling_join(out, option_choices(id), "|");
    } else {
        buffer_printf(out, "--%s=%s", option->name, PLACEHOLDERS[option->type]);
    }
}

static void write_defaults(Buffer *out, OptionId id) {
    Settings usual, other;
    Error error;
    out->failed |= !settings_preset(&usual, PRESET_QUICK, &error);
    OptionText value = option_text(&usual, id);
    if (!value.text[0] ||
        (OPTIONS[id].type == TYPE_BOOL && OPTIONS[id].resume == RESUME_INVOCATION))
        return;
    buffer_printf(out, " (default %s", value.text);
    for (PresetKind preset = 0; preset < PRESET_COUNT && id != OPTION_preset; preset++) {
        out->failed |= !settings_preset(&other, preset, &error);
        if (!option_equal(&usual, &other, id))
            buffer_printf(out, "; %s %s", option_choices(OPTION_preset)[preset],
                          option_text(&other, id).text);
    }
    buffer_printf(out, ")");
}

void help_flag_details(Buffer *out, OptionId id) {
    buffer_printf(out, "%s", OPTIONS[id].help);
    if (has_many_choices(id)) {
        buffer_printf(out, ": ");
        spelling_join(out, option_choices(id), ", ");
    }
    write_defaults(out, id);
}

static void write_flag(Buffer *out, OptionId id) {
    size_t start = out->size;
    buffer_printf(out, "  ");
    help_flag_form(out, id);
    int column = (int)(out->size - start);
    if (column + 2 > FLAG_COLUMN) {
        buffer_printf(out, "\n");
        column = 0;
    }
    buffer_printf(out, "%*s", FLAG_COLUMN - column, "");
    Buffer details = {0};
    help_flag_details(&details, id);
    wrap(out, buffer_text(&details), FLAG_COLUMN, FLAG_COLUMN);
    out->failed |= details.failed;
    buffer_free(&details);
}

void help_overview(Buffer *out) {
    buffer_printf(out, "Examples:\n");
    static const CommandId COMMON[] = {COMMAND_TRAIN, COMMAND_WATCH, COMMAND_GENERATE};
    for (size_t i = 0; i < COUNT_OF(COMMON); i++)
        buffer_printf(out, "  %s\n", COMMANDS[COMMON[i]].examples[0]);
    buffer_printf(out, "\nparxl trains a PAR Transformer-XL on CPUs, and shows it learning.\n"
                       "Usage: parxl COMMAND [words] [flags]\n");
    for (CommandId id = 0; id < COMMAND_COUNT; id++)
        buffer_printf(out, "  %-8s %s\n", COMMANDS[id].name, COMMANDS[id].summary);
    buffer_printf(out,
                  "\nWith flags and no command, train is meant.\n"
                  "More: parxl COMMAND --help, parxl --helpfull, parxl --version, man parxl\n");
}

static void write_introduction(Buffer *out, const Command *command) {
    buffer_printf(out, "Examples:\n");
    for (const char *const *example = command->examples; *example; example++)
        buffer_printf(out, "  %s\n", *example);
    buffer_printf(out, "\nUsage: parxl %s %s%s[flags]\n", command->name, command->words,
                  command->max_words ? " " : "");
    buffer_printf(out, "%c%s.\n", command->summary[0] - 'a' + 'A', command->summary + 1);
    wrap(out, command->details, 0, 0);
}

void help_command(Buffer *out, CommandId command) {
    const char *const *chief = COMMANDS[command].chief_flags;
    write_introduction(out, &COMMANDS[command]);
    if (!*chief) {
        buffer_printf(out, "\n");
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (command_takes(command, id))
                write_flag(out, id);
        return;
    }
    buffer_printf(out, "\nThe chief flags (--helpfull lists them all):\n");
    for (; *chief; chief++)
        write_flag(out, option_find(*chief));
}

void help_flags(Buffer *out, CommandId command) {
    write_introduction(out, &COMMANDS[command]);
    OptionGroup group = GROUP_COUNT;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!command_takes(command, id))
            continue;
        if (OPTIONS[id].group != group) {
            group = OPTIONS[id].group;
            buffer_printf(out, "\n%s:\n", option_group_name(group));
        }
        write_flag(out, id);
    }
    buffer_printf(out, "\nEvery command:\n"
                       "  --flagfile=PATH         read more arguments from a file, one a line\n"
                       "  --undefok=NAME,...      ignore these flags if they are unknown\n");
}

void help_version(Buffer *out) {
    buffer_printf(out, "parxl %s\nSentencePiece: %s\nMPI: %s\nKernels: %s\n", PARXL_VERSION,
                  HAS_SENTENCEPIECE, HAS_MPI, backend_description());
}
