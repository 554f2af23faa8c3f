/* From a command line to the first step. The cheap checks come first, and nothing is written to the
 * run folder until all of them have passed. */
#include "parxl/train/session.h"

#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/kernels/backend.h"
#include "parxl/store/checkpoints.h"
#include "parxl/train/inherit.h"
#include "parxl/train/recipe.h"
#include "parxl/train/request.h"
#include "parxl/train/resume.h"
#include "parxl/train/saving.h"
#include "parxl/train/schedule.h"
#include "parxl/train/snapshot.h"
#include "parxl/train/world.h"

#include <math.h>
#include <string.h>

/* For a new run. Another process may have made the folder since we looked for it. */
static bool make_folder(Session *session, Error *error) {
    RunFolder *folder = &session->folder;
    return folder->is_open ||
           (run_folder_open(folder, session->run_dir, error) &&
            (folder->is_new ||
             error_set(error, "another parxl has just made %s. Try again.", session->run_dir)));
}

static bool load_teacher(Session *session, const char *path, Error *error) {
    if (!path[0])
        return true;
    session->teacher = model_file_load(path, &session->progress, error);
    if (session->teacher)
        session->teacher_fingerprint = inherit_fingerprint(session->teacher->model);
    return session->teacher != NULL;
}

static EngineSpec engine_spec(const Session *session, const Settings *settings, Model *model) {
    return (EngineSpec){settings, model, session->teacher ? session->teacher->model : NULL, true};
}

static bool check_fit(const Session *session, const Settings *settings, Error *error) {
    Model *outline = model_describe(settings, error);
    EngineSpec spec = engine_spec(session, settings, outline);
    bool ok = outline && engine_check(&spec, error);
    model_free(outline);
    return ok;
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

/* Reads the data, and with it settles every setting. */
static bool plan(Session *session, const Tokenizer *tokenizer, const char *fingerprint,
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
    session->steps_per_epoch = split_epoch_steps(training, settings);
    session->total_steps = schedule_total_steps(settings, session->steps_per_epoch);

    settings_to_json(&session->config_json, settings, SETTINGS_ALL);
    settings_to_json(&session->asked_json, &session->asked, SETTINGS_GIVEN);
    return !(session->config_json.failed || session->asked_json.failed) ||
           error_out_of_memory(error, "the settings");
}

static bool create_model(Session *session, Error *error) {
    if (!check_fit(session, &session->settings, error))
        return false;
    session->model = model_create(&session->settings, error);
    return session->model != NULL;
}

static bool create_engine(Session *session, Error *error) {
    const Settings *settings = &session->settings;
    EngineSpec spec = engine_spec(session, settings, session->model);
    session->engine = engine_create(&spec, error);
    if (!session->engine || !evaluator_create(&session->evaluator, session->engine, &spec, error))
        return false;
    session->best.fingerprint =
        evaluator_fingerprint(&session->evaluator, corpus_split(session->corpus, SPLIT_VALID));
    size_t tokens = (size_t)settings->batch_size * (size_t)settings->seq_len;
    session->batch.inputs = memory_array(tokens, sizeof(int32_t));
    session->batch.targets = memory_array(tokens, sizeof(int32_t));
    return (session->batch.inputs && session->batch.targets) ||
           error_out_of_memory(error, "a batch");
}

static void announce_plan(const Session *session) {
    const Settings *settings = &session->settings;
    const Model *model = session->model;
    Reporter *reporter = session->reporter;
    int64_t tokens = split_tokens(corpus_split(session->corpus, SPLIT_TRAIN));
    reporter_notice(reporter, NOTICE_INFO, "data: %s tokens to train on; a %s vocabulary of %s",
                    format_count(tokens).text, option_text(settings, OPTION_tokenizer).text,
                    format_count(settings->vocab_size).text);
    reporter_notice(reporter, NOTICE_INFO, "model: %s parameters; %d block%s%s%s; cutoffs %s",
                    format_count((int64_t)model->parameters).text, model->blocks,
                    model->blocks == 1 ? "" : "s",
                    model->is_supernet ? " to search over"
                    : model->blocks    ? ", "
                                       : "",
                    settings->architecture, option_text(settings, OPTION_cutoffs).text);
    reporter_notice(
        reporter, NOTICE_INFO, "plan: %s steps of %d x %d tokens, %s to an epoch, in %s",
        format_count(session->total_steps).text, settings->batch_size, settings->seq_len,
        format_count(session->steps_per_epoch).text, session->run_dir);
    int threads = engine_threads(session->engine);
    reporter_notice(reporter, NOTICE_INFO, "machine: %d thread%s; %s", threads,
                    threads == 1 ? "" : "s", backend_description());
    if (world_size() > 1)
        reporter_notice(reporter, NOTICE_INFO, "MPI: %d ranks", world_size());
    world_check_binding(&session->progress);
    if (settings->warmup_steps > session->total_steps)
        reporter_notice(reporter, NOTICE_WARNING,
                        "--warmup_steps=%s exceeds the run's %s steps, so the learning rate never "
                        "reaches its peak",
                        option_text(settings, OPTION_warmup_steps).text,
                        format_count(session->total_steps).text);
}

/* The first writes to the run folder. `mark` is the restored checkpoint's, else NULL. */
static void begin(Session *session, const char *mark) {
    const Settings *settings = &session->settings;
    session->has_begun = true;
    session->first_step = session->position.step;
    session->saving.time = clock_seconds();
    reporter_attach(session->reporter,
                    &(ReportPlan){
                        .folder = session->folder.path,
                        .settings = settings,
                        .config_json = buffer_text(&session->config_json),
                        .step = session->position.step,
                        .mark = mark,
                        .total_steps = session->total_steps,
                        .steps_per_epoch = session->steps_per_epoch,
                        .tokens_per_step = (int64_t)settings->batch_size * settings->seq_len,
                        .valid_fingerprint = session->best.fingerprint,
                        .parameters = (int64_t)session->model->parameters,
                        .threads = engine_threads(session->engine),
                        .ranks = world_size(),
                        .backend = backend_description(),
                        .blocks = session->model->blocks,
                        .is_supernet = session->model->is_supernet,
                        .mixture = session_mixture(session),
                        .tau = session->position.tau,
                    });
    announce_plan(session);
    Error error;
    if (!corpus_save(session->corpus, &error))
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "%s Training goes on; a resume will read the text again.", error.message);
}

static void restore_best(Session *session, const SnapshotNotes *notes) {
    Position *position = &session->position;
    snapshot_read_best(session);
    if (notes->valid_fingerprint != session->best.fingerprint)
        position->valid.step = session->latest.step = NO_STEP;
    /* The checkpoint may have been written where the best model could not be. */
    if (position->valid.step == position->step)
        saving_offer_best(session);
}

static bool carry_on(Session *session, const ModelFile *checkpoint, Error *error) {
    SnapshotNotes notes;
    if (!snapshot_read_notes(&notes, checkpoint, error) ||
        !resume_settings(session, checkpoint, &notes, error) ||
        !plan(session, checkpoint->tokenizer, notes.data_fingerprint, error) ||
        !resume_position(session, checkpoint, &notes, error))
        return false;
    if (session->ending == ENDING_ALREADY_FINISHED)
        return true;
    if (!progress_advance(&session->progress, PHASE_RESTORING, NAN, error) ||
        !load_teacher(session, session->settings.teacher, error) ||
        !resume_check_teacher(session, &notes, error) || !create_model(session, error) ||
        !create_engine(session, error) || !snapshot_read_tensors(session, checkpoint, error))
        return false;

    begin(session, notes.report_mark);
    resume_announce(session, &checkpoint->settings);
    saving_note_checkpoint(session);
    restore_best(session, &notes);
    session->saving.is_stale = session->saving.is_urgent =
        strcmp(checkpoint->config_json, session->config_json.data) != 0 ||
        strcmp(notes.asked_json, session->asked_json.data) != 0;
    return true;
}

static bool start_weights(Session *session, const ModelFile *parent, Error *error) {
    if (parent)
        return model_inherit(session->model, parent->model, error);
    model_initialize(session->model, corpus_token_counts(session->corpus));
    return true;
}

/* A teacher is read at every resume, and a parent may be the only copy of days of training. */
static bool check_spared(const Session *session, const ModelFile *source, Error *error) {
    return !source || !session->request.skip_restore ||
           !run_folder_would_clear(&session->folder, source->file.path) ||
           error_usage(error,
                       "--skip_restore would remove %s, which this run is to learn from. Give the "
                       "new run another --model_name or --run_dir, or use a copy of that file.",
                       source->file.path);
}

static bool clear_the_way(Session *session, Error *error) {
    return !session->request.skip_restore || run_folder_clear(&session->folder, error);
}

static bool start_from(Session *session, const ModelFile *parent, Error *error) {
    Settings *settings = &session->settings;
    const ModelFile *elder = parent ? parent : session->teacher;
    session->asked = session->request;
    if (!check_spared(session, parent, error) || !check_spared(session, session->teacher, error) ||
        !inherit_settings(settings, &session->request, parent, session->teacher, error) ||
        !corpus_check(settings, error) || !check_fit_early(session, error) ||
        !make_folder(session, error) ||
        !plan(session, elder ? elder->tokenizer : NULL, NULL, error) ||
        !create_model(session, error) || !start_weights(session, parent, error) ||
        !create_engine(session, error) || !clear_the_way(session, error))
        return false;

    session->position.tau = settings->tau_start;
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

static bool start_new(Session *session, Error *error) {
    Settings *request = &session->request;
    if (!request_find_data(request, error) || !request_anchor_paths(request, error) ||
        !load_teacher(session, request->teacher, error))
        return false;
    const char *origin = request->derive_from[0] ? request->derive_from : request->init_checkpoint;
    ModelFile *parent = origin[0] ? model_file_load(origin, &session->progress, error) : NULL;
    bool ok = (parent || !origin[0]) && start_from(session, parent, error);
    model_file_free(parent);
    return ok;
}

bool session_start(Session *session, Error *error) {
    if (!request_run_dir(session->run_dir, &session->request, error))
        return false;
    for (size_t end = strlen(session->run_dir); end > 1 && session->run_dir[end - 1] == '/';)
        session->run_dir[--end] = '\0';
    reporter_set_name(session->reporter, path_name(session->run_dir));
    if (!request_check_apart(&session->request, session->run_dir, error))
        return false;

    SafetensorsFile file = {0};
    bool found = false;
    if (path_exists(session->run_dir) &&
        (!run_folder_open(&session->folder, session->run_dir, error) ||
         (!session->request.skip_restore &&
          !checkpoint_restore(&file, &found, &session->folder, &session->progress, error))))
        return false;
    if (!found)
        return start_new(session, error);
    ModelFile *checkpoint = model_file_adopt(&file, error);
    bool ok = checkpoint && request_anchor_paths(&session->request, error) &&
              carry_on(session, checkpoint, error);
    model_file_free(checkpoint);
    return ok;
}
