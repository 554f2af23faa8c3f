#include "flags.h"

#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/config/spelling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 64 };

typedef struct {
    const char *path; /* NULL on the command line */
    int line;
} ArgumentPlace;

typedef struct {
    ArgumentPlace place;
    char *rest; /* of a flag file */
    const char *peeked;
} ArgumentSource;

typedef struct {
    char name[NAME_SIZE];
    const char *value; /* what follows the first =, or NULL */
    ArgumentPlace place;
} Flag;

typedef struct {
    CommandLine *line;
    const Command *command;
    const ArgumentContext *context;
    /* The arguments come one at a time, with the lines of flag files in their place. */
    const char *const *command_line;
    ArgumentSource sources[FLAG_FILE_DEPTH_LIMIT + 1];
    int depth;
    bool flags_ended;
    Buffer unknown; /* Flags, judged last because --undefok may follow them */
    Buffer excused; /* ",a,b," */
    Error *error;
} Parser;

/* Trimmed, and neither blank nor a comment. */
static const char *next_line(ArgumentSource *source) {
    while (*source->rest) {
        char *start = source->rest + strspn(source->rest, " \t");
        char *end = start + strcspn(start, "\n");
        source->rest = end + (*end == '\n');
        source->place.line++;
        while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end = '\0';
        if (*start && *start != '#' && strncmp(start, "//", 2) != 0)
            return start;
    }
    return NULL;
}

/* What arguments_next() will give, or NULL if that is not in the same file as the last one. */
static const char *arguments_peek(Parser *parser) {
    ArgumentSource *source = &parser->sources[parser->depth];
    if (!source->peeked && parser->depth > 0)
        source->peeked = next_line(source);
    else if (!source->peeked && *parser->command_line)
        source->peeked = *parser->command_line++;
    return source->peeked;
}

/* NULL at the end of the command line. */
static const char *arguments_next(Parser *parser) {
    while (!arguments_peek(parser) && parser->depth > 0)
        parser->depth--;
    ArgumentSource *source = &parser->sources[parser->depth];
    const char *argument = source->peeked;
    source->peeked = NULL;
    return argument;
}

/* The file's lines come next. A file that is already being read is skipped, with a warning. */
static bool arguments_insert_file(Parser *parser, const char *path, Error *error) {
    for (int depth = 1; depth <= parser->depth; depth++) {
        if (strcmp(parser->sources[depth].place.path, path) == 0) {
            progress_notice(parser->context->progress, NOTICE_WARNING,
                            "the flag file %s includes itself, and is read only once.", path);
            return true;
        }
    }
    if (parser->depth == FLAG_FILE_DEPTH_LIMIT || parser->line->file_count == FLAG_FILE_COUNT_LIMIT)
        return error_usage(error,
                           "--flagfile=%s: flag files may be %d deep and %d in all. Merge some.",
                           path, FLAG_FILE_DEPTH_LIMIT, FLAG_FILE_COUNT_LIMIT);
    Buffer content = {0};
    bool is_loaded = parser->context->load(&content, path, CONFIG_SIZE_LIMIT, error);
    bool has_bytes = buffer_extend(&content, 0) != NULL;
    parser->line->files[parser->line->file_count++] = content.data;
    if (!is_loaded)
        return error_usage(error, "--flagfile: %s", error->message);
    if (!has_bytes)
        return error_out_of_memory(error, path);
    if (!content.size)
        progress_notice(parser->context->progress, NOTICE_WARNING, "the flag file %s is empty.",
                        path);
    parser->sources[++parser->depth] = (ArgumentSource){.place.path = path, .rest = content.data};
    return true;
}

static bool take_value(Parser *parser, Flag *flag) {
    if (!flag->value && arguments_peek(parser))
        flag->value = arguments_next(parser);
    return flag->value || error_usage(parser->error, "--%s needs a value. Write --%s=VALUE.",
                                      flag->name, flag->name);
}

/* 1 or 0 if the word was surely meant as a boolean's value, else -1. */
static int stray_boolean(const char *word) {
    static const char *const WORDS[] = {"false", "true", "f", "t", "0", "1", "no", "yes"};
    for (int i = 0; word && i < (int)COUNT_OF(WORDS); i++)
        if (spelling_equal(word, WORDS[i]) && (i < 2 || !path_exists(word)))
            return i % 2;
    return -1;
}

static bool set_boolean(Parser *parser, const Flag *flag, OptionId id, bool is_negated) {
    Settings *flags = &parser->line->flags;
    const char *name = OPTIONS[id].name;
    if (flag->value && is_negated)
        return error_usage(parser->error, "--%s takes no value. Write --no-%s, or --%s=false.",
                           flag->name, name, name);
    if (flag->value)
        return settings_set(flags, id, flag->value, parser->error);
    const char *word = arguments_peek(parser);
    int stray = stray_boolean(word);
    if (stray >= 0)
        return error_usage(parser->error,
                           "--%s %s: a boolean flag takes no word after it. Write --%s=%s.",
                           flag->name, word, name, stray != is_negated ? "true" : "false");
    return settings_set(flags, id, is_negated ? "false" : "true", parser->error);
}

static bool has_items(const Settings *flags, OptionId id) {
    return OPTIONS[id].type == TYPE_GLOBS ? option_text(flags, id).text[0] != '\0'
                                          : ((const IntList *)option_field(flags, id))->count > 0;
}

/* Each use of a list's flag adds to the numbers or globs before it. */
static bool extend_list(Parser *parser, OptionId id, const char *value) {
    Settings *flags = &parser->line->flags;
    OptionText earlier = option_text(flags, id);
    bool had_items = has_items(flags, id);
    if (!settings_set(flags, id, value, parser->error))
        return false;
    if (!had_items || !has_items(flags, id))
        return true;
    char both[2 * sizeof earlier.text];
    snprintf(both, sizeof both, "%s,%s", earlier.text, option_text(flags, id).text);
    return settings_set(flags, id, both, parser->error);
}

static bool extend_texts(Parser *parser, OptionId id, const char *value) {
    Settings *flags = &parser->line->flags;
    const char *earlier = option_field(flags, id);
    if (!*value && id == OPTION_text_field)
        return settings_set(flags, id, "", parser->error);
    if (id == OPTION_try && (!*value || strstr(value, TEXTS_SEPARATOR)))
        return error_usage(parser->error,
                           "--try needs a setting and a list, as in --try max_lr=0.004,0.008.");
    if (!*value || strstr(value, TEXTS_SEPARATOR))
        return error_usage(parser->error, "--%s needs some text. For a newline, write --%s='\\n'.",
                           OPTIONS[id].name, OPTIONS[id].name);
    char both[2 * sizeof(Setting_TEXTS)];
    snprintf(both, sizeof both, "%s%s%s", earlier, *earlier ? TEXTS_SEPARATOR : "", value);
    return settings_set(flags, id, both, parser->error);
}

/* The boolean that --nox, --no-x or --no_x turns off, or OPTION_COUNT. */
static OptionId find_negated(const char *name) {
    if (strncmp(name, "no", 2) != 0)
        return OPTION_COUNT;
    OptionId id = option_find(name + (name[2] == '-' || name[2] == '_' ? 3 : 2));
    return id != OPTION_COUNT && OPTIONS[id].type == TYPE_BOOL ? id : OPTION_COUNT;
}

static bool apply_option(Parser *parser, Flag *flag) {
    OptionId negated = find_negated(flag->name);
    OptionId id = negated != OPTION_COUNT ? negated : option_find(flag->name);
    if (id == OPTION_COUNT || !command_takes(parser->command, id)) {
        buffer_append(&parser->unknown, flag, sizeof *flag);
        return true;
    }
    if (OPTIONS[id].type == TYPE_BOOL)
        return set_boolean(parser, flag, id, id == negated);
    if (!take_value(parser, flag))
        return false;
    if (OPTIONS[id].type == TYPE_LIST || OPTIONS[id].type == TYPE_GLOBS)
        return extend_list(parser, id, flag->value);
    if (OPTIONS[id].type == TYPE_TEXTS)
        return extend_texts(parser, id, flag->value);
    if (settings_set(&parser->line->flags, id, flag->value, parser->error))
        return true;
    return strchr(flag->value, ',') && parser->command->mask & FOR_SWEEP &&
           error_usage(parser->error, "--%s takes one value. To try several: --try %s=%s",
                       flag->name, OPTIONS[id].name, flag->value);
}

static bool apply_flag(Parser *parser, Flag *flag) {
    static const struct {
        const char *name;
        Action action;
    } WISHES[] = {{"help", ACTION_HELP},       {"h", ACTION_HELP},
                  {"?", ACTION_HELP},          {"helpshort", ACTION_HELP},
                  {"version", ACTION_VERSION}, {"helpfull", ACTION_FULL_HELP}};
    for (size_t i = 0; i < COUNT_OF(WISHES); i++) {
        if (strcmp(flag->name, WISHES[i].name) == 0) {
            parser->line->action = WISHES[i].action;
            return true;
        }
    }
    if (strcmp(flag->name, "flagfile") == 0)
        return take_value(parser, flag) &&
               arguments_insert_file(parser, flag->value, parser->error);
    if (strcmp(flag->name, "undefok") != 0)
        return apply_option(parser, flag);
    if (!take_value(parser, flag))
        return false;
    for (const char *at = flag->value; *at; at++)
        buffer_append(&parser->excused, at, *at != ' ');
    buffer_printf(&parser->excused, ",");
    return true;
}

static bool blame(const Flag *flag, Error *error) {
    if (flag->place.path)
        return error_usage(error, "%s: line %d: %s", flag->place.path, flag->place.line,
                           error->message);
    return error_usage(error, "%s", error->message);
}

static bool apply_argument(Parser *parser, const char *argument) {
    if (parser->flags_ended || argument[0] != '-' || argument[1] == '\0') {
        buffer_append(&parser->line->word_list, &argument, sizeof argument);
        return true;
    }
    if (strcmp(argument, "--") == 0) {
        parser->flags_ended = true;
        return true;
    }
    const char *name = argument + (argument[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    Flag flag = {.value = name[length] ? name + length + 1 : NULL,
                 .place = parser->sources[parser->depth].place};
    memcpy(flag.name, name, MIN(length, sizeof flag.name - 1));
    return apply_flag(parser, &flag) || blame(&flag, parser->error);
}

static bool is_excused(const Parser *parser, const char *name) {
    char entry[NAME_SIZE + 2];
    snprintf(entry, sizeof entry, ",%s,", name);
    return strstr(buffer_text(&parser->excused), entry) != NULL;
}

static bool refuse_unknown(const Parser *parser, const char *name) {
    const Command *command = parser->command;
    int word = (int)strcspn(name, " \t");
    if (name[word])
        return error_usage(parser->error,
                           "--%s: a flag's name has no spaces. Write --%.*s=VALUE, with no space "
                           "around the =.",
                           name, word, name);
    const char *nearest = option_nearest(name, command->mask);
    if (!nearest && (option_find(name) != OPTION_COUNT || find_negated(name) != OPTION_COUNT))
        return error_usage(
            parser->error,
            "--%s is not a flag of %s. Leave it out; parxl %s --help shows the flags.", name,
            command->name, command->name);
    if (nearest)
        return error_usage(parser->error, "unknown flag --%s. Did you mean --%s?", name, nearest);
    return error_usage(parser->error, "unknown flag --%s. parxl %s --helpfull lists the flags.",
                       name, command->name);
}

static bool check_unknown(const Parser *parser) {
    const Flag *flags = (const void *)parser->unknown.data;
    for (size_t i = 0; i < parser->unknown.size / sizeof *flags; i++) {
        const char *name = flags[i].name;
        if (is_excused(parser, name) ||
            (strncmp(name, "no", 2) == 0 && is_excused(parser, name + 2)))
            continue;
        return refuse_unknown(parser, name) || blame(&flags[i], parser->error);
    }
    return true;
}

static bool check_words(const CommandLine *line, const Command *command, Error *error) {
    const char *problem = NULL, *word = "", *advice = NULL, *usage = command->words;
    int named = usage[0] != '\0';
    for (const char *at = usage; *at; at++)
        named += *at == ' ';
    for (int i = 0; i < line->word_count && !problem; i++) {
        word = line->words[i];
        if ((!strncmp(word, "\u2013", 3) || !strncmp(word, "\u2014", 3)) && !path_exists(word)) {
            problem = "starts with a typographic dash. Type two hyphens, --, before a flag";
        } else if (!*word) {
            problem = "is an empty name";
        } else if (i >= named && !strstr(usage, "...")) {
            problem = "is one word too many";
            advice = command->surplus_advice;
        }
    }
    if (problem)
        return error_usage(error, "\"%s\" %s. Usage: parxl %s %s%s[flags]%s%s", word, problem,
                           command->name, usage, named ? " " : "", advice ? "\n" : "",
                           advice ? advice : "");
    if (line->word_count < named - (strchr(usage, '[') != NULL))
        return error_usage(error, "%s needs %s, as in: %s", command->name, usage,
                           command->examples[0]);
    return true;
}

/* Puts the config file's settings under those of the command line. */
static bool underlay_config(Settings *flags, const ArgumentContext *context, Error *error) {
    Buffer json = {0};
    Settings merged;
    settings_default(&merged);
    bool ok =
        context->load(&json, flags->config, CONFIG_SIZE_LIMIT, error)
            ? settings_apply_config(&merged, buffer_text(&json), json.size, flags->config, error)
            : error_usage(error, "--config: %s", error->message);
    buffer_free(&json);
    settings_overlay(&merged, flags);
    *flags = merged;
    return ok;
}

static bool finish(const Parser *parser) {
    CommandLine *line = parser->line;
    Settings *flags = &line->flags;
    if (line->word_list.failed || parser->unknown.failed || parser->excused.failed)
        return error_out_of_memory(parser->error, "the command line");
    line->words = (const void *)line->word_list.data;
    line->word_count = (int)(line->word_list.size / sizeof(char *));
    if (!check_unknown(parser) || !check_words(line, parser->command, parser->error))
        return false;
    if (command_takes(parser->command, OPTION_text) && line->word_count &&
        !settings_set(flags, OPTION_text, line->words[0], parser->error))
        return false;
    return !flags->config[0] || underlay_config(flags, parser->context, parser->error);
}

bool flags_parse(CommandLine *line, const Command *command, const char *const *arguments,
                 const ArgumentContext *context, Error *error) {
    memset(line, 0, sizeof *line);
    settings_default(&line->flags);
    Parser parser = {line, command, context, arguments, .error = error};
    buffer_printf(&parser.excused, ",");
    bool ok = true;
    for (const char *next; ok && line->action == ACTION_RUN && (next = arguments_next(&parser));)
        ok = apply_argument(&parser, next);
    ok = ok && (line->action != ACTION_RUN || finish(&parser));
    buffer_free(&parser.unknown);
    buffer_free(&parser.excused);
    return ok;
}

void flags_free(CommandLine *line) {
    while (line->file_count)
        free(line->files[--line->file_count]);
    buffer_free(&line->word_list);
}
