#include "help.h"

#include "parxl/base/memory.h"
#include "parxl/config/settings.h"
#include "parxl/config/spelling.h"
#include "parxl/gpu/gpu.h"
#include "parxl/kernels/backend.h"
#include "parxl/status/log_line.h"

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

static bool has_many_choices(OptionId id) {
    return OPTIONS[id].type == TYPE_OPTIMIZER || OPTIONS[id].type == TYPE_SCHEDULE;
}

/* A flag as it is typed: --d_model=N, --norm=pre|post, --no-ui. */
static void help_flag_form(Buffer *out, OptionId id) {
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

/* Its help, its choices where the form leaves them out, and its values under the presets. */
static void help_flag_details(Buffer *out, OptionId id) {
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
    if (out->size - start + 2 > FLAG_COLUMN)
        buffer_printf(out, "\n");
    Buffer details = {0};
    help_flag_details(&details, id);
    line_add_words(out, FLAG_COLUMN, SCREEN_WIDTH, buffer_text(&details));
    buffer_printf(out, "\n");
    out->failed |= details.failed;
    buffer_free(&details);
}

void help_overview(Buffer *out) {
    buffer_printf(out, "Examples:\n");
    static const char *const COMMON[] = {"train", "watch", "generate"};
    for (size_t i = 0; i < COUNT_OF(COMMON); i++)
        buffer_printf(out, "  %s\n", command_find(COMMON[i])->examples[0]);
    buffer_printf(out,
                  "\nparxl trains a PAR Transformer-XL on CPUs or a GPU, and shows it learning.\n"
                  "Usage: parxl COMMAND [words] [flags]\n");
    for (int id = 0; id < COMMAND_COUNT; id++)
        buffer_printf(out, "  %-8s %s\n", COMMANDS[id].name, COMMANDS[id].summary);
    buffer_printf(out,
                  "With flags and no command, train is meant.\n"
                  "More: parxl COMMAND --help, parxl --helpfull, parxl --version, man parxl\n");
}

void help_command(Buffer *out, const Command *command, bool is_full) {
    buffer_printf(out, "Examples:\n");
    for (const char *const *example = command->examples; *example; example++)
        buffer_printf(out, "  %s\n", *example);
    buffer_printf(out, "\nUsage: parxl %s %s%s[flags]\n", command->name, command->words,
                  command->words[0] ? " " : "");
    buffer_printf(out, "%c%s.\n", command->summary[0] - 'a' + 'A', command->summary + 1);
    line_add_words(out, 0, SCREEN_WIDTH, command->details);
    const char *const *chief = command->chief_flags;
    if (*chief && !is_full) {
        buffer_printf(out, "\n\nThe chief flags (--helpfull lists them all):\n");
        for (; *chief; chief++)
            write_flag(out, option_find(*chief));
        return;
    }
    buffer_printf(out, is_full ? "\n" : "\n\n");
    OptionGroup group = GROUP_COUNT;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!command_takes(command, id))
            continue;
        if (is_full && OPTIONS[id].group != group)
            buffer_printf(out, "\n%s:\n", option_group_name(OPTIONS[id].group));
        group = OPTIONS[id].group;
        write_flag(out, id);
    }
    if (is_full)
        buffer_printf(out, "\nEvery command:\n"
                           "  --flagfile=PATH         read more arguments from a file, one a line\n"
                           "  --undefok=NAME,...      ignore these flags if they are unknown\n");
}

void help_version(Buffer *out) {
    buffer_printf(out,
                  "parxl %s\nSentencePiece: %s\nMPI: %s\nKernels: %s\nDevices: ", PARXL_VERSION,
                  HAS_SENTENCEPIECE, HAS_MPI, backend_description());
    gpu_list(out);
    buffer_printf(out, "\n");
}

static const unsigned char MAN_TEMPLATE[] = {
#include "parxl.1.inc"
    0};
static const unsigned char BASH_TEMPLATE[] = {
#include "parxl.bash.inc"
    0};
static const unsigned char ZSH_TEMPLATE[] = {
#include "parxl.zsh.inc"
    0};

#define MARK "# TABLES\n"

typedef void (*Describer)(Buffer *out, OptionId id);

/* Appends the text with a backslash before each of the `special` characters. */
static void escape(Buffer *out, const char *text, const char *special) {
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void describe_escaped(Buffer *out, Describer describe, OptionId id, const char *special) {
    Buffer text = {0};
    describe(&text, id);
    escape(out, buffer_text(&text), special);
    out->failed |= text.failed;
    buffer_free(&text);
}

static void write_takers(Buffer *out, OptionId id) {
    for (int i = 0, count = 0; i < COMMAND_COUNT; i++)
        if (command_takes(&COMMANDS[i], id))
            buffer_printf(out, "%s%s", count++ ? ", " : "", COMMANDS[i].name);
}

static bool starts_group(OptionId id) {
    return id == 0 || OPTIONS[id].group != OPTIONS[id - 1].group;
}

static void write_man_command(Buffer *out, const Command *command) {
    buffer_printf(out, ".TP\n\\fBparxl %s\\fR \\fI%s\\fR\n%c%s.\n%s\n.IP\n.nf\n", command->name,
                  command->words, command->summary[0] - 'a' + 'A', command->summary + 1,
                  command->details);
    for (const char *const *example = command->examples; *example; example++) {
        for (const char *at = *example; *at; at++)
            buffer_printf(out, *at == '\'' ? "\\(aq" : strchr("-\\", *at) ? "\\%c" : "%c", *at);
        buffer_printf(out, "\n");
    }
    buffer_printf(out, ".fi\n");
}

static void write_man(Buffer *out) {
    buffer_printf(out, ".SH COMMANDS\n");
    for (int id = 0; id < COMMAND_COUNT; id++)
        write_man_command(out, &COMMANDS[id]);
    buffer_printf(out, ".SH OPTIONS\n");
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (starts_group(id))
            buffer_printf(out, ".SS %s\n", option_group_name(OPTIONS[id].group));
        buffer_printf(out, ".TP\n\\fB");
        describe_escaped(out, help_flag_form, id, "-");
        buffer_printf(out, "\\fR  [");
        write_takers(out, id);
        buffer_printf(out, "]\n");
        describe_escaped(out, help_flag_details, id, "-\\");
        buffer_printf(out, "\n");
    }
}

static void write_markdown_row(Buffer *out, OptionId id, const Settings *original) {
    static const char *const RULES[] = {[RESUME_INVOCATION] = "not stored",
                                        [RESUME_REFUSED] = "fixed",
                                        [RESUME_MAY_CHANGE] = "may change"};
    buffer_printf(out, "| `%s` | ", OPTIONS[id].name);
    escape(out, OPTIONS[id].help, "<");
    buffer_printf(out, " | %s", option_range(id).text);
    if (option_choices(id))
        spelling_join(out, option_choices(id), ", ");
    OptionText own = option_text(original, id);
    const char *value = original->origins[id] == ORIGIN_PRESET ? own.text : OPTIONS[id].fallback;
    buffer_printf(out, " | %s | ", id == OPTION_preset ? "" : value);
    write_takers(out, id);
    bool is_origin = id == OPTION_init_checkpoint || id == OPTION_derive_from;
    const char *rule = is_origin ? "not read again" : RULES[OPTIONS[id].resume];
    buffer_printf(out, " | %s |\n", OPTIONS[id].commands & FOR_TRAIN ? rule : "");
}

static void write_markdown(Buffer *out) {
    Settings original;
    Error error;
    if (!settings_preset(&original, PRESET_ORIGINAL, &error)) {
        out->failed = true;
        return;
    }
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (starts_group(id))
            buffer_printf(out,
                          "\n### %s\n\n| Flag | Meaning | Values | In `original` | Commands | On a "
                          "resume |\n|---|---|---|---|---|---|\n",
                          option_group_name(OPTIONS[id].group));
        write_markdown_row(out, id, &original);
    }
}

/* The words that a shell can offer as the option's value. */
static void write_value_words(Buffer *out, OptionId id) {
    if (option_choices(id))
        spelling_join(out, option_choices(id), " ");
    else if (OPTIONS[id].type == TYPE_AUTO || id == OPTION_cutoffs)
        buffer_printf(out, id == OPTION_cutoffs ? "auto none" : "auto");
}

static void write_bash(Buffer *out) {
    for (const Command *command = COMMANDS; command < COMMANDS + COMMAND_COUNT; command++) {
        buffer_printf(out, "    flags[%s]='", command->name);
        for (OptionId id = 0; id < OPTION_COUNT; id++) {
            const char *name = OPTIONS[id].name;
            if (command_takes(command, id) && OPTIONS[id].type == TYPE_BOOL)
                buffer_printf(out, " --%s --no-%s", name, name);
            else if (command_takes(command, id))
                buffer_printf(out, " --%s=", name);
        }
        buffer_printf(out, "'\n");
    }
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (OPTIONS[id].type == TYPE_BOOL || OPTIONS[id].type == TYPE_PATH)
            continue;
        buffer_printf(out, "    values[%s]='", OPTIONS[id].name);
        write_value_words(out, id);
        buffer_printf(out, "'\n");
    }
}

static void write_zsh_flag(Buffer *out, OptionId id) {
    const Option *option = &OPTIONS[id];
    bool repeats =
        option->type == TYPE_LIST || option->type == TYPE_TEXTS || option->type == TYPE_GLOBS;
    buffer_printf(out, " \\\n        \"%s--%s%s[", repeats ? "*" : "", option->name,
                  option->type == TYPE_BOOL ? "" : "=");
    escape(out, option->help, "[]:\"$`");
    if (option->type == TYPE_BOOL) {
        buffer_printf(out, "]\" --no-%s", option->name);
    } else if (option->type == TYPE_PATH) {
        buffer_printf(out, "]:path:_files\"");
    } else {
        buffer_printf(out, "]:value:(");
        write_value_words(out, id);
        buffer_printf(out, ")\"");
    }
}

static void write_zsh(Buffer *out) {
    for (const Command *command = COMMANDS; command < COMMANDS + COMMAND_COUNT; command++) {
        buffer_printf(out, "commands+=(\"%s:%s\")\n[[ $command == %s ]] && flags+=(", command->name,
                      command->summary, command->name);
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (command_takes(command, id))
                write_zsh_flag(out, id);
        buffer_printf(out, ")\n");
    }
}

bool manual_write(Buffer *out, const char *name) {
    static const struct {
        const char *name;
        const void *template;
        void (*write_tables)(Buffer *out);
    } FILES[] = {{"man", MAN_TEMPLATE, write_man},
                 {"markdown", MARK, write_markdown},
                 {"bash", BASH_TEMPLATE, write_bash},
                 {"zsh", ZSH_TEMPLATE, write_zsh}};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (strcmp(name, FILES[i].name) != 0)
            continue;
        const char *template = FILES[i].template, *mark = strstr(template, MARK);
        buffer_append(out, template, (size_t)(mark - template));
        FILES[i].write_tables(out);
        buffer_printf(out, "%s", mark + strlen(MARK));
        return true;
    }
    return false;
}
