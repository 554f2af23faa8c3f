/* Gets a session ready for its first step: a new run, or the one in its folder. The cheap checks
 * come first, and nothing is written to the folder before begin(), so a refusal leaves it as it
 * was. */
#include "start.h"

#include "amend.h"
#include "baseline.h"
#include "budget.h"
#include "checkpoint_state.h"
#include "inherit.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/config/option.h"
#include "parxl/model/precision.h"
#include "parxl/store/checkpoints.h"
#include "recipe.h"
#include "reporting.h"
#include "resume_rules.h"
#include "run_paths.h"
#include "saving.h"

#include <math.h>
#include <string.h>

/* Does nothing for an empty path. */
static bool load_teacher(Session *session, const char *path, Error *error) {
    if (!path[0])
        return true;
    session->teacher = model_file_load(path, &session->progress, error);
    if (session->teacher)
        session->teacher_fingerprint = inherit_fingerprint(session->teacher->model);
    return session->teacher != NULL;
}

static const Model *teacher_model(const Session *session) {
    return session->teacher ? session->teacher->model : NULL;
}

static bool check_fit(const Session *session, const Settings *settings, Error *error) {
    return engine_check_training(settings, teacher_model(session), error);
}

/* Opens the corpus, and with it settles every setting and the run's length. */
static bool read_data(Session *session, CorpusSpec spec, Error *error) {
    Settings *settings = &session->settings;
    Settings least = *settings;
    least.batch_size = recipe_fewest_rows(settings);
    spec.settings = &least;
    spec.cache_folder = session->folder.path;
    spec.sibling = session->spec.sibling;
    spec.is_stage = session->spec.is_stage;
    session->corpus = corpus_open(&spec, &session->progress, error);
    if (!session->corpus)
        return false;
    corpus_fit_settings(session->corpus, settings);
    if (!settings_resolve(settings, error))
        return false;
    const Split *training = corpus_split(session->corpus, SPLIT_TRAIN);
    precision_resolve(settings);
    if (!spec.fingerprint && settings->budget_minutes > 0 && !budget_plan(session, error))
        return false;
    recipe_fit(settings, training);
    session->steps_per_epoch = objective_of(settings)->epoch_steps(training, settings);
    session->step_tokens = llround(settings->batch_size * objective_row_tokens(training, settings));
    return amend_settle(session, error);
}

static bool create_model(Session *session, Error *error) {
    if (!check_fit(session, &session->settings, error))
        return false;
    session->model = model_create(model_shape(&session->settings), error);
    return session->model != NULL;
}

static bool create_engine(Session *session, Error *error) {
    const Settings *settings = &session->settings;
    EngineSpec spec = {settings, session->model, teacher_model(session), .trains = true};
    session->engine = engine_create(&spec, error);
    if (!session->engine || !evaluator_create(&session->evaluator, session->engine, &spec, error))
        return false;
    session->valid_fingerprint =
        evaluator_fingerprint(&session->evaluator, corpus_split(session->corpus, SPLIT_VALID));
    return batch_create(&session->batch, settings->batch_size, settings->seq_len, error) &&
           baseline_prepare(session, error);
}

/* Starts the logs and saves the token cache. `mark` is the restored checkpoint's, else NULL. */
static void begin(Session *session, const char *mark) {
    session->has_begun = true;
    session->first_step = session->state.step;
    session->saving.time = clock_seconds();
    reporting_begin(session, mark);
    budget_announce(session);
    Error error;
    if (!corpus_save(session->corpus, &error))
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "%s Training goes on; a resume will read the text again.", error.message);
    session->pace.noted_at = session->pace.planned_at = budget_spent(session);
}

/* Another process may have made the folder since we looked for it. */
static bool make_folder(Session *session, Error *error) {
    RunFolder *folder = &session->folder;
    return folder->is_open ||
           (run_folder_open(folder, session->run_dir, error) &&
            (folder->is_new ||
             error_set(error, "another parxl has just made %s. Try again.", session->run_dir)));
}

/* Before a long text is read: refuses a model that fits with no vocabulary that it may get. */
static bool check_fit_early(const Session *session, Error *error) {
    Settings least = session->settings;
    if (session->teacher || least.train_directory[0])
        return true;
    least.vocab_size = 2;
    least.num_labels = least.objective == OBJECTIVE_CLASSIFY ? 2 : 0;
    least.cutoffs = least.proj_dims = (IntList){0};
    return check_fit(session, &least, error);
}

static bool start_weights(Session *session, const ModelFile *parent, Error *error) {
    const Settings *settings = &session->settings;
    const Tokenizer *tokenizer = corpus_tokenizer(session->corpus);
    if (session->teacher && settings->objective == OBJECTIVE_CLASSIFY &&
        !inherit_has_same_labels(session->teacher, settings, tokenizer))
        return error_usage(error,
                           "the teacher %s has other labels than this text. Use a teacher that was "
                           "trained on the same labels.",
                           session->teacher->file.path);
    if (!parent || objective_is_encoder(settings->objective))
        model_initialize(session->model, settings, corpus_token_counts(session->corpus));
    return !parent || model_inherit(session->model, parent->model, parent->architecture,
                                    inherit_has_same_labels(parent, settings, tokenizer), error);
}

/* A teacher is read at every resume, and a parent may be the only copy of days of training. */
static bool check_spared(const Session *session, const ModelFile *source, Error *error) {
    return !source || !session->flags.skip_restore ||
           !run_folder_would_clear(&session->folder, source->file.path) ||
           error_usage(error,
                       "--skip_restore would remove %s, which this run is to learn from. Give the "
                       "new run another --model_name or --run_dir, or use a copy of that file.",
                       source->file.path);
}

static bool clear_the_way(Session *session, Error *error) {
    return !session->flags.skip_restore || run_folder_clear(&session->folder, error);
}

static bool read_new_data(Session *session, const ModelFile *parent, Error *error) {
    const char *sibling_folder = session->spec.sibling;
    ModelFile *sibling = sibling_folder ? model_file_load(sibling_folder, NULL, error) : NULL;
    if (sibling_folder && !sibling)
        return false;
    const ModelFile *tokenized = sibling ? sibling : parent ? parent : session->teacher;
    CorpusSpec spec = {.tokenizer = tokenized ? tokenized->tokenizer : NULL,
                       .parent = parent ? &parent->settings : NULL,
                       .teacher = session->teacher ? &session->teacher->settings : NULL};
    bool ok = read_data(session, spec, error);
    model_file_free(sibling);
    return ok;
}

static bool start_from(Session *session, const ModelFile *parent, Error *error) {
    Settings *settings = &session->settings;
    session->asked = session->flags;
    if (!check_spared(session, parent, error) || !check_spared(session, session->teacher, error) ||
        !inherit_settings(settings, &session->flags, parent, session->teacher, error) ||
        !check_fit_early(session, error) || !make_folder(session, error) ||
        !read_new_data(session, parent, error) || !create_model(session, error) ||
        !start_weights(session, parent, error) || !create_engine(session, error) ||
        !clear_the_way(session, error))
        return false;

    session->state.tau = settings->tau_start;
    session->saving.is_stale = session->saving.is_urgent = true;
    begin(session, NULL);
    if (parent)
        reporter_notice(session->reporter, NOTICE_INFO, "starting from the weights of %s",
                        parent->file.path);
    if (session->teacher)
        reporter_notice(session->reporter, NOTICE_INFO, "distilling from %s",
                        session->teacher->file.path);
    reporting_health(session);
    if (parent)
        reporting_probe(session);
    return true;
}

static bool start_new_run(Session *session, Error *error) {
    Settings *flags = &session->flags;
    const char *origin = flags->derive_from[0] ? flags->derive_from : flags->init_checkpoint;
    ModelFile *parent = origin[0] ? model_file_load(origin, &session->progress, error) : NULL;
    if (parent && flags->derive_from[0])
        model_file_find_paths(parent);
    const Settings *search = parent && flags->derive_from[0] ? &parent->settings : NULL;
    bool ok = (parent || !origin[0]) && load_teacher(session, flags->teacher, error) &&
              flags_find_data(flags, search, error) && flags_anchor_paths(flags, error) &&
              start_from(session, parent, error);
    model_file_free(parent);
    return ok;
}

/* After a kill, a model file may be ahead of the newest checkpoint, and the run will come to it
 * again. With other settings it will not. */
static void retire_abandoned(Session *session, const char *name) {
    char path[PATH_SIZE], kept[PATH_SIZE];
    Error error;
    SafetensorsFile opened;
    if (!path_format(path, &error, "%s/%s", session->folder.path, name) ||
        !safetensors_open(&opened, path, &error))
        return;
    ModelFile *file = model_file_adopt(&opened, &error);
    bool is_abandoned = file && file->step > session->state.step &&
                        resume_differs(&file->settings, &session->settings);
    if (is_abandoned && checkpoint_retire(kept, &session->folder, name, file->step, &error))
        reporter_notice(session->reporter, NOTICE_INFO,
                        "%s is of a step that this run has gone back from, and is now %s", name,
                        kept);
    else if (is_abandoned)
        reporter_notice(session->reporter, NOTICE_WARNING, "%s", error.message);
    model_file_free(file);
}

static void restore_best(Session *session, const CheckpointNotes *notes) {
    TrainingState *state = &session->state;
    retire_abandoned(session, RUN_BEST_FILE);
    retire_abandoned(session, RUN_MODEL_FILE);
    checkpoint_state_read_best(session);
    saving_hold_best(session);
    if (notes->valid_fingerprint != session->valid_fingerprint) {
        state->valid.step = session->latest.step = NO_STEP;
        health_forget_validations(&state->health);
    }
    /* A run of release 1.0 has a best model, but no health. */
    const Best *best = &session->best;
    if (state->health.best_step < 0 && best->step != NO_STEP && best->step <= state->step)
        health_adopt_best(&state->health, best->step, best->loss);
    /* The checkpoint may have been written where the best model could not be. */
    if (state->valid.step == state->step)
        saving_offer_best(session);
}

static bool resume_run(Session *session, const ModelFile *checkpoint, Error *error) {
    CheckpointNotes notes;
    if (!checkpoint_state_read_notes(&notes, checkpoint, error) ||
        !resume_settings(session, checkpoint, &notes, error) ||
        !read_data(session,
                   (CorpusSpec){.tokenizer = checkpoint->tokenizer,
                                .fingerprint = notes.data_fingerprint,
                                .stored = &checkpoint->settings},
                   error) ||
        !resume_position(session, checkpoint, &notes, error))
        return false;
    if (session->ending == ENDING_ALREADY_FINISHED) {
        session->valid_fingerprint = notes.valid_fingerprint;
        checkpoint_state_read_best(session);
        return true;
    }
    if (!progress_advance(&session->progress, PHASE_RESTORING, NAN, error) ||
        !load_teacher(session, session->settings.teacher, error) ||
        !resume_check_teacher(session, &notes, error) || !create_model(session, error) ||
        !create_engine(session, error) ||
        !checkpoint_state_read_tensors(session, checkpoint, error))
        return false;

    begin(session, notes.report_mark);
    reporter_notice(session->reporter, NOTICE_INFO, "resuming %s from step %s", session->run_dir,
                    format_count(session->state.step).text);
    resume_announce_changes(session, &checkpoint->settings);
    saving_note_checkpoint(session);
    restore_best(session, &notes);
    amend_note_reheating(session, &checkpoint->settings);
    reporting_health(session);
    session->saving.is_stale = session->saving.is_urgent =
        option_next_difference(&checkpoint->settings, &session->settings, 0) < OPTION_COUNT ||
        strcmp(notes.asked_json, session->asked_json.data) != 0;
    return true;
}

/* Leaves *checkpoint NULL if there is none. */
static bool open_checkpoint(ModelFile **checkpoint, Session *session, Error *error) {
    SafetensorsFile file = {0};
    bool found = false;
    return checkpoint_restore(&file, &found, &session->folder, &session->progress, error) &&
           (!found || (*checkpoint = model_file_adopt(&file, error)) != NULL);
}

/* Whether the settings follow advice_lower_rate(). */
static bool is_gentler(const Settings *now, const Settings *stored) {
    return now->max_lr < stored->max_lr || now->muon_lr < stored->muon_lr ||
           now->warmup_steps > stored->warmup_steps ||
           (now->global_clipnorm > 0 && stored->global_clipnorm == 0);
}

/* A run that was stopped or killed while it blew up goes back, if it now gets gentler settings. */
static bool leave_trouble(ModelFile **checkpoint, Session *session, Error *error) {
    CheckpointNotes notes;
    if (!checkpoint_state_read_notes(&notes, *checkpoint, error))
        return false;
    if (!health_is_troubled(&notes.state.health) || session->spec.refuses_changes)
        return true;
    if (!resume_settings(session, *checkpoint, &notes, error))
        return false;
    if (!is_gentler(&session->settings, &(*checkpoint)->settings))
        return true;
    int64_t newest;
    model_file_free(*checkpoint);
    *checkpoint = NULL;
    reporter_notice(session->reporter, NOTICE_INFO,
                    "going back to before the loss blew up, at step %s",
                    format_count((int64_t)notes.state.health.trouble_step).text);
    return checkpoint_go_back(&newest, &session->folder, (int64_t)notes.state.health.sound_step,
                              error) &&
           open_checkpoint(checkpoint, session, error);
}

bool session_start(Session *session, Error *error) {
    if (!run_folder_of_flags(session->run_dir, &session->flags, error))
        return false;
    path_trim_slashes(session->run_dir);
    reporter_set_name(session->reporter, path_name(session->run_dir));
    if (!flags_check_apart(&session->flags, session->run_dir, error))
        return false;

    ModelFile *checkpoint = NULL;
    if (path_exists(session->run_dir) &&
        (!run_folder_open(&session->folder, session->run_dir, error) ||
         (!session->flags.skip_restore && !open_checkpoint(&checkpoint, session, error))))
        return false;
    bool ok = !checkpoint || (flags_anchor_paths(&session->flags, error) &&
                              leave_trouble(&checkpoint, session, error));
    ok =
        ok && (checkpoint ? resume_run(session, checkpoint, error) : start_new_run(session, error));
    model_file_free(checkpoint);
    return ok;
}
