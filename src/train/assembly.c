#include "assembly.h"

#include "inherit.h"
#include "parxl/base/clock.h"
#include "parxl/config/json.h"
#include "parxl/engine/schedule.h"
#include "recipe.h"
#include "reporting.h"

bool assembly_load_teacher(Session *session, const char *path, Error *error) {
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

bool assembly_check_fit(const Session *session, const Settings *settings, Error *error) {
    return engine_check_training(settings, teacher_model(session), error);
}

bool assembly_read_data(Session *session, const Tokenizer *tokenizer, const char *fingerprint,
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

bool assembly_create_model(Session *session, Error *error) {
    if (!assembly_check_fit(session, &session->settings, error))
        return false;
    session->model = model_create(model_shape(&session->settings), error);
    return session->model != NULL;
}

bool assembly_create_engine(Session *session, Error *error) {
    const Settings *settings = &session->settings;
    EngineSpec spec = {settings, session->model, teacher_model(session), .trains = true};
    session->engine = engine_create(&spec, error);
    if (!session->engine || !evaluator_create(&session->evaluator, session->engine, &spec, error))
        return false;
    session->best.fingerprint =
        evaluator_fingerprint(&session->evaluator, corpus_split(session->corpus, SPLIT_VALID));
    return batch_create(&session->batch, settings->batch_size, settings->seq_len, error);
}

void assembly_begin(Session *session, const char *mark) {
    session->has_begun = true;
    session->first_step = session->state.step;
    session->saving.time = clock_seconds();
    reporting_begin(session, mark);
    Error error;
    if (!corpus_save(session->corpus, &error))
        reporter_notice(session->reporter, NOTICE_WARNING,
                        "%s Training goes on; a resume will read the text again.", error.message);
}
