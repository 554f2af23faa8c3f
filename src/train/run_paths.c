#include "run_flags.h"

#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/config/option.h"
#include "parxl/data/corpus.h"
#include "parxl/text/input.h"
#include "parxl/train/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ORIGINAL_RECORDS "data/wikitext2_bsz32_seqlen32_tfrecords_"
#define ORIGINAL_TOKENIZER "tokenizer/wiki2_12k"

static bool names_data(const Settings *flags) {
    return flags->text[0] || flags->train_directory[0];
}

/* Adds to `stem` what sets this run apart from the others on its data. */
static bool add_endings(char run_dir[PATH_SIZE], const char *stem, const Settings *flags,
                        Error *error) {
    PresetKind preset = settings_choose_preset(flags);
    bool is_default = preset == PRESET_QUICK;
    return path_format(run_dir, error, "%s%s%s%s%s", stem, is_default ? "" : "-",
                       is_default ? "" : option_choices(OPTION_preset)[preset],
                       flags->derive_from[0] ? "-derived" : "",
                       flags->teacher[0] ? "-student" : "");
}

static bool name_after_data(char run_dir[PATH_SIZE], const Settings *flags, Error *error) {
    char name[128], stem[PATH_SIZE];
    bool is_named = flags->objective != OBJECTIVE_LM;
    corpus_name(name, sizeof name, flags);
    return path_format(stem, error, RUNS_FOLDER "/%s%s%s", name, is_named ? "-" : "",
                       is_named ? option_text(flags, OPTION_objective).text : "") &&
           add_endings(run_dir, stem, flags, error);
}

static bool name_after_search(char run_dir[PATH_SIZE], const Settings *flags, Error *error) {
    char stem[PATH_SIZE];
    return run_stem_of_model(stem, flags->derive_from, error) &&
           add_endings(run_dir, stem, flags, error);
}

/* The other commands take a run as their word, so people try that here too. */
static bool check_text_is_no_run(const char *text, Error *error) {
    return !text[0] || !run_files_are_in(text) ||
           error_usage(error,
                       "%s is a run folder, not a text. To carry on: parxl train --run_dir=%s",
                       text, text);
}

bool run_folder_of_flags(char run_dir[PATH_SIZE], const Settings *flags, Error *error) {
    if (flags->run_dir[0])
        return path_format(run_dir, error, "%s", flags->run_dir);
    if (flags->model_name[0])
        return path_format(run_dir, error, RUNS_FOLDER "/%s", flags->model_name);
    if (names_data(flags))
        return check_text_is_no_run(flags->text, error) && name_after_data(run_dir, flags, error);

    /* The original script's data, or a run that was begun on it, comes before a search's. */
    Settings original = *flags;
    if (!settings_set(&original, OPTION_train_directory, ORIGINAL_RECORDS "train", error) ||
        !name_after_data(run_dir, &original, error))
        return false;
    return !flags->derive_from[0] || path_exists(ORIGINAL_RECORDS "train") ||
           path_exists(run_dir) || name_after_search(run_dir, flags, error);
}

bool flags_check_apart(const Settings *flags, const char *run_dir, Error *error) {
    char real_run[PATH_SIZE], real_data[PATH_SIZE];
    if (!path_is_folder(run_dir) || !realpath(run_dir, real_run))
        return true;
    for (SplitRole role = 0; role < SPLIT_COUNT; role++)
        if (realpath(corpus_path(flags, role), real_data) && strcmp(real_data, real_run) == 0)
            return error_usage(error,
                               "%s is both the data and the run folder, so the run's own files "
                               "would be read as data. Use a --run_dir of its own, such as %s/run.",
                               run_dir, run_dir);
    return true;
}

bool run_has_data(const Settings *flags) {
    return names_data(flags) || flags->derive_from[0] || path_exists(ORIGINAL_RECORDS "train");
}

static bool can_be_read_again(const Settings *search) {
    struct stat info;
    return !corpus_has_gone(search, SPLIT_TRAIN) &&
           stat(corpus_path(search, SPLIT_TRAIN), &info) == 0 && !S_ISFIFO(info.st_mode);
}

/* The held-out splits come too, so that the two runs' scores can be compared. */
static bool take_data_of(Settings *flags, const Settings *search, Error *error) {
    if (!can_be_read_again(search))
        return error_usage(error,
                           "%s was trained on %s, which cannot be read again. Name the text: parxl "
                           "train TEXT --derive_from=%s",
                           flags->derive_from, input_label(corpus_path(search, SPLIT_TRAIN)),
                           flags->derive_from);
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        OptionId text = SPLIT_OPTIONS[role].text, records = SPLIT_OPTIONS[role].records;
        bool is_open = role == SPLIT_TRAIN ||
                       !(settings_is_given(flags, text) || settings_is_given(flags, records));
        const char *path = corpus_path(search, role);
        if (is_open && path[0] &&
            !settings_set(flags, option_text(search, text).text[0] ? text : records, path, error))
            return false;
    }
    return true;
}

bool flags_find_data(Settings *flags, const Settings *search, Error *error) {
    if (search && !names_data(flags) && !path_exists(ORIGINAL_RECORDS "train") &&
        !take_data_of(flags, search, error))
        return false;
    if (flags->text[0] || (flags->train_directory[0] && objective_traits(flags)->reads_rows))
        return true;
    const struct {
        OptionId id, rival;
        const char *value, *file;
    } defaults[] = {
        {OPTION_train_directory, OPTION_text, ORIGINAL_RECORDS "train", ORIGINAL_RECORDS "train"},
        {OPTION_valid_directory, OPTION_valid_file, ORIGINAL_RECORDS "valid",
         ORIGINAL_RECORDS "valid"},
        {OPTION_test_directory, OPTION_test_file, ORIGINAL_RECORDS "test", ORIGINAL_RECORDS "test"},
        {OPTION_sp_model_prefix, OPTION_tokenizer, ORIGINAL_TOKENIZER, ORIGINAL_TOKENIZER ".model"},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        bool is_open = !settings_is_given(flags, defaults[i].id) &&
                       !settings_is_given(flags, defaults[i].rival);
        if (is_open && path_exists(defaults[i].file) &&
            !settings_set(flags, defaults[i].id, defaults[i].value, error))
            return false;
    }
    if (!names_data(flags) && flags->skip_restore)
        return error_usage(
            error,
            "--skip_restore discards the stored settings too, so there is no text "
            "to train on. Name one, or keep the settings with --config=RUN/" RUN_CONFIG_FILE ".");
    const char *run = flags->run_dir[0] ? flags->run_dir : flags->model_name;
    return names_data(flags) ||
           error_usage(error,
                       "there is no text to train on, and no run to carry on%s%s. To start:\n"
                       "  parxl train book.txt             a text file, or a folder of them\n"
                       "  parxl train --run_dir=runs/book  carry on a run that has begun\n"
                       "  parxl train --help               examples and flags",
                       run[0] ? " in " : "", run);
}

/* The last part is kept as it is: it may be a link, or only the start of a name. */
static bool anchor(char path[PATH_SIZE], Error *error) {
    if (!path[0] || path[0] == '/' || strcmp(path, "-") == 0)
        return true;
    const char *name = path_name(path);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        name += strlen(name);
    char parent[PATH_SIZE], anchored[PATH_SIZE];
    if (!path_format(parent, error, "./%.*s", (int)(name - path), path))
        return false;
    char *folder = realpath(parent, NULL);
    /* A text that went with its folder is still known by the path that it had. */
    if (!folder) {
        folder = realpath(".", NULL);
        name = path + (strncmp(path, "./", 2) == 0 ? 2 : 0);
    }
    if (!folder)
        return true; /* whoever needs the file will say that it is missing */
    bool ok = path_format(anchored, error, "%s%s%s", folder, name[0] && folder[1] ? "/" : "", name);
    free(folder);
    return ok && path_format(path, error, "%s", anchored);
}

bool flags_anchor_paths(Settings *flags, Error *error) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &OPTIONS[id];
        if (option->type == TYPE_PATH && option->resume != RESUME_INVOCATION &&
            !anchor((char *)flags + option->offset, error))
            return false;
    }
    return true;
}

void flags_drop_automatic(Settings *flags) {
    if (!flags->vocab_size)
        settings_withdraw(flags, OPTION_vocab_size);
    if (flags->cutoffs.is_auto)
        settings_withdraw(flags, OPTION_cutoffs);
}
