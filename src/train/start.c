/* Gets a run ready for its first step: a new one, or the one in its folder. The cheap checks come
 * first, and nothing is written to the folder before begin(), so a refusal leaves it as it was. */
#include "trainer.h"

#include "checkpoint_state.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/gpu/gpu.h"
#include "parxl/model/precision.h"
#include "parxl/status/status_file.h"
#include "parxl/store/checkpoints.h"
#include "recipe.h"
#include "run_flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const MODEL_FILES[] = {RUN_BEST_FILE, RUN_MODEL_FILE};

/* Does nothing for an empty path. */
static bool load_teacher(Trainer *trainer, const char *path, Error *error) {
    if (!path[0])
        return true;
    trainer->teacher = model_file_load(path, &trainer->progress, error);
    if (!trainer->teacher)
        return false;
    trainer->teacher_fingerprint = inherit_fingerprint(trainer->teacher->model);
    trainer->budget.teacher = trainer->teacher->model;
    return true;
}

/* Adds to the settings what the data decides. */
static bool open_corpus(Trainer *trainer, Settings *settings, CorpusSpec spec, Error *error) {
    Settings least = *settings;
    least.batch_size = recipe_fewest_rows(settings);
    spec.settings = &least;
    spec.cache_folder = trainer->folder.path;
    spec.sibling = trainer->spec.sibling;
    spec.is_stage = trainer->spec.is_stage;
    trainer->budget.corpus = trainer->corpus = corpus_open(&spec, &trainer->progress, error);
    if (!trainer->corpus)
        return false;
    corpus_fit_settings(trainer->corpus, settings);
    if (!settings_resolve(settings, error))
        return false;
    precision_resolve(settings);
    return true;
}

static bool create_learner(Trainer *trainer, Error *error) {
    return learner_create(&trainer->learner, &trainer->plan.settings, trainer->corpus,
                          trainer->teacher ? trainer->teacher->model : NULL, error);
}

/* Starts the logs and saves the prepared data. `mark` is the restored checkpoint's, else NULL. */
static void begin(Trainer *trainer, const char *mark) {
    trainer->saving.time = clock_seconds();
    reporting_begin(&trainer->reporting, &trainer->spec, trainer->folder.path, mark);
    budget_announce(&trainer->budget, trainer->state.step, &trainer->progress);
    Error error;
    if (!corpus_save(trainer->corpus, &error))
        progress_notice(&trainer->progress, NOTICE_WARNING,
                        "%s Training goes on; a resume will read the text again.", error.message);
    trainer->budget.noted_at = trainer->budget.planned_at = budget_spent(&trainer->budget);
}

/* One of MODEL_FILES, without its weights. Leaves *file NULL if it is missing or damaged. Any other
 * failure may hide a good model, which the run would go on to replace. */
static bool open_model_file(ModelFile **file, const Trainer *trainer, const char *name,
                            Error *error) {
    const Path path = path_in(trainer->folder.path, name);
    SafetensorsFile opened;
    *file = NULL;
    if (!path_exists(path.text) || path_is_folder(path.text) ||
        (safetensors_open(&opened, path.text, error) && (*file = model_file_adopt(&opened, error))))
        return true;
    if (error->kind == ERROR_DAMAGED)
        progress_notice(&trainer->progress, NOTICE_WARNING, "%s The run will replace it.",
                        error->message);
    return error->kind == ERROR_DAMAGED;
}

/* For a model of a step that the run will not come to again. */
static bool move_to_kept(const Trainer *trainer, const ModelFile *file, Error *error) {
    const char *name = path_name(file->file.path);
    Path kept;
    if (!checkpoint_retire(&kept, &trainer->folder, name, file->step, error))
        return false;
    progress_notice(&trainer->progress, NOTICE_INFO,
                    "%s is of a step that this run has gone back from, and is now %s", name,
                    kept.text);
    return true;
}

/* A new run */

/* Another process may have made the folder since we looked for it. */
static bool make_folder(Trainer *trainer, Error *error) {
    RunFolder *folder = &trainer->folder;
    return folder->is_open ||
           (run_folder_open(folder, trainer->run_dir, error) &&
            (folder->is_new ||
             error_set(error, "another parxl has just made %s. Try again.", trainer->run_dir)));
}

/* Before a long text is read: refuses a model that fits with no vocabulary that it may get. */
static bool check_fit_early(const Settings *settings, Error *error) {
    Settings least = *settings;
    if (least.teacher[0] || least.train_directory[0])
        return true;
    least.vocab_size = 2;
    least.num_labels = objective_traits(&least)->predicts_labels ? 2 : 0;
    least.cutoffs = least.proj_dims = (IntList){0};
    return engine_check_training(&least, NULL, error);
}

/* A config file may have any setting, as a run's own config.json does. */
static bool check_flags_concern(const Settings *flags, const Settings *settings, Error *error) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if ((OPTIONS[id].group != GROUP_ENCODER && id != OPTION_label_field) ||
            flags->origins[id] != ORIGIN_FLAG || option_concerns(id, settings->objective))
            continue;
        ObjectiveKind own = OBJECTIVE_LM;
        while (!option_concerns(id, own))
            own++;
        return error_usage(error,
                           "--%s has no effect under --objective=%s. Leave it out, or give "
                           "--objective=%s.",
                           OPTIONS[id].name, option_text(settings, OPTION_objective).text,
                           option_choices(OPTION_objective)[own]);
    }
    return true;
}

/* A teacher is read at every resume, and a parent may be the only copy of days of training. */
static bool check_spared(const Trainer *trainer, const ModelFile *source, Error *error) {
    return !source || !run_folder_would_clear(&trainer->folder, source->file.path) ||
           error_usage(error,
                       "%s would remove %s, which this run is to learn from. Give the "
                       "new run another --model_name or --run_dir, or use a copy of that file.",
                       trainer->spec.flags->skip_restore ? "--skip_restore" : "a new run here",
                       source->file.path);
}

static bool make_first_plan(Trainer *trainer, const ModelFile *parent, Error *error) {
    const char *sibling_folder = trainer->spec.sibling;
    ModelFile *sibling = sibling_folder ? model_file_load(sibling_folder, NULL, error) : NULL;
    const ModelFile *tokenized = sibling ? sibling : parent ? parent : trainer->teacher;
    CorpusSpec spec = {.tokenizer = tokenized ? tokenized->tokenizer : NULL,
                       .parent = parent ? &parent->settings : NULL,
                       .teacher = trainer->teacher ? &trainer->teacher->settings : NULL};
    Settings *settings = &trainer->plan.settings;
    bool ok = (sibling || !sibling_folder) && open_corpus(trainer, settings, spec, error) &&
              (!(settings->budget_minutes > 0) ||
               budget_choose_size(settings, &trainer->budget, &trainer->progress, error));
    model_file_free(sibling);
    if (!ok)
        return false;
    const Split *training = corpus_split(trainer->corpus, SPLIT_TRAIN);
    trainer->plan.steps_per_epoch = recipe_fit(settings, training);
    recipe_lengthen_search(settings, trainer->plan.steps_per_epoch);
    if (parent && settings->derive_from[0])
        recipe_fit_derived(settings, &trainer->plan.asked, &parent->settings, parent->step,
                           training);
    return true;
}

static bool start_weights(Trainer *trainer, const ModelFile *parent, Error *error) {
    const Settings *settings = &trainer->plan.settings;
    const Tokenizer *tokenizer = corpus_tokenizer(trainer->corpus);
    Model *model = trainer->learner.model;
    if (trainer->teacher && objective_traits(settings)->predicts_labels &&
        !inherit_has_same_labels(trainer->teacher, settings, tokenizer))
        return error_usage(error,
                           "the teacher %s has other labels than this text. Use a teacher that was "
                           "trained on the same labels.",
                           trainer->teacher->file.path);
    model_initialize(model, settings, corpus_token_counts(trainer->corpus));
    return (!parent ||
            model_inherit(model, parent->model, parent->architecture,
                          inherit_has_same_labels(parent, settings, tokenizer), error)) &&
           ngram_fit(model, trainer->corpus, settings, &trainer->progress, error);
}

/* Models without a checkpoint are somebody's work, unless the run that wrote them says that it
 * could never save one. */
static bool check_no_model_is_lost(const Trainer *trainer, Error *error) {
    return trainer->spec.flags->skip_restore || !trainer->folder.is_open ||
           status_file_lacks_checkpoint(trainer->run_dir) ||
           checkpoint_check_fresh_start(trainer->run_dir, error);
}

static bool clear_the_way(Trainer *trainer, Error *error) {
    if (trainer->spec.flags->skip_restore)
        return run_folder_clear(&trainer->folder, error);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(MODEL_FILES); i++) {
        ModelFile *file;
        ok = open_model_file(&file, trainer, MODEL_FILES[i], error) &&
             (!file || move_to_kept(trainer, file, error));
        model_file_free(file);
    }
    return ok;
}

/* Loads the models that a new run learns from, and settles all that does not depend on the data. */
static bool settle_new_run(Trainer *trainer, ModelFile **parent, Error *error) {
    Settings *flags = &trainer->plan.asked, *settings = &trainer->plan.settings;
    const char *origin = flags->derive_from[0] ? flags->derive_from : flags->init_checkpoint;
    *parent = origin[0] ? model_file_load(origin, &trainer->progress, error) : NULL;
    if (*parent && flags->derive_from[0])
        model_file_find_paths(*parent);
    const Settings *search = *parent && flags->derive_from[0] ? &(*parent)->settings : NULL;
    return (*parent || !origin[0]) && load_teacher(trainer, flags->teacher, error) &&
           flags_find_data(flags, search, error) && flags_anchor_paths(flags, error) &&
           check_spared(trainer, *parent, error) &&
           check_spared(trainer, trainer->teacher, error) &&
           inherit_settings(settings, flags, *parent, trainer->teacher, error) &&
           check_flags_concern(flags, settings, error) && check_fit_early(settings, error);
}

bool run_check(Settings *settings, Settings *flags, Error *error) {
    Trainer *trainer = memory_array(1, sizeof *trainer);
    if (!trainer)
        return error_out_of_memory(error, "the run");
    ModelFile *parent;
    trainer->plan.asked = *flags;
    bool ok = settle_new_run(trainer, &parent, error);
    *settings = trainer->plan.settings;
    *flags = trainer->plan.asked;
    model_file_free(parent);
    model_file_free(trainer->teacher);
    free(trainer);
    return ok;
}

static bool start_from(Trainer *trainer, const ModelFile *parent, Error *error) {
    Plan *plan = &trainer->plan;
    if (!make_folder(trainer, error) || !make_first_plan(trainer, parent, error) ||
        !create_learner(trainer, error) || !start_weights(trainer, parent, error) ||
        !learner_start(&trainer->learner, error) ||
        !result_create(&trainer->result, &plan->settings, error) || !clear_the_way(trainer, error))
        return false;

    trainer->state = (TrainingState){.tau = plan->settings.tau_start,
                                     .valid.step = NO_STEP,
                                     .test.step = NO_STEP,
                                     .health = health_start(0)};
    saving_note_new_plan(trainer);
    begin(trainer, NULL);
    if (parent)
        progress_notice(&trainer->progress, NOTICE_INFO, "starting from the weights of %s",
                        parent->file.path);
    if (trainer->teacher)
        progress_notice(&trainer->progress, NOTICE_INFO, "distilling from %s",
                        trainer->teacher->file.path);
    reporting_health(&trainer->reporting, false);
    if (parent)
        reporting_probe(&trainer->reporting);
    return true;
}

/* A missing device is refused before a long text is read. */
static bool start_new_run(Trainer *trainer, Error *error) {
    ModelFile *parent = NULL;
    trainer->plan.asked = *trainer->spec.flags;
    bool ok = check_no_model_is_lost(trainer, error) && settle_new_run(trainer, &parent, error) &&
              gpu_open(trainer->spec.flags->device, error) && start_from(trainer, parent, error);
    model_file_free(parent);
    return ok;
}

/* A run that has begun */

typedef struct {
    Settings flags;                       /* with absolute paths */
    ModelFile *checkpoint, *best, *final; /* the last two may be NULL */
    Plan stored;
    CheckpointNotes notes;
    Settings wanted; /* the stored settings under the flags */
} Resume;

static bool replan(Trainer *trainer, Resume *resume, Error *error) {
    CorpusSpec spec = {.tokenizer = resume->checkpoint->tokenizer,
                       .fingerprint = resume->notes.data_fingerprint,
                       .stored = &resume->stored.settings};
    if (!open_corpus(trainer, &resume->wanted, spec, error))
        return false;
    resume->stored.steps_per_epoch =
        recipe_fit(&resume->wanted, corpus_split(trainer->corpus, SPLIT_TRAIN));
    trainer->plan = resume->stored;
    trainer->state = resume->notes.state;
    trainer->budget.spent_before = resume->notes.spent_seconds;
    trainer->budget.step_seconds = resume->notes.step_seconds;
    trainer->budget.validation_seconds = resume->notes.validation_seconds;
    int64_t step = trainer->state.step;
    double old_minutes = resume->stored.settings.budget_minutes;
    PlanEvent event = {PLAN_FLAGS, step, &resume->flags, .wanted = &resume->wanted};
    return plan_apply(&trainer->plan, event, error) &&
           (resume->wanted.budget_minutes <= old_minutes ||
            (budget_more_time(&event, &trainer->budget, step, old_minutes, &trainer->progress,
                              error) &&
             plan_apply(&trainer->plan, event, error)));
}

static bool has_steps_left(const Trainer *trainer) {
    return plan_last_step(&trainer->plan) > trainer->state.step &&
           !health_is_out_of_patience(&trainer->state.health, trainer->plan.settings.patience);
}

/* What is asked for is done or refused. */
static bool check_changes_apply(const Trainer *trainer, const Resume *resume, Error *error) {
    const Settings *before = &resume->stored.settings, *after = &trainer->plan.settings;
    bool is_finished = trainer->state.is_finished && !has_steps_left(trainer);
    bool is_too_late =
        !has_steps_left(trainer) && trainer->plan.changed_at != resume->stored.changed_at;
    Buffer changes = {0};
    plan_list_changes(&changes, before, after);
    if (is_finished && !resume_names_same_model(before, after, OPTION_teacher))
        buffer_printf(&changes, "%steacher %s -> %s", changes.size ? ", " : "", before->teacher,
                      after->teacher);
    bool ok = true;
    if (trainer->spec.refuses_changes)
        ok = !plan_differs(before, after) ||
             error_usage(error,
                         "the runs of a search must be alike, and these flags would change %s: "
                         "%s. Leave them out, " WAYS_TO_A_NEW_RUN,
                         trainer->run_dir, buffer_text(&changes));
    else if (changes.size && (is_finished || is_too_late))
        ok = error_usage(error,
                         "the run in %s is already finished, at step %s, and these flags add no "
                         "steps: %s. To train with them, %s" WAYS_TO_A_NEW_RUN,
                         trainer->run_dir, format_count(trainer->state.step).text, changes.data,
                         plan_last_step(&trainer->plan) > trainer->state.step
                             ? "add --patience=0, for the run has run out of patience. Or "
                             : "");
    buffer_free(&changes);
    return ok;
}

static bool check_teacher(const Trainer *trainer, uint32_t stored, Error *error) {
    return !trainer->teacher || trainer->teacher_fingerprint == stored ||
           error_usage(error,
                       "the run in %s learned from a teacher with the checksum %08x, but %s has "
                       "changed to %08x. Name the first one with --teacher, " WAYS_TO_A_NEW_RUN,
                       trainer->run_dir, stored, trainer->teacher->file.path,
                       trainer->teacher_fingerprint);
}

/* After a kill, a model may be ahead of the newest checkpoint, and the run will come to it again.
 * With other settings it will not. */
static bool drop_abandoned(ModelFile **file, const Trainer *trainer, Error *error) {
    if (!*file || (*file)->step <= trainer->state.step)
        return true;
    Settings its = (*file)->settings;
    if (result_found_stack(*file)) {
        its.num_layers = (int)strlen(its.architecture);
        its.architecture[0] = '\0';
    }
    if (!plan_differs(&its, &trainer->plan.settings))
        return true;
    bool ok = move_to_kept(trainer, *file, error);
    model_file_free(*file);
    *file = NULL;
    return ok;
}

static bool restore_result(Trainer *trainer, const ModelFile *best, Error *error) {
    Result *result = &trainer->result;
    if (!result_create(result, &trainer->plan.settings, error))
        return false;
    if (best && !result_read(result, best, &trainer->plan.settings, error))
        return error_set(error, "%s It is not this run's model: move it away.", error->message);
    /* The checkpoint has it too, where the result's file is older or of a format before 3. */
    if (trainer->state.test.step == result->valid.step && result->test.step != result->valid.step) {
        result->test = trainer->state.test;
        result->is_saved = false;
    }
    return true;
}

/* Brings the result and the health into line, which a kill, a failed write or a flag may have
 * parted. The loop sees to a result that must be scored again. */
static void reconcile_result(Trainer *trainer, uint32_t stored_fingerprint) {
    TrainingState *state = &trainer->state;
    const Result *result = &trainer->result;
    uint32_t fingerprint = trainer->learner.fingerprint;
    bool compares = result->valid.step == NO_STEP || result->fingerprint == fingerprint;
    if (stored_fingerprint != fingerprint || !compares) {
        state->valid.step = state->test.step = NO_STEP;
        health_forget_validations(&state->health);
    }
    if (state->valid.step == state->step && result->valid.step != state->step &&
        result_prefers(result, &state->valid, state->step == plan_last_step(&trainer->plan)))
        saving_new_result(trainer);
    if (compares && result->valid.step != NO_STEP && result->valid.step <= state->step)
        health_set_best(&state->health, result->valid.step, result->valid.score.loss);
}

static bool is_same_request(const Settings *one, const Settings *other) {
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].resume != RESUME_INVOCATION &&
            (settings_is_given(one, id) != settings_is_given(other, id) ||
             (settings_is_given(one, id) && !option_equal(one, other, id))))
            return false;
    return true;
}

static bool resume_run(Trainer *trainer, Resume *resume, Error *error) {
    const Plan *plan = &trainer->plan;
    TrainingState *state = &trainer->state;
    if (!replan(trainer, resume, error) || !check_changes_apply(trainer, resume, error) ||
        !open_model_file(&resume->best, trainer, RUN_BEST_FILE, error) ||
        !open_model_file(&resume->final, trainer, RUN_MODEL_FILE, error))
        return false;
    bool has_lost_best = state->health.best_step > 0 &&
                         !path_exists(path_in(trainer->folder.path, RUN_BEST_FILE).text);
    state->is_finished &= !has_steps_left(trainer) && resume->best && resume->final;
    if (state->is_finished) {
        trainer->ending = ENDING_ALREADY_FINISHED;
        return restore_result(trainer, resume->best, error);
    }
    if (!progress_advance(&trainer->progress, PHASE_RESTORING, NAN, error) ||
        !load_teacher(trainer, plan->settings.teacher, error) ||
        !check_teacher(trainer, resume->notes.teacher_fingerprint, error) ||
        !create_learner(trainer, error) || !learner_start(&trainer->learner, error) ||
        !learner_restore(&trainer->learner, resume->checkpoint, error) ||
        !drop_abandoned(&resume->best, trainer, error) ||
        !drop_abandoned(&resume->final, trainer, error) ||
        !restore_result(trainer, resume->best, error))
        return false;

    begin(trainer, resume->notes.report_mark);
    if (has_lost_best)
        progress_notice(
            &trainer->progress, NOTICE_WARNING,
            "%s, of step %s, is missing. A later model takes its place, even a worse one.",
            RUN_BEST_FILE, format_count(state->health.best_step).text);
    progress_notice(&trainer->progress, NOTICE_INFO, "resuming %s from step %s", trainer->run_dir,
                    format_count(state->step).text);
    reporting_changes(&trainer->reporting, &resume->stored);
    reporting_checkpoint(&trainer->reporting);
    reconcile_result(trainer, resume->notes.valid_fingerprint);
    if (plan_reheats(&resume->stored, plan, state->step))
        health_reheat(&state->health, state->step);
    reporting_health(&trainer->reporting, false);
    if (option_next_difference(&resume->stored.settings, &plan->settings, 0) < OPTION_COUNT ||
        !is_same_request(&resume->stored.asked, &plan->asked))
        saving_note_new_plan(trainer);
    return true;
}

/* Leaves resume->checkpoint NULL if there is none. */
static bool open_checkpoint(Resume *resume, Trainer *trainer, Error *error) {
    SafetensorsFile file = {0};
    bool found = false;
    model_file_free(resume->checkpoint);
    resume->checkpoint = NULL;
    return checkpoint_restore(&file, &found, &trainer->folder, &trainer->progress, error) &&
           (!found ||
            ((resume->checkpoint = model_file_adopt(&file, error)) != NULL &&
             checkpoint_state_read(&resume->stored, &resume->notes, resume->checkpoint, error) &&
             flags_anchor_paths(&resume->flags, error) &&
             resume_settings(&resume->wanted, &resume->stored, &resume->flags, trainer->run_dir,
                             error)));
}

/* Whether the settings follow advice_lower_rate(). */
static bool is_gentler(const Settings *now, const Settings *stored) {
    return now->max_lr < stored->max_lr || now->muon_lr < stored->muon_lr ||
           now->warmup_steps > stored->warmup_steps ||
           (now->global_clipnorm > 0 && stored->global_clipnorm == 0);
}

/* A run that was stopped or killed while it blew up goes back, if it now gets gentler settings. */
static bool leave_trouble(Resume *resume, Trainer *trainer, Error *error) {
    const Health *health = &resume->notes.state.health;
    if (!resume->checkpoint || !health_is_troubled(health) || trainer->spec.refuses_changes ||
        !is_gentler(&resume->wanted, &resume->stored.settings))
        return true;
    progress_notice(&trainer->progress, NOTICE_INFO,
                    "going back to before the loss blew up, at step %s",
                    format_count(health->trouble_step).text);
    return checkpoint_go_back(&(int64_t){0}, &trainer->folder, health->sound_step, error) &&
           open_checkpoint(resume, trainer, error);
}

bool trainer_start(Trainer *trainer, Error *error) {
    const Settings *flags = trainer->spec.flags;
    if (!run_folder_of_flags(trainer->run_dir, flags, error))
        return false;
    path_trim_slashes(trainer->run_dir);
    reporter_set_name(trainer->spec.reporter, path_name(trainer->run_dir));
    if (!flags_check_apart(flags, trainer->run_dir, error))
        return false;

    Resume resume = {.flags = *flags};
    bool ok = !path_exists(trainer->run_dir) ||
              (run_folder_open(&trainer->folder, trainer->run_dir, error) &&
               (flags->skip_restore || (open_checkpoint(&resume, trainer, error) &&
                                        leave_trouble(&resume, trainer, error))));
    ok = ok &&
         (resume.checkpoint ? resume_run(trainer, &resume, error) : start_new_run(trainer, error));
    /* A kill may have come between the last save and its pruning, and no other save may follow. */
    if (ok && resume.checkpoint)
        checkpoint_state_prune(&trainer->folder, &trainer->plan, &trainer->state,
                               &trainer->progress);
    model_file_free(resume.checkpoint);
    model_file_free(resume.best);
    model_file_free(resume.final);
    return ok;
}
