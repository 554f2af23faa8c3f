#include "parts.h"

#include "parxl/base/memory.h"
#include "parxl/data/corpus.h"
#include "parxl/infer/model_file.h"
#include "parxl/store/checkpoints.h"
#include "parxl/sweep/sweep.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const Settings *command;
    bool is_search;
    const char *kind; /* "sweep" or "search" */
    Folder *folder;
    Ledger wanted; /* what the command asks for; without trials if it only carries on */
} Opening;

static bool check_flags(const Opening *opening, Error *error) {
    const Settings *command = opening->command;
    if (command->budget_minutes > 0)
        return error_usage(error,
                           "the clock must not decide the scores of a %s, so it takes no "
                           "--budget_minutes. Give --total_steps or --epochs.",
                           opening->kind);
    if (command->text[0] && sweep_is_in(command->text))
        return error_usage(error, "%s is not a text. To carry on: parxl %s --run_dir=%s",
                           command->text, opening->kind, command->text);
    if (command->stop_at_step)
        return error_usage(error,
                           "a %s is many runs, so it takes no --stop_at_step. Use --max_minutes.",
                           opening->kind);
    return !opening->is_search || search_check_flags(command, error);
}

static bool is_inside(const char *path, const char *folder) {
    char real[PATH_SIZE], home[PATH_SIZE];
    if (!realpath(folder, home) || !realpath(path, real))
        return false;
    size_t length = strlen(home);
    return strncmp(real, home, length) == 0 && (!real[length] || real[length] == '/');
}

static bool check_models_apart(const Opening *opening, const Settings *flags, Error *error) {
    const char *const models[] = {flags->teacher, flags->init_checkpoint, flags->derive_from};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (is_inside(models[i], opening->folder->path))
            return error_usage(error,
                               "%s lies in this %s's own folder, where it may be replaced. Use "
                               "another --model_name or --run_dir.",
                               models[i], opening->kind);
    return true;
}

static bool fill_grid(Opening *opening, Error *error) {
    Ledger *wanted = &opening->wanted;
    Settings flags;
    bool ok = grid_fill(wanted, error);
    for (int i = 0; ok && i < wanted->count; i++)
        ok = ledger_flags(&flags, wanted, &wanted->trials[i], error) &&
             check_models_apart(opening, &flags, error);
    return ok;
}

static bool check_folder(const Opening *opening, Error *error) {
    static const char *const NAMES[] = {RUN_BEST_FILE, SWEEP_PLOT_FILE, SWEEP_LOG_FILE,
                                        SEARCH_PLOT_FILE, SEARCH_RESULT_FILE};
    const Folder *folder = opening->folder;
    if (!check_models_apart(opening, opening->command, error))
        return false;
    if (run_has_file(folder->path, SWEEP_LOCK_FILE) ||
        (opening->is_search && run_has_file(folder->path, SEARCH_SUPERNET_RUN "/" RUN_LOCK_FILE)))
        return true;
    if (run_files_are_in(folder->path))
        return error_usage(
            error,
            "%s is the folder of a single run. Give the %s another --run_dir or --model_name.",
            folder->path, opening->kind);
    /* Another process may have made them since we looked for its lock. */
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (run_has_file(folder->path, NAMES[i]) && !run_has_file(folder->path, SWEEP_LOCK_FILE))
            return error_set(error,
                             "%s holds no %s, and a new one would overwrite its %s. Move that "
                             "away, or use another --run_dir.",
                             folder->path, opening->kind, NAMES[i]);
    return true;
}

static bool is_data_path(OptionId id) {
    for (SplitRole role = 0; role < SPLIT_COUNT; role++)
        if (id == SPLIT_OPTIONS[role].text || id == SPLIT_OPTIONS[role].records)
            return true;
    return false;
}

/* A path to data may change, for there the content decides. */
static bool agrees(const Settings *command, const Settings *stored, OptionId id) {
    const char *given = option_field(command, id), *held = option_field(stored, id);
    if (OPTIONS[id].type != TYPE_PATH || !given[0] || !held[0])
        return option_equal(command, stored, id);
    return is_data_path(id) || strcmp(given, held) == 0 ||
           (is_inside(given, held) && is_inside(held, given));
}

/* Lists the flags that are neither as they were given nor as the first run has them. */
static void list_changes(Buffer *changes, const Opening *opening) {
    const Ledger *ledger = &opening->folder->ledger;
    const Settings *command = opening->command;
    Settings first;
    Error unused;
    if (!job_read_settings(&first, opening->folder,
                           job_find_data(opening->folder, ledger->trials).text, &unused))
        first = ledger->flags;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (settings_is_given(command, id) && OPTIONS[id].resume != RESUME_INVOCATION &&
            OPTIONS[id].group != GROUP_RECORDS && !ledger_tries(ledger, id) &&
            !agrees(command, &first, id) &&
            !(settings_is_given(&ledger->flags, id) && agrees(command, &ledger->flags, id)))
            buffer_printf(changes, "%s%s %s -> %s", changes->size ? ", " : "", OPTIONS[id].name,
                          option_shown(&first, id).text, option_shown(command, id).text);
}

/* The trials read their tokens and nothing else, so this is the one look at the text. */
static bool check_text(const Opening *opening, const Trial *trial, Error *error) {
    const Folder *folder = opening->folder;
    RunName run = job_find_data(folder, trial);
    Path path = path_in(folder->path, run.text);
    SafetensorsFile file;
    bool found = false;
    if (!run.text[0] || !checkpoint_open_newest(&file, &found, path.text, NULL, error) || !found)
        return true; /* its trainer will say what is wrong */
    ModelFile *checkpoint = model_file_adopt(&file, error);
    if (!checkpoint)
        return false;
    Settings settings = checkpoint->settings;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (is_data_path(id) && settings_is_given(opening->command, id) &&
            !ledger_tries(&folder->ledger, id))
            option_copy(&settings, opening->command, id);
    CorpusSpec spec = {&settings,
                       path.text,
                       checkpoint->tokenizer,
                       model_file_text(checkpoint, "data_fingerprint", error),
                       &checkpoint->settings,
                       .is_stage = true};
    Corpus *corpus = spec.fingerprint ? corpus_open(&spec, NULL, error) : NULL;
    bool ok = corpus != NULL;
    corpus_free(corpus);
    model_file_free(checkpoint);
    return ok;
}

static bool check_sources(const Opening *opening, Error *error) {
    const Ledger *ledger = &opening->folder->ledger;
    bool ok = true;
    for (const Trial *trial = ledger->trials; ok && trial < ledger->trials + ledger->count;
         trial++) {
        const Trial *first = ledger->trials;
        while (first->data != trial->data)
            first++;
        ok = first != trial ||
             (check_text(opening, trial, error) && grid_check_models(ledger, trial, error));
    }
    return ok;
}

/* A pipe can be read only once, so no more is asked of the text here. */
static bool check_data_is_there(const Settings *flags, Error *error) {
    for (SplitRole role = 0; role < SPLIT_COUNT; role++) {
        const char *path = corpus_path(flags, role);
        if (path[0] && strcmp(path, "-") != 0 && access(path, R_OK) != 0)
            return error_from_errno(error, "read", path);
    }
    return true;
}

static bool refuse_without_text(const Opening *opening, Error *error) {
    const Settings *command = opening->command;
    const char *kind = opening->kind;
    if (!command->skip_restore && (command->run_dir[0] || command->model_name[0]))
        return error_usage(error, "%s holds no %s to carry on. To start one: parxl %s TEXT",
                           opening->folder->path, kind, kind);
    return error_usage(error,
                       "a new %s needs a text:\n"
                       "  parxl %s book.txt       a text file, or a folder of them\n"
                       "  parxl %s --run_dir=DIR  carry on one that has begun\n"
                       "  parxl %s --help         examples and flags",
                       kind, kind, kind, kind);
}

/* What a new sweep would hold. A supernet that has begun has its own flags. */
static bool make_wanted(Opening *opening, Error *error) {
    const Settings *command = opening->command;
    Ledger *wanted = &opening->wanted;
    Settings own;
    wanted->count = 0;
    settings_default(&wanted->flags);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (settings_is_given(command, id) &&
            (OPTIONS[id].resume != RESUME_INVOCATION || id == OPTION_gradient_accumulation_steps ||
             id == OPTION_try || id == OPTION_trials))
            option_copy(&wanted->flags, command, id);
    wanted->is_search = opening->is_search;
    wanted->seeds = command->seeds;
    if (opening->is_search && !command->skip_restore &&
        folder_has_begun(opening->folder, SEARCH_SUPERNET_RUN))
        return true;
    if (!run_has_data(command) && !strstr(command->try, "text=") &&
        !strstr(command->try, "train_directory=") && !strstr(command->try, "derive_from="))
        return refuse_without_text(opening, error);
    return (opening->is_search ? run_check(&own, &wanted->flags, error)
                               : fill_grid(opening, error)) &&
           check_data_is_there(&wanted->flags, error);
}

static bool start_afresh(Opening *opening, Error *error) {
    Folder *folder = opening->folder;
    Ledger *ledger = &folder->ledger;
    if (opening->command->skip_restore) {
        if (!folder_is_ours_alone(folder))
            return error_set(error,
                             "another parxl is at work in %s, so --skip_restore cannot clear it. "
                             "Stop that, or leave the flag out to join it.",
                             folder->path);
        if (ledger->count == 0 && opening->is_search) {
            *ledger = opening->wanted;
            if (!search_start(ledger, folder->path, error))
                return false;
        }
        if ((ledger->count > 0 &&
             !rehearsal_run(folder, &opening->wanted, opening->command->device, error)) ||
            !folder_clear(folder, error))
            return false;
    }
    *ledger = opening->wanted;
    return !opening->is_search || search_start(ledger, folder->path, error);
}

/* Whether it has the values of another ledger's trial, whose name may differ with the lists. */
static bool has_trial(const Ledger *ledger, const Ledger *other, const Trial *trial) {
    for (const Trial *own = ledger->trials; own < ledger->trials + ledger->count; own++) {
        int axis = 0;
        while (axis < ledger->axis_count &&
               strcmp(ledger_value(ledger, own, axis), ledger_value(other, trial, axis)) == 0)
            axis++;
        if (axis == ledger->axis_count)
            return true;
    }
    return false;
}

/* Trials that the lists no longer have go, unless they have been trained. */
static bool merge_trials(Folder *folder, const Ledger *wanted, Error *error) {
    Ledger *ledger = &folder->ledger;
    for (const Trial *trial = wanted->trials; trial < wanted->trials + wanted->count; trial++) {
        const char *values[MAX_AXES];
        for (int axis = 0; axis < wanted->axis_count; axis++)
            values[axis] = ledger_value(wanted, trial, axis);
        if (has_trial(ledger, wanted, trial))
            continue;
        Trial *entered = grid_enter(ledger, trial->name, values);
        if (!entered)
            return error_usage(error,
                               "a sweep holds up to %d trials, with %d values of a setting. Start "
                               "another with --model_name.",
                               MAX_TRIALS, MAX_VALUES);
        entered->data = trial->data;
        entered->models = trial->models;
    }
    int kept = 0;
    for (const Trial *trial = ledger->trials; trial < ledger->trials + ledger->count; trial++)
        if (trial_has_results(trial) || trial->has_blown_up || has_trial(wanted, ledger, trial))
            ledger->trials[kept++] = *trial;
        else if (!folder_clear_trial(folder, trial, error))
            return false;
    ledger->count = kept;
    ledger->flags = wanted->flags;
    ledger->combinations = wanted->combinations;
    return true;
}

#define WAYS_TO_A_NEW_SWEEP                                                                        \
    "start another with --model_name or --run_dir, or start this one afresh with --skip_restore."

static bool take_new_lists(Opening *opening, Error *error) {
    const Ledger *ledger = &opening->folder->ledger;
    Ledger *wanted = &opening->wanted;
    wanted->flags = ledger->flags;
    wanted->count = 0;
    bool is_same = true;
    for (OptionId id = OPTION_try; id <= OPTION_trials; id++)
        if (settings_is_given(opening->command, id)) {
            is_same &= option_equal(opening->command, &ledger->flags, id);
            option_copy(&wanted->flags, opening->command, id);
        }
    if (is_same)
        return true;
    if (!fill_grid(opening, error))
        return false;
    is_same = wanted->axis_count == ledger->axis_count;
    for (int axis = 0; is_same && axis < wanted->axis_count; axis++)
        is_same = wanted->axes[axis].id == ledger->axes[axis].id;
    if (!is_same)
        return error_usage(error,
                           "the sweep in %s tries other settings, as in %s. Give more values of "
                           "those, or " WAYS_TO_A_NEW_SWEEP,
                           opening->folder->path, ledger->trials[0].name);
    return merge_trials(opening->folder, wanted, error);
}

static bool carry_on(Opening *opening, Error *error) {
    Folder *folder = opening->folder;
    Ledger *ledger = &folder->ledger;
    if (ledger->is_search != opening->is_search)
        return error_usage(error, "%s holds a %s. Use that command, or " WAYS_TO_A_NEW_SWEEP,
                           folder->path, ledger->is_search ? "search" : "sweep");
    if (settings_is_given(opening->command, OPTION_seeds))
        ledger->seeds = opening->command->seeds;
    /* Until then the supernet takes other flags as any run does. */
    if (ledger->is_search && !trial_has_results(ledger->trials) &&
        folder_has_begun(folder, SEARCH_SUPERNET_RUN))
        return true;
    Buffer changes = {0};
    list_changes(&changes, opening);
    bool ok = !changes.size ||
              error_usage(error,
                          "the runs of a %s must be alike, and these flags would change those in "
                          "%s: %s. Leave them out, " WAYS_TO_A_NEW_SWEEP,
                          opening->kind, folder->path, changes.data);
    buffer_free(&changes);
    return ok && (opening->is_search || take_new_lists(opening, error));
}

static bool open_folder(Opening *opening, Error *error) {
    const Settings *command = opening->command;
    char named[PATH_SIZE], path[PATH_SIZE];
    bool is_named = command->run_dir[0] || command->model_name[0];
    bool tries_texts = !is_named && !command->text[0] && strstr(command->try, "text=");
    if (!check_flags(opening, error) || !run_folder_of_flags(named, command, error) ||
        !path_format(path, error, is_named ? "%s" : "%s-%s",
                     tries_texts ? RUNS_FOLDER "/texts" : named, opening->kind))
        return false;
    Folder *folder = opening->folder = folder_open(path, error);
    if (!folder || !check_folder(opening, error) || !folder_read(folder, error))
        return false;
    bool is_new = folder->ledger.count == 0 || command->skip_restore;
    if (is_new ? !make_wanted(opening, error) : !check_sources(opening, error))
        return false;
    file_limit_readers(corpus_path(command, SPLIT_TRAIN));
    bool ok = folder_join(folder, error) && folder_begin_change(folder, error) &&
              (folder->ledger.count > 0 && !command->skip_restore
                   ? carry_on(opening, error)
                   : (is_new || make_wanted(opening, error)) && start_afresh(opening, error)) &&
              folder_write(folder, error);
    folder_end_change(folder);
    return ok;
}

Folder *opening_open(const Settings *command, bool is_search, Error *error) {
    Opening *opening = calloc(1, sizeof *opening);
    if (!opening) {
        error_out_of_memory(error, "the sweep");
        return NULL;
    }
    opening->command = command;
    opening->is_search = is_search;
    opening->kind = is_search ? "search" : "sweep";
    bool ok = open_folder(opening, error);
    Folder *folder = opening->folder;
    free(opening);
    if (!ok)
        folder_free(folder);
    return ok ? folder : NULL;
}

/* Without its ledger, a sweep's runs may have got further than it knows. */
static bool has_trained_run(const Folder *folder) {
    const Ledger *ledger = &folder->ledger;
    for (const Trial *trial = ledger->trials; trial < ledger->trials + ledger->count; trial++)
        if (folder_saved_step(folder, ledger_run_name(ledger, trial, 0).text) >=
            (ledger->is_search ? 0 : 1))
            return true;
    return false;
}

void opening_undo(Folder *folder) {
    const Ledger *ledger = &folder->ledger;
    Error unused;
    if (folder_begin_change(folder, &unused) && !ledger_has_results(ledger) &&
        !has_trained_run(folder) && folder_is_ours_alone(folder) && folder_clear(folder, &unused) &&
        unlink(path_in(folder->path, SWEEP_LOCK_FILE).text) == 0)
        rmdir(folder->path);
    folder_end_change(folder);
}
