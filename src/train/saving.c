#include "saving.h"

#include "checkpoint_state.h"
#include "parxl/base/clock.h"
#include "parxl/base/memory.h"
#include "parxl/store/checkpoints.h"

#include <math.h>
#include <string.h>

enum { EPOCH_END_SECONDS = 30, RETRY_SECONDS = 15 };

bool saving_is_due(const Session *session) {
    const Saving *saving = &session->saving;
    const Settings *settings = &session->settings;
    int64_t step = session->state.step;
    double waited = clock_seconds() - saving->time;
    if (saving->is_urgent || (saving->has_failed && waited >= RETRY_SECONDS))
        return true;
    int64_t every = step == saving->attempt_step ? 0 : settings->checkpoint_frequency;
    return saving->is_stale &&
           ((every && step % every == 0) ||
            (settings->checkpoint_minutes > 0 && waited >= 60 * settings->checkpoint_minutes) ||
            (step % session->steps_per_epoch == 0 && waited >= EPOCH_END_SECONDS));
}

static bool warn_of_failure(Session *session, const Error *error) {
    Saving *saving = &session->saving;
    saving->has_failed = true;
    saving->failure = *error;
    Error warning;
    error_set(&warning, "saving failed: %s", error->message);
    reporter_set_warning(session->reporter, warning.message);
    return false;
}

static bool check_finite(Session *session) {
    if (checkpoint_state_is_finite(session))
        return true;
    session->ending = ENDING_DIVERGED;
    return false;
}

static bool write_config(Session *session, Error *error) {
    char path[PATH_SIZE];
    const Buffer *json = &session->config_json;
    session->saving.has_config =
        session->saving.has_config ||
        (path_format(path, error, "%s/" RUN_CONFIG_FILE, session->folder.path) &&
         file_replace(path, json->data, json->size, FILE_DURABLE, error));
    return session->saving.has_config;
}

static bool write_unsaved_best(Session *session, Error *error) {
    Best *best = &session->best;
    if (best->unsaved && !checkpoint_state_write_best(session, best->unsaved, error))
        return false;
    model_free(best->unsaved);
    best->unsaved = NULL;
    return true;
}

void saving_note_checkpoint(Session *session) {
    int64_t step = session->state.step, every = session->settings.checkpoint_frequency;
    int64_t next = every ? MIN(ROUND_UP(step + 1, every), session->total_steps) : NO_STEP;
    session->saving.step = step;
    reporter_checkpoint(session->reporter, next > step ? next : NO_STEP);
}

bool saving_checkpoint(Session *session) {
    Saving *saving = &session->saving;
    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    if (!check_finite(session))
        return false;
    saving->is_urgent = false;
    saving->attempt_step = session->state.step;
    saving->time = clock_seconds();
    Error error;
    if (!run_folder_hold(&session->folder, &error))
        return warn_of_failure(session, &error);

    /* The checkpoint is worth writing without the others, but must not then say "finished". */
    bool has_others = write_config(session, &error) && write_unsaved_best(session, &error);
    session->state.is_finished &= has_others;
    if (!checkpoint_state_write_checkpoint(session, &error))
        return warn_of_failure(session, &error);
    saving->time = clock_seconds();
    saving->is_stale = false;
    saving_note_checkpoint(session);
    reporter_event(session->reporter, NOTICE_INFO, "saved checkpoint");
    if (!has_others)
        return warn_of_failure(session, &error);
    saving->has_failed = false;
    reporter_set_warning(session->reporter, NULL);
    return true;
}

void saving_keep_checkpoint(Session *session) {
    session->saving.is_stale = true;
    saving_checkpoint(session);
    if (session->saving.is_stale)
        return;
    char kept[PATH_SIZE];
    Error error;
    if (checkpoint_keep(kept, &session->folder, session->state.step, &error))
        reporter_event(session->reporter, NOTICE_INFO, "kept as %s", kept);
    else
        reporter_event(session->reporter, NOTICE_WARNING, "%s", error.message);
}

void saving_offer_best(Session *session) {
    Best *best = &session->best;
    const StepScore *score = &session->state.valid;
    if ((best->step != NO_STEP && best->loss <= score->report.loss) || !check_finite(session))
        return;
    best->step = score->step;
    best->loss = score->report.loss;
    model_architecture(best->architecture, session->model);
    model_free(best->unsaved);
    best->unsaved = NULL;

    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    Error error;
    if (run_folder_hold(&session->folder, &error) &&
        checkpoint_state_write_best(session, session->model, &error))
        return;
    best->unsaved = model_create(model_shape(&session->settings), &error);
    if (best->unsaved)
        memcpy(best->unsaved->weights, session->model->weights,
               session->model->size * sizeof(float));
    else
        best->step = NO_STEP;
    warn_of_failure(session, &error);
}

bool saving_final_model(Session *session) {
    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    Error error;
    return check_finite(session) && ((run_folder_hold(&session->folder, &error) &&
                                      checkpoint_state_write_final(session, &error)) ||
                                     warn_of_failure(session, &error));
}
