#include "parxl/search/search.h"

#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/config/option.h"
#include "parxl/config/preset.h"
#include "parxl/search/entrants.h"
#include "parxl/store/checkpoints.h"
#include "parxl/train/advice.h"
#include "search_files.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A heat is the first third of an entrant's first run. */
enum { HEAT_PARTS = 3 };

typedef struct {
    SearchResult *result;
    const Settings *flags;
    StageRunner runner;
    Error *error;
    bool has_failed, has_all_heats;
    double start_time;
    char supernet[PATH_SIZE];
    Settings common; /* the flags of every stack's run */
    Settings stage;  /* those of the run in hand */
    int64_t first_seed, heat_step;
    int stages_done, stages; /* the second falls as entrants are dropped */
    double runs_left;        /* in whole runs of a stack, the one in hand included */
} Search;

static void give_text(Settings *settings, OptionId id, const char *text) {
    snprintf(option_field(settings, id), OPTIONS[id].size, "%s", text);
    settings->origins[id] = ORIGIN_FLAG;
}

static bool fail(Search *search) {
    search->has_failed = true;
    return false;
}

/* Runs search->stage in that subfolder. False unless it came to its end, or to its stop_at_step. */
static bool run_stage(Search *search, const char *name, RunSpec spec) {
    Settings *stage = &search->stage;
    if (!path_format(stage->run_dir, search->error, "%s/%s", search->result->folder, name))
        return fail(search);
    if (search->flags->max_minutes > 0) {
        stage->max_minutes =
            search->flags->max_minutes - (clock_seconds() - search->start_time) / 60;
        /* Stages that are done take a moment too, and each start must make a step. */
        stage->max_minutes = fmax(stage->max_minutes, 1e-9);
        stage->origins[OPTION_max_minutes] = ORIGIN_FLAG;
    }
    char title[128];
    snprintf(title, sizeof title, "stage %d of %s%d", search->stages_done + 1,
             search->has_all_heats ? "" : "up to ", search->stages);
    spec.flags = stage;
    spec.is_stage = true;
    if (!search->runner.run(search->runner.context, &search->result->stage, spec, title,
                            search->error))
        return fail(search);
    Ending ending = search->result->stage.ending;
    return ending == ENDING_FINISHED || ending == ENDING_ALREADY_FINISHED ||
           ending == ENDING_AT_STEP;
}

static bool has_begun(const char *run_dir) {
    CheckpointList list;
    Error unused;
    bool has_checkpoint = checkpoint_list(&list, run_dir, &unused) && list.count;
    free(list.steps);
    return has_checkpoint;
}

/* `quick` settles early on a good model. Here the supernet is only to rank stacks, for which all of
 * them must stay trained. */
static const struct {
    OptionId id;
    const char *value;
} UNDECIDED[] = {{OPTION_arch_prior, "1"}, {OPTION_arch_lr, "0.002"}};

static void keep_undecided(Settings *flags) {
    Error unused;
    for (size_t i = 0; settings_choose_preset(flags) == PRESET_QUICK && i < COUNT_OF(UNDECIDED);
         i++)
        if (!settings_is_given(flags, UNDECIDED[i].id))
            settings_set(flags, UNDECIDED[i].id, UNDECIDED[i].value, &unused);
}

static bool train_supernet(Search *search) {
    int seeds = search->flags->seeds;
    search->stages = 1 + MAX_ENTRANTS * (1 + seeds);
    search->stage = *search->flags;
    if (search->flags->skip_restore || !has_begun(search->supernet))
        keep_undecided(&search->stage);
    /* Until a stack has been trained, there is nothing for the supernet to differ from. */
    RunSpec spec = {.refuses_changes = search_files_have_stacks(search->result->folder)};
    /* The old search goes only once the new flags are known to be good. */
    if (search->flags->skip_restore) {
        search->stage.stop_at_step = 1;
        search->stage.origins[OPTION_stop_at_step] = ORIGIN_FLAG;
        if (!run_stage(search, SEARCH_SUPERNET_RUN, spec) ||
            !(search_files_clear(search->result->folder, search->error) || fail(search)))
            return false;
        search->stage.stop_at_step = search->stage.skip_restore = false;
    }
    if (!run_stage(search, SEARCH_SUPERNET_RUN, spec))
        return false;
    search->stages_done++;
    return true;
}

static bool save(Search *search) {
    return search_files_write(&search->result->entrants, NULL, search->result->folder,
                              search->error) ||
           fail(search);
}

static bool gather_entrants(Search *search) {
    const RunOutcome *supernet = &search->result->stage;
    SearchResult *result = search->result;
    entrants_gather(&result->entrants,
                    supernet->result.choice.count ? &supernet->result.choice
                                                  : &supernet->state.choice,
                    &supernet->plan.settings);
    buffer_printf(&result->cautions, "%s", buffer_text(&supernet->cautions));
    advice_on_length(&result->cautions, supernet->state.step);
    search->first_seed = supernet->plan.settings.seed;
    search->heat_step = MAX(1, plan_last_step(&supernet->plan) / HEAT_PARTS);
    search->common = supernet->plan.asked;
    settings_withdraw(&search->common, OPTION_num_layers);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].resume == RESUME_INVOCATION)
            option_copy(&search->common, search->flags, id);
    search->common.skip_restore = false;
    search->common.gradient_accumulation_steps =
        supernet->plan.settings.gradient_accumulation_steps;
    search->common.origins[OPTION_gradient_accumulation_steps] = ORIGIN_FLAG;
    for (size_t i = 0; i < COUNT_OF(UNDECIDED); i++)
        settings_withdraw(&search->common, UNDECIDED[i].id);
    search->runs_left = result->entrants.count * search->flags->seeds;
    search->stages = 1 + result->entrants.count * (1 + search->flags->seeds);
    return (search_files_read(&result->entrants, result->folder, search->error) || fail(search)) &&
           save(search);
}

/* To its end, or as far as the heat. A stack that blows up is out, and the search goes on. */
static bool train_entrant(Search *search, Entrant *entrant, int run, bool is_heat) {
    Settings *stage = &search->stage;
    *stage = search->common;
    give_text(stage, OPTION_architecture, verdict_name(entrant));
    stage->seed = (search->first_seed + run) % (int64_t)(MAX_SEED + 1);
    stage->origins[OPTION_seed] = stage->origins[OPTION_stop_at_step] = ORIGIN_FLAG;
    StageName name = search_stage_name(entrant, stage->seed);
    RunSpec spec = {.sibling = search->supernet,
                    .refuses_changes = true,
                    .stops_early = is_heat,
                    .stop_share = 1.0 / HEAT_PARTS};
    if (run_stage(search, name.text, spec))
        return true;
    if (search->result->stage.ending != ENDING_DIVERGED)
        return false;
    search->has_failed = false;
    entrant->heat_loss = is_heat ? INFINITY : entrant->heat_loss;
    entrant->is_dropped = entrant->has_blown_up = true;
    return true;
}

static bool run_heats(Search *search) {
    Entrants *entrants = &search->result->entrants;
    for (Entrant *entrant = entrants->list; entrant < entrants->list + entrants->count; entrant++) {
        if (isnan(entrant->heat_loss)) {
            if (!train_entrant(search, entrant, 0, true))
                return false;
            if (!entrant->is_dropped)
                entrant->heat_loss = search->result->stage.latest.score.loss;
            if (!save(search))
                return false;
        }
        search->stages_done++;
        search->runs_left -= 1.0 / HEAT_PARTS;
    }
    entrants_drop_losers(entrants);
    search->has_all_heats = true;
    for (int i = 0; i < entrants->count; i++) {
        search->stages -= entrants->list[i].is_dropped * search->flags->seeds;
        search->runs_left -=
            entrants->list[i].is_dropped * (search->flags->seeds - 1.0 / HEAT_PARTS);
    }
    return true;
}

static bool run_finals(Search *search) {
    Entrants *entrants = &search->result->entrants;
    for (int run = 0; run < search->flags->seeds; run++)
        for (Entrant *entrant = entrants->list; entrant < entrants->list + entrants->count;
             entrant++) {
            if (entrant->is_dropped)
                continue;
            if (!train_entrant(search, entrant, run, false))
                return false;
            if (!entrant->is_dropped) {
                entrant->health = search->result->stage.state.health;
                entrant->losses[entrant->runs++] = search->result->stage.result.valid.score.loss;
            }
            search->stages_done++;
            search->runs_left -= run ? 1 : 1 - 1.0 / HEAT_PARTS;
        }
    return true;
}

static bool conclude(Search *search) {
    SearchResult *result = search->result;
    const Entrant *winner = entrants_leader(&result->entrants, NULL);
    if (!winner) {
        error_set(search->error, "every stack within the target blew up. Search again with a lower "
                                 "--max_lr and --muon_lr, and --skip_restore.");
        return fail(search);
    }
    int best = 0;
    for (int run = 1; run < winner->runs; run++)
        best = winner->losses[run] < winner->losses[best] ? run : best;
    StageName name =
        search_stage_name(winner, (search->first_seed + best) % (int64_t)(MAX_SEED + 1));
    advice_on_trend(&result->cautions, &winner->health, &search->result->stage.plan.settings);
    buffer_printf(&result->cautions, "\n");
    advice_on_attention(&result->cautions, winner->letters, &search->result->stage.plan.settings);
    return (path_format(result->winner_run, search->error, "%s/%s", result->folder, name.text) &&
            search_files_conclude(&result->entrants, name.text, result->folder, search->error)) ||
           fail(search);
}

static bool check_flags(const Settings *flags, Error *error) {
    if (flags->budget_minutes > 0)
        return error_usage(error, "the runs of a search must be of one length, so it takes no "
                                  "--budget_minutes. Give --total_steps or --epochs.");
    static const OptionId REFUSED[] = {OPTION_architecture, OPTION_init_checkpoint,
                                       OPTION_derive_from};
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++)
        if (option_text(flags, REFUSED[i]).text[0])
            return error_usage(error,
                               "a search chooses its stacks and trains them from scratch. Leave "
                               "out --%s, or use parxl train.",
                               OPTIONS[REFUSED[i]].name);
    if (flags->stop_at_step)
        return error_usage(
            error, "a search is many runs, so it takes no --stop_at_step. Use --max_minutes.");
    if (flags->num_layers == 0)
        return error_usage(error, "--num_layers=0 leaves nothing to search over. Give 1 or more.");
    return true;
}

static bool check_teacher_is_spared(const Settings *flags, const char *folder, Error *error) {
    char home[PATH_SIZE], teacher[PATH_SIZE];
    if (!flags->teacher[0] || !realpath(folder, home) || !realpath(flags->teacher, teacher))
        return true;
    size_t length = strlen(home);
    return strncmp(teacher, home, length) != 0 || (teacher[length] && teacher[length] != '/') ||
           error_usage(error,
                       "the teacher %s lies in this search's own folder, where it may be replaced. "
                       "Give the search another --model_name or --run_dir.",
                       flags->teacher);
}

static bool find_folder(Search *search) {
    const Settings *flags = search->flags;
    char *folder = search->result->folder, named[PATH_SIZE];
    bool is_named = flags->run_dir[0] || flags->model_name[0];
    if (!run_folder_of_flags(named, flags, search->error))
        return false;
    path_trim_slashes(named);
    return path_format(folder, search->error, "%s%s", named, is_named ? "" : "-search") &&
           path_format(search->supernet, search->error, "%s/" SEARCH_SUPERNET_RUN, folder) &&
           search_files_check(folder, search->error) &&
           check_teacher_is_spared(flags, folder, search->error);
}

bool search_run(SearchResult *result, const Settings *flags, StageRunner runner, Error *error) {
    memset(result, 0, sizeof *result);
    Search *search = memory_array(1, sizeof *search);
    if (!search)
        return error_out_of_memory(error, "the search");
    search->result = result;
    search->flags = flags;
    search->runner = runner;
    search->error = error;
    search->start_time = clock_seconds();
    result->is_finished = ((check_flags(flags, error) && find_folder(search)) || fail(search)) &&
                          train_supernet(search) && gather_entrants(search) && run_heats(search) &&
                          run_finals(search) && conclude(search);
    bool ok = !search->has_failed;
    free(search);
    return ok;
}

void search_result_free(SearchResult *result) {
    buffer_free(&result->cautions);
    run_outcome_free(&result->stage);
}
