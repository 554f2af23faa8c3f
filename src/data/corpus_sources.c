#include "parxl/data/corpus_sources.h"

#include "parxl/base/utf8.h"
#include "parxl/text/boundary.h"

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
                         bool is_gone[SPLIT_COUNT], Reading *reading, Error *error) {
    if (!corpus_path(settings, SPLIT_TRAIN)[0])
        return error_usage(error, "there is no text to train on. Name one: parxl train TEXT");
    for (int role = 0; role < SPLIT_COUNT; role++) {
        const char *path = corpus_path(settings, role);
        if (!path[0])
            continue;
        source_drop(&sources[role], reading);
        if (is_gone && corpus_has_gone(settings, role))
            is_gone[role] = true;
        else if (role == SPLIT_TRAIN ? !source_find_splits(sources, path, reading, error)
                                     : !source_find(&sources[role], path, role, reading, error))
            return false;
    }
    return true;
}

static bool stop_at_text(void *context, const char *text, size_t size, Error *error) {
    (void)text, (void)size, (void)error;
    *(bool *)context = true;
    return false;
}

static bool check_source(const Source *source, Reading *reading, Error *error) {
    bool has_text = false;
    return !source->label[0] || source->is_pipe || source->is_records ||
           source_read_text(source, reading, (TextSink){stop_at_text, &has_text}, error) ||
           has_text;
}

bool corpus_check(const Settings *settings, Error *error) {
    Source sources[SPLIT_COUNT] = {0};
    Reading reading;
    if (!reading_start(&reading, settings, NULL, error))
        return false;
    /* Even to list an archive is to read all of it. */
    for (SplitRole role = 0; role < SPLIT_COUNT; role++)
        if (!reading.is_released && source_is_archive(corpus_path(settings, role)))
            return true;
    bool ok = corpus_find_sources(sources, settings, NULL, &reading, error);
    for (int role = 0; role < SPLIT_COUNT; role++) {
        ok = ok && check_source(&sources[role], &reading, error);
        source_free(&sources[role]);
    }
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
