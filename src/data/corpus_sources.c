#include "parxl/data/corpus.h"

#include "content.h"
#include "parxl/base/utf8.h"
#include "parxl/text/input.h"
#include "split_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NAME_SIZE = 200, MAX_EXTENSION_SIZE = 7 };

const SplitOptions SPLIT_OPTIONS[SPLIT_COUNT] = {
    [SPLIT_TRAIN] = {OPTION_text, OPTION_train_directory},
    [SPLIT_VALID] = {OPTION_valid_file, OPTION_valid_directory},
    [SPLIT_TEST] = {OPTION_test_file, OPTION_test_directory},
};

const char *corpus_path(const Settings *settings, SplitRole role) {
    const char *const texts[] = {settings->text, settings->valid_file, settings->test_file};
    const char *const records[] = {settings->train_directory, settings->valid_directory,
                                   settings->test_directory};
    return texts[role][0] ? texts[role] : records[role];
}

bool corpus_has_gone(const Settings *settings, SplitRole role) {
    const char *path = corpus_path(settings, role);
    bool is_given = settings_is_given(settings, SPLIT_OPTIONS[role].text);
    /* A pipe from an earlier command line has no writer now, and its number may be reused. */
    if (strcmp(path, "-") == 0)
        return !is_given || isatty(STDIN_FILENO);
    bool is_device = strncmp(path, "/dev/", 5) == 0 && strncmp(path, "/dev/shm/", 9) != 0;
    return path[0] && (!path_exists(path) || (!is_given && is_device));
}

bool corpus_find_sources(Source sources[SPLIT_COUNT], const Settings *settings,
                         const bool skips[SPLIT_COUNT], Reading *reading, Error *error) {
    if (!corpus_path(settings, SPLIT_TRAIN)[0])
        return error_usage(error, "there is no text to train on. Name one: parxl train TEXT");
    for (int role = 0; role < SPLIT_COUNT; role++) {
        const char *path = corpus_path(settings, role);
        if (!path[0])
            continue;
        source_drop(&sources[role], reading);
        if (skips[role])
            continue;
        if (role == SPLIT_TRAIN ? !source_find_splits(sources, path, reading, error)
                                : !source_find(&sources[role], path, role, reading, error))
            return false;
    }
    return true;
}

static bool give_part(const Content *content, bool is_held_out, Reading *reading, TextSink sink,
                      Error *error) {
    const char *text = (const char *)content->bytes.data;
    const int32_t *labels = (const void *)content->labels.data;
    bool ok = true;
    for (size_t at = 0, size; ok && at < content->bytes.size; at += size) {
        size_t left = (at < content->kept ? content->kept : content->bytes.size) - at;
        size = left > INPUT_PIECE ? boundary_before(text + at, 0, INPUT_PIECE) : left;
        if (labels) {
            size = (size_t)((const char *)memchr(text + at, '\n', left) - text) - at + 2;
            if (*labels++ == ROW_NO_LABEL)
                continue;
            snprintf(reading->label, LABEL_SIZE, "%s",
                     labels_name(&content->label_names, labels[-1]));
        }
        ok =
            (at >= content->kept) != is_held_out || sink.take(sink.context, text + at, size, error);
    }
    return ok;
}

bool corpus_read_split(const Settings *settings, SplitRole role, Reading *reading, TextSink sink,
                       Error *error) {
    Source sources[SPLIT_COUNT] = {0};
    Content content = {reading->label_field != NULL, .progress = reading->progress};
    bool ok = corpus_find_sources(sources, settings, (bool[SPLIT_COUNT]){0}, reading, error);
    bool holds_out = role != SPLIT_TEST && !sources[SPLIT_VALID].label[0];
    const Source *source = &sources[holds_out ? SPLIT_TRAIN : role];
    if (ok && (!source->label[0] || source->is_records))
        ok = error_set(error, "%s has no %s text. parxl data TEXT shows what it has.",
                       settings->text, split_role_name(role));
    ok = ok && content_read(&content, source, 0, reading, error) &&
         (content.id.size > 0 || source_fail_empty(source, error)) &&
         (source->role != SPLIT_TRAIN ||
          rows_check_labels(&content, &(Labels){0}, source->label, error)) &&
         (!holds_out || content_hold_out(&content, 0, false, error)) &&
         give_part(&content, holds_out && role == SPLIT_VALID, reading, sink, error);
    content_free(&content);
    for (int i = 0; i < SPLIT_COUNT; i++)
        source_free(&sources[i]);
    return ok;
}

static void drop_extension(char *name) {
    char *dot = strrchr(name, '.');
    if (dot && dot != name && strlen(dot) <= MAX_EXTENSION_SIZE &&
        !(dot[1] >= '0' && dot[1] <= '9'))
        *dot = '\0';
}

void corpus_name(char *name, size_t size, const Settings *settings) {
    const char *given = corpus_path(settings, SPLIT_TRAIN);
    bool is_pipe = strcmp(given, "-") == 0 || strncmp(given, "/dev/fd/", 8) == 0 ||
                   strncmp(given, "/proc/self/fd/", 14) == 0;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s", is_pipe ? "stdin" : given);
    path_trim_slashes(path);
    if (strspn(path_name(path), ".") == strlen(path_name(path)) && !realpath(given, path))
        path[0] = '\0';
    char *stem = path + (path_name(path) - path);
    if (!path_is_folder(given)) {
        bool is_packed = path_has_suffix(stem, ".gz") || path_has_suffix(stem, ".zst") ||
                         path_has_suffix(stem, ".xz") || path_has_suffix(stem, ".bz2");
        if (is_packed)
            drop_extension(stem);
        drop_extension(stem);
    }
    stem += strspn(stem, ".- ");
    utf8_make_safe(stem, UTF8_ONE_LINE);
    for (char *at = stem; (at = strchr(at, '?'));)
        *at = '_';
    size_t limit = size - 1 < MAX_NAME_SIZE ? size - 1 : MAX_NAME_SIZE;
    if (strlen(stem) > limit)
        stem[boundary_of_character(stem, limit)] = '\0';
    snprintf(name, size, "%s", stem[0] ? stem : "corpus");
}
