#include "saving.h"

#include "checkpoint_state.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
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
    if (session->unsaved_best &&
        !checkpoint_state_write_best(session, session->unsaved_best, error))
        return false;
    model_free(session->unsaved_best);
    session->unsaved_best = NULL;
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
    const Model *model = engine_scored_model(session->engine);
    model_architecture(best->architecture, model);
    model_free(session->unsaved_best);
    session->unsaved_best = NULL;

    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    Error error;
    if (run_folder_hold(&session->folder, &error) &&
        checkpoint_state_write_best(session, model, &error))
        return;
    session->unsaved_best = model_create(model_shape(&session->settings), &error);
    if (session->unsaved_best)
        memcpy(session->unsaved_best->weights, model->weights, model->size * sizeof(float));
    else
        best->step = NO_STEP;
    warn_of_failure(session, &error);
}

static bool save_final_model(Session *session) {
    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    Error error;
    return check_finite(session) && ((run_folder_hold(&session->folder, &error) &&
                                      checkpoint_state_write_final(session, &error)) ||
                                     warn_of_failure(session, &error));
}

static bool explain_divergence(const Session *session, Error *error) {
    char last_good[PATH_SIZE] = "none";
    if (session->saving.step != NO_STEP &&
        !checkpoint_path(last_good, session->folder.path, session->saving.step, error))
        return false;
    const Settings *settings = &session->settings;
    return error_set(error,
                     "training diverged at step %s: the loss, a gradient or a weight is not "
                     "finite. None of that was saved.\nLast good checkpoint: %s\n"
                     "To carry on from there, run the command again with a lower --max_lr (now "
                     "%g)%s%s. Add --skip_restore to start afresh.",
                     format_count(session->state.step).text, last_good, settings->max_lr,
                     settings->opt_name == OPTIMIZER_MUON ? " and --muon_lr" : "",
                     settings->global_clipnorm > 0 ? "" : ", or with --global_clipnorm=1");
}

/* The checkpoint that says "finished" comes last: until it is there, a rerun does the rest. */
static bool save_finished_run(Session *session) {
    if (!save_final_model(session)) {
        Error failure = session->saving.failure;
        saving_checkpoint(session);
        session->saving.failure = failure;
        return false;
    }
    reporter_set_state(session->reporter, RUN_FINISHED);
    session->state.is_finished = true;
    if (!requests_take(session->requests, REQUEST_CHECKPOINT))
        return saving_checkpoint(session);
    saving_keep_checkpoint(session);
    return !session->saving.has_failed;
}

static bool save_stopped_run(Session *session) {
    if ((session->saving.is_stale || session->saving.has_failed) && !saving_checkpoint(session))
        return false;
    reporter_set_state(session->reporter, RUN_STOPPED);
    return true;
}

bool saving_conclude(Session *session, Error *error) {
    if (session->ending == ENDING_FINISHED
            ? save_finished_run(session)
            : session->ending != ENDING_DIVERGED && save_stopped_run(session))
        return true;
    /* The last save may be what finds a weight that is not finite. */
    if (session->ending == ENDING_DIVERGED)
        return explain_divergence(session, error);
    return error_set(error, "the last save, at step %s, failed: %s Then run the command again.",
                     format_count(session->state.step).text, session->saving.failure.message);
}
