#include "search_files.h"

#include "parxl/base/checksum.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/plot/plots.h"
#include "parxl/search/entrants.h"
#include "parxl/search/search.h"
#include "parxl/status/json_fields.h"
#include "parxl/store/run_folder.h"
#include "parxl/store/safetensors.h"

#include <cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { RESULT_VERSION = 1, RESULT_SIZE_LIMIT = 1 << 20, NAMED_LETTERS = 48 };
#define SEED_MARK "-seed"

static const char *const OWN_FILES[] = {RUN_BEST_FILE, SEARCH_PLOT_FILE, SEARCH_RESULT_FILE};

StageName search_stage_name(const Entrant *entrant, int64_t seed) {
    StageName name;
    size_t length = strlen(entrant->letters);
    int used = snprintf(name.text, sizeof name.text, "%.*s", NAMED_LETTERS,
                        length ? entrant->letters : "none");
    if (length > NAMED_LETTERS)
        used += snprintf(name.text + used, sizeof name.text - (size_t)used, "-%08x",
                         crc32c(0, entrant->letters, length));
    snprintf(name.text + used, sizeof name.text - (size_t)used, SEED_MARK "%" PRId64, seed);
    return name;
}

/* The stacks that search.json lists; *object is NULL without that file. Free it with
 * cJSON_Delete(). */
static bool read_stacks(cJSON **object, const cJSON **stacks, const char *folder, Error *error) {
    char path[PATH_SIZE];
    *stacks = *object = NULL;
    if (!path_format(path, error, "%s/" SEARCH_RESULT_FILE, folder))
        return false;
    if (!path_exists(path))
        return true;
    Buffer text = {0};
    bool ok = file_read(&text, path, RESULT_SIZE_LIMIT, error);
    *object = ok ? cJSON_Parse(buffer_text(&text)) : NULL;
    *stacks = cJSON_GetObjectItem(*object, "stacks");
    buffer_free(&text);
    return ok && (cJSON_IsArray(*stacks) ||
                  error_set(error, "%s is damaged. Remove it, and the search will go by its runs.",
                            path));
}

/* A heat that blew up has no loss. */
static double heat_loss_of(const cJSON *stack) {
    double loss = cJSON_GetNumberValue(cJSON_GetObjectItem(stack, "early_loss"));
    return isnan(loss) && cJSON_IsTrue(cJSON_GetObjectItem(stack, "blew_up")) ? INFINITY : loss;
}

bool search_files_read(Entrants *entrants, const char *folder, Error *error) {
    cJSON *object;
    const cJSON *stacks, *stack;
    bool ok = read_stacks(&object, &stacks, folder, error);
    cJSON_ArrayForEach(stack, stacks) {
        for (Entrant *entrant = entrants->list; entrant < entrants->list + entrants->count;
             entrant++)
            if (strcmp(fields_read_string(stack, "architecture"), verdict_name(entrant)) == 0) {
                entrant->heat_loss = heat_loss_of(stack);
                entrant->has_blown_up = isinf(entrant->heat_loss);
            }
    }
    cJSON_Delete(object);
    return ok;
}

bool search_files_have_stacks(const char *folder) {
    char path[PATH_SIZE];
    Error unused;
    return path_format(path, &unused, "%s/" SEARCH_RESULT_FILE, folder) && path_exists(path);
}

static bool add_entrant(cJSON *stacks, const Entrant *entrant) {
    cJSON *stack = cJSON_CreateObject();
    Buffer reasons = {0};
    entrant_reasons(&reasons, entrant);
    bool ok = cJSON_AddItemToArray(stacks, stack) && !reasons.failed &&
              cJSON_AddStringToObject(stack, "architecture", verdict_name(entrant)) &&
              cJSON_AddStringToObject(stack, "from", reasons.data) &&
              cJSON_AddBoolToObject(stack, "hand_made", entrant->reasons != FROM_SUPERNET) &&
              cJSON_AddNumberToObject(stack, "cost", entrant->cost) &&
              cJSON_AddBoolToObject(stack, "within_target", entrant->is_within_target) &&
              cJSON_AddNumberToObject(stack, "early_loss", entrant->heat_loss) &&
              cJSON_AddBoolToObject(stack, "blew_up", entrant->has_blown_up) &&
              cJSON_AddBoolToObject(stack, "dropped", entrant->is_dropped) &&
              cJSON_AddNumberToObject(stack, headline_name(entrant->is_encoder),
                                      entrant->runs ? entrant_headline(entrant).mean : NAN) &&
              cJSON_AddItemToObjectCS(stack, "losses",
                                      cJSON_CreateDoubleArray(entrant->losses, entrant->runs));
    buffer_free(&reasons);
    return ok;
}

static bool replace(const char *folder, const char *name, Buffer *content, Error *error) {
    char path[PATH_SIZE];
    bool ok =
        path_format(path, error, "%s/%s", folder, name) &&
        (content->failed ? error_out_of_memory(error, path)
                         : file_replace(path, content->data, content->size, FILE_DURABLE, error));
    buffer_free(content);
    return ok;
}

bool search_files_write(const Entrants *entrants, const char *winner_run, const char *folder,
                        Error *error) {
    cJSON *object = cJSON_CreateObject();
    bool ok = cJSON_AddNumberToObject(object, "version", RESULT_VERSION) &&
              cJSON_AddNumberToObject(object, "target_cost", entrants->target_cost);
    if (winner_run)
        ok = ok &&
             cJSON_AddStringToObject(object, "winner",
                                     verdict_name(entrants_leader(entrants, NULL))) &&
             cJSON_AddStringToObject(object, "winner_run", winner_run) &&
             cJSON_AddBoolToObject(object, "lead_is_clear", verdict_is_clear(entrants));
    cJSON *stacks = cJSON_AddArrayToObject(object, "stacks");
    for (int i = 0; i < entrants->count; i++)
        ok = ok && stacks && add_entrant(stacks, &entrants->list[i]);
    Buffer text = {0};
    fields_print(&text, object, ok);
    return replace(folder, SEARCH_RESULT_FILE, &text, error);
}

static bool draw(const Entrants *entrants, const char *folder, Error *error) {
    const Entrant *winner = entrants_leader(entrants, NULL);
    CostPoint points[MAX_ENTRANTS];
    int count = 1;
    /* A stack that was dropped has no score that compares. The winner's label gets the first place.
     */
    for (const Entrant *entrant = entrants->list; entrant < entrants->list + entrants->count;
         entrant++) {
        if (entrant->is_dropped)
            continue;
        SeedSpread score = entrant_headline(entrant);
        points[entrant == winner ? 0 : count++] =
            (CostPoint){verdict_name(entrant),
                        entrant->cost,
                        score.mean,
                        score.min,
                        score.max,
                        .is_hand_made = entrant->reasons != FROM_SUPERNET,
                        .is_winner = entrant == winner};
    }
    Buffer png = {0};
    plot_costs(&png, &(CostPlot){path_name(folder),
                                 winner->is_encoder ? "validation loss" : "validation perplexity",
                                 points, count, entrants->target_cost});
    return replace(folder, SEARCH_PLOT_FILE, &png, error);
}

static bool is_same_note(const SafetensorsFile *one, const SafetensorsFile *other,
                         const char *key) {
    const char *texts[] = {safetensors_metadata(one, key), safetensors_metadata(other, key)};
    return texts[0] && texts[1] && strcmp(texts[0], texts[1]) == 0;
}

/* Only a file that checks is copied. A sound copy from the same run stays: if the two differ, that
 * run has lost its best model since. */
static bool copy_winner(const char *winner_run, const char *folder, Error *error) {
    char from[PATH_SIZE], to[PATH_SIZE];
    SafetensorsFile model = {0}, copy = {0};
    Error unused;
    bool ok = path_format(from, error, "%s/%s/" RUN_BEST_FILE, folder, winner_run) &&
              path_format(to, error, "%s/" RUN_BEST_FILE, folder) &&
              safetensors_open(&model, from, error) &&
              ((safetensors_open(&copy, to, &unused) && is_same_note(&model, &copy, "config")) ||
               file_replace(to, model.map.data, model.map.size, FILE_DURABLE, error));
    safetensors_close(&model);
    safetensors_close(&copy);
    return ok;
}

bool search_files_conclude(const Entrants *entrants, const char *winner_run, const char *folder,
                           Error *error) {
    return copy_winner(winner_run, folder, error) && draw(entrants, folder, error) &&
           search_files_write(entrants, winner_run, folder, error);
}

bool search_files_check(const char *folder, Error *error) {
    char path[PATH_SIZE];
    if (run_files_are_in(folder))
        return error_usage(
            error,
            "%s is the folder of a single run. Give the search another --run_dir or --model_name.",
            folder);
    if (!path_format(path, error, "%s/" SEARCH_SUPERNET_RUN, folder))
        return false;
    for (size_t i = 0; i < COUNT_OF(OWN_FILES) && !run_files_are_in(path); i++) {
        char taken[PATH_SIZE];
        if (path_format(taken, error, "%s/%s", folder, OWN_FILES[i]) && path_exists(taken))
            return error_set(error,
                             "%s holds no search, and a new one would overwrite %s. Move that "
                             "away, or use another --run_dir.",
                             folder, taken);
    }
    return true;
}

/* Whether it is the name of a run of one of the stacks, with any seed. */
static bool is_stage_name(const char *name, const cJSON *stacks) {
    const char *mark = strstr(name, SEED_MARK);
    int64_t seed = mark ? run_file_number(SEED_MARK "#", mark) : -1;
    const cJSON *stack;
    cJSON_ArrayForEach(stack, stacks) {
        Entrant entrant = {0};
        snprintf(entrant.letters, sizeof entrant.letters, "%s",
                 fields_read_string(stack, "architecture"));
        branch_drop_identity(entrant.letters, entrant.letters);
        if (seed >= 0 && strcmp(search_stage_name(&entrant, seed).text, name) == 0)
            return true;
    }
    return false;
}

/* Kept checkpoints and the user's own files stay, and with them the folder. */
static bool clear_run(const char *path, Error *error) {
    RunFolder run = {0};
    char lock[PATH_SIZE];
    bool ok = path_format(lock, error, "%s/" RUN_LOCK_FILE, path) &&
              run_folder_open(&run, path, error) && run_folder_clear(&run, error);
    if (ok && unlink(lock) == 0)
        rmdir(path);
    run_folder_close(&run);
    return ok;
}

/* search.json says which runs are the search's own, so it goes last. */
bool search_files_clear(const char *folder, Error *error) {
    char path[PATH_SIZE];
    FolderList names = {0};
    cJSON *object;
    const cJSON *stacks;
    bool ok = read_stacks(&object, &stacks, folder, error) && folder_list(&names, folder, error);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = path_format(path, error, "%s/%s", folder, names.names[i]) &&
             (!is_stage_name(names.names[i], stacks) || !run_files_are_in(path) ||
              clear_run(path, error));
    for (size_t i = 0; ok && i < COUNT_OF(OWN_FILES); i++)
        ok = path_format(path, error, "%s/%s", folder, OWN_FILES[i]) &&
             (unlink(path) == 0 || errno == ENOENT || error_from_errno(error, "remove", path));
    folder_list_free(&names);
    cJSON_Delete(object);
    return ok;
}
