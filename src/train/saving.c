#include "saving.h"

#include "checkpoint_state.h"
#include "parxl/base/clock.h"
#include "parxl/base/format.h"
#include "parxl/base/memory.h"
#include "parxl/store/checkpoints.h"
#include "parxl/train/advice.h"
#include "reporting.h"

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
        path_format(path, error, "%s/" RUN_CONFIG_FILE, session->folder.path) &&
        ((session->saving.has_config && path_exists(path)) ||
         file_replace(path, json->data, json->size, FILE_DURABLE, error));
    return session->saving.has_config;
}

void saving_hold_best(Session *session) {
    char path[PATH_SIZE];
    Error unused;
    file_unmap(&session->best_file);
    if (session->best.step != NO_STEP &&
        path_format(path, &unused, "%s/" RUN_BEST_FILE, session->folder.path))
        file_map(&session->best_file, path, &unused);
}

/* The run folder may have been removed or moved. A mapping outlives its file. */
static bool restore_lost_files(Session *session, Error *error) {
    char path[PATH_SIZE];
    Error unused; /* without its cache, a resume only reads the text again */
    if (!session->is_scoring)
        corpus_save(session->corpus, &unused);
    const FileMap *best = &session->best_file;
    return !best->data ||
           (path_format(path, error, "%s/" RUN_BEST_FILE, session->folder.path) &&
            (path_exists(path) || file_replace(path, best->data, best->size, FILE_DURABLE, error)));
}

static bool write_unsaved_best(Session *session, Error *error) {
    if (session->unsaved_best &&
        !checkpoint_state_write_best(session, session->unsaved_best, error))
        return false;
    if (session->unsaved_best)
        saving_hold_best(session);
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
    bool has_others = write_config(session, &error) && write_unsaved_best(session, &error) &&
                      restore_lost_files(session, &error);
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
    if (!validation_is_best(score->report.loss, (Validation){best->step, best->loss}) ||
        !check_finite(session))
        return;
    best->step = score->step;
    best->loss = score->report.loss;
    best->metrics = score->report.metrics;
    best->confusions = session->evaluator.confusions;
    const Model *model = engine_scored_model(session->engine);
    best->choice = session->state.choice;
    choice_architecture(best->architecture, &best->choice, model);
    model_free(session->unsaved_best);
    session->unsaved_best = NULL;

    reporter_phase(session->reporter, PHASE_SAVING, NAN);
    Error error;
    if (run_folder_hold(&session->folder, &error) &&
        checkpoint_state_write_best(session, model, &error)) {
        saving_hold_best(session);
        return;
    }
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

/* Leaves the newest checkpoint from before the trouble as the one that a rerun finds. */
static bool explain_divergence(Session *session, Error *error) {
    const Settings *settings = &session->settings;
    const Health *health = &session->state.health;
    char last_good[PATH_SIZE] = "none";
    int64_t newest = NO_STEP;
    reporting_health(session);
    if (!run_folder_hold(&session->folder, error) ||
        !checkpoint_go_back(&newest, &session->folder, (int64_t)health->sound_step, error) ||
        (newest != NO_STEP && !checkpoint_path(last_good, session->folder.path, newest, error)))
        return error_set(error, "training diverged at step %s, and %s",
                         format_count(session->state.step).text, error->message);
    if (health->trouble > 0)
        error_set(error, "the loss blew up at step %s and did not come back",
                  format_count((int64_t)health->trouble_step).text);
    else
        error_set(error, "the loss, a gradient or a weight is not finite");
    Buffer remedy = {0};
    advice_lower_rate(&remedy, settings);
    error_set(error,
              "training diverged at step %s: %s. None of that was kept.\nLast good checkpoint: %s\n"
              "To carry on from there, run the command again with %s. Add --skip_restore to start "
              "afresh.",
              format_count(session->state.step).text, error->message, last_good,
              buffer_text(&remedy));
    buffer_free(&remedy);
    return false;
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
