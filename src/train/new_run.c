#include "new_run.h"

#include "assembly.h"
#include "inherit.h"
#include "run_paths.h"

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
    return assembly_check_fit(session, &least, error);
}

static bool start_weights(Session *session, const ModelFile *parent, Error *error) {
    if (parent)
        return model_inherit(session->model, parent->model, error);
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
        !assembly_read_data(session, elder ? elder->tokenizer : NULL, NULL, error) ||
        !assembly_create_model(session, error) || !start_weights(session, parent, error) ||
        !assembly_create_engine(session, error) || !clear_the_way(session, error))
        return false;

    session->state.tau = settings->tau_start;
    session->saving.is_stale = session->saving.is_urgent = true;
    assembly_begin(session, NULL);
    if (parent)
        reporter_notice(session->reporter, NOTICE_INFO, "starting from the weights of %s",
                        parent->file.path);
    if (session->teacher)
        reporter_notice(session->reporter, NOTICE_INFO, "distilling from %s",
                        session->teacher->file.path);
    return true;
}

bool new_run_start(Session *session, Error *error) {
    Settings *flags = &session->flags;
    const char *origin = flags->derive_from[0] ? flags->derive_from : flags->init_checkpoint;
    ModelFile *parent = origin[0] ? model_file_load(origin, &session->progress, error) : NULL;
    const Settings *search = parent && flags->derive_from[0] ? &parent->settings : NULL;
    bool ok = (parent || !origin[0]) && assembly_load_teacher(session, flags->teacher, error) &&
              flags_find_data(flags, search, error) && flags_anchor_paths(flags, error) &&
              start_from(session, parent, error);
    model_file_free(parent);
    return ok;
}
