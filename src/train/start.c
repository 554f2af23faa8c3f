/* Gets a session ready for its first step: a new run, or the one in its folder. The cheap checks
 * come first, and nothing is written to the folder before begin(), so a refusal leaves it as it
 * was. */
#include "start.h"

#include "checkpoint_state.h"
#include "inherit.h"
#include "parxl/base/clock.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/engine/schedule.h"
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
static bool read_data(Session *session, const Tokenizer *tokenizer, const char *fingerprint,
                      Error *error) {
    Settings *settings = &session->settings;
    Settings least = *settings;
    least.batch_size = recipe_fewest_rows(settings);
    CorpusSpec spec = {&least, session->folder.path, tokenizer, fingerprint};
    session->corpus = corpus_open(&spec, &session->progress, error);
    if (!session->corpus)
        return false;
    corpus_fit_settings(session->corpus, settings);
    if (!settings_resolve(settings, error))
        return false;
    const Split *training = corpus_split(session->corpus, SPLIT_TRAIN);
    recipe_fit(settings, training);
    session->steps_per_epoch = objective_of(settings)->epoch_steps(training, settings);
    session->total_steps = schedule_total_steps(settings, session->steps_per_epoch);

    settings_to_json(&session->config_json, settings, SETTINGS_ALL);
    settings_to_json(&session->asked_json, &session->asked, SETTINGS_GIVEN);
    return !(session->config_json.failed || session->asked_json.failed) ||
           error_out_of_memory(error, "the settings");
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
    return batch_create(&session->batch, settings->batch_size, settings->seq_len, error);
}

/* Starts the logs and saves the token cache. `mark` is the restored checkpoint's, else NULL. */
static void begin(Session *session, const char *mark) {
    session->has_begun = true;
    session->first_step = session->state.step;
    session->saving.time = clock_seconds();
    reporting_begin(session, mark);
    Error error;
    if (!corpus_save(session->corpus, &error))
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "%s Training goes on; a resume will read the text again.", error.message);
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
    least.cutoffs = least.proj_dims = (IntList){0};
    return check_fit(session, &least, error);
}

static bool start_weights(Session *session, const ModelFile *parent, Error *error) {
    if (parent)
        return model_inherit(session->model, parent->model, parent->architecture, error);
    model_initialize(session->model, &session->settings, corpus_token_counts(session->corpus));
    return true;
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

static bool start_from(Session *session, const ModelFile *parent, Error *error) {
    Settings *settings = &session->settings;
    const ModelFile *elder = parent ? parent : session->teacher;
    session->asked = session->flags;
    if (!check_spared(session, parent, error) || !check_spared(session, session->teacher, error) ||
        !inherit_settings(settings, &session->flags, parent, session->teacher, error) ||
        !corpus_check(settings, error) || !check_fit_early(session, error) ||
        !make_folder(session, error) ||
        !read_data(session, elder ? elder->tokenizer : NULL, NULL, error) ||
        !create_model(session, error) || !start_weights(session, parent, error) ||
        !create_engine(session, error) || !clear_the_way(session, error))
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
    return true;
}

static bool start_new_run(Session *session, Error *error) {
    Settings *flags = &session->flags;
    const char *origin = flags->derive_from[0] ? flags->derive_from : flags->init_checkpoint;
    ModelFile *parent = origin[0] ? model_file_load(origin, &session->progress, error) : NULL;
    const Settings *search = parent && flags->derive_from[0] ? &parent->settings : NULL;
    bool ok = (parent || !origin[0]) && load_teacher(session, flags->teacher, error) &&
              flags_find_data(flags, search, error) && flags_anchor_paths(flags, error) &&
              start_from(session, parent, error);
    model_file_free(parent);
    return ok;
}

static void restore_best(Session *session, const CheckpointNotes *notes) {
    TrainingState *state = &session->state;
    checkpoint_state_read_best(session);
    if (notes->valid_fingerprint != session->valid_fingerprint)
        state->valid.step = session->latest.step = NO_STEP;
    /* The checkpoint may have been written where the best model could not be. */
    if (state->valid.step == state->step)
        saving_offer_best(session);
}

static bool resume_run(Session *session, const ModelFile *checkpoint, Error *error) {
    CheckpointNotes notes;
    if (!checkpoint_state_read_notes(&notes, checkpoint, error) ||
        !resume_settings(session, checkpoint, &notes, error) ||
        !read_data(session, checkpoint->tokenizer, notes.data_fingerprint, error) ||
        !resume_position(session, checkpoint, &notes, error))
        return false;
    if (session->ending == ENDING_ALREADY_FINISHED)
        return true;
    if (!progress_advance(&session->progress, PHASE_RESTORING, NAN, error) ||
        !load_teacher(session, session->settings.teacher, error) ||
        !resume_check_teacher(session, &notes, error) || !create_model(session, error) ||
        !create_engine(session, error) ||
        !checkpoint_state_read_tensors(session, checkpoint, error))
        return false;

    begin(session, notes.report_mark);
    resume_announce(session, &checkpoint->settings);
    saving_note_checkpoint(session);
    restore_best(session, &notes);
    session->saving.is_stale = session->saving.is_urgent =
        option_next_difference(&checkpoint->settings, &session->settings, 0) < OPTION_COUNT ||
        strcmp(notes.asked_json, session->asked_json.data) != 0;
    return true;
}

bool session_start(Session *session, Error *error) {
    if (!flags_run_dir(session->run_dir, &session->flags, error))
        return false;
    path_trim_slashes(session->run_dir);
    reporter_set_name(session->reporter, path_name(session->run_dir));
    if (!flags_check_apart(&session->flags, session->run_dir, error))
        return false;

    SafetensorsFile file = {0};
    bool found = false;
    if (path_exists(session->run_dir) &&
        (!run_folder_open(&session->folder, session->run_dir, error) ||
         (!session->flags.skip_restore &&
          !checkpoint_restore(&file, &found, &session->folder, &session->progress, error))))
        return false;
    if (!found)
        return start_new_run(session, error);
    ModelFile *checkpoint = model_file_adopt(&file, error);
    bool ok = checkpoint && flags_anchor_paths(&session->flags, error) &&
              resume_run(session, checkpoint, error);
    model_file_free(checkpoint);
    return ok;
}
