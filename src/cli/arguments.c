#include "arguments.h"

#include "parxl/config/json.h"

#include <stdlib.h>
#include <string.h>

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

const char *arguments_peek(Arguments *arguments) {
    ArgumentSource *source = &arguments->sources[arguments->depth];
    if (!source->peeked && arguments->depth > 0)
        source->peeked = next_line(source);
    else if (!source->peeked && *arguments->command_line)
        source->peeked = *arguments->command_line++;
    return source->peeked;
}

const char *arguments_next(Arguments *arguments) {
    while (!arguments_peek(arguments) && arguments->depth > 0)
        arguments->depth--;
    ArgumentSource *source = &arguments->sources[arguments->depth];
    const char *argument = source->peeked;
    source->peeked = NULL;
    return argument;
}

ArgumentPlace arguments_place(const Arguments *arguments) {
    return arguments->sources[arguments->depth].place;
}

bool arguments_insert_file(Arguments *arguments, const char *path, Error *error) {
    for (int depth = 1; depth <= arguments->depth; depth++) {
        if (strcmp(arguments->sources[depth].place.path, path) == 0) {
            progress_notice(arguments->context->progress, NOTICE_WARNING,
                            "the flag file %s includes itself, and is read only once.", path);
            return true;
        }
    }
    if (arguments->depth == FLAG_FILE_DEPTH_LIMIT || arguments->file_count == FLAG_FILE_COUNT_LIMIT)
        return error_usage(error,
                           "--flagfile=%s: flag files may be %d deep and %d in all. Merge some.",
                           path, FLAG_FILE_DEPTH_LIMIT, FLAG_FILE_COUNT_LIMIT);
    Buffer content = {0};
    bool is_loaded = arguments->context->load(&content, path, CONFIG_SIZE_LIMIT, error);
    bool has_bytes = buffer_extend(&content, 0) != NULL;
    arguments->files[arguments->file_count++] = content.data;
    if (!is_loaded)
        return error_usage(error, "--flagfile: %s", error->message);
    if (!has_bytes)
        return error_out_of_memory(error, path);
    if (!content.size)
        progress_notice(arguments->context->progress, NOTICE_WARNING, "the flag file %s is empty.",
                        path);
    arguments->sources[++arguments->depth] =
        (ArgumentSource){.place.path = path, .rest = content.data};
    return true;
}

void arguments_free(Arguments *arguments) {
    while (arguments->file_count)
        free(arguments->files[--arguments->file_count]);
}
